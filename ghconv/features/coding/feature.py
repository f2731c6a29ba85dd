"""Declares the tools for code, and the writes that they ask for."""

from ghconv.agent.tool import Tool
from ghconv.domain.operations import NewCommit, NewPull, PullUpdate, ReviewReply, TreeCommit
from ghconv.engine.effects import Effects
from ghconv.engine.outbox import Sender
from ghconv.features.coding.committing import EditCommitSender, TreeCommitSender
from ghconv.features.coding.senders import PullSender, PullUpdateSender, ReviewReplySender
from ghconv.features.coding.toolsets import CODING_TOOLS, coding_tools, coding_tools_for
from ghconv.features.feature import Feature, Services
from ghconv.settings import Settings


def _most_tools(settings: Settings) -> list[Tool]:
    return coding_tools_for(settings, can_run=settings.sandbox.enabled, in_a_pull=True)


def _senders(services: Services) -> dict[str, Sender]:
    github, effects = services.github, Effects(services.database)
    return {
        TreeCommit.KIND: TreeCommitSender(github, services.live, services.database),
        NewCommit.KIND: EditCommitSender(github),
        NewPull.KIND: PullSender(github, effects),
        PullUpdate.KIND: PullUpdateSender(github, effects),
        ReviewReply.KIND: ReviewReplySender(github, effects),
    }


FEATURE = Feature(
    tools=CODING_TOOLS,
    toolset=lambda services, turn: coding_tools(turn),
    most_tools=_most_tools,
    senders=_senders,
)
