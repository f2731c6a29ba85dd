"""Declares the tools for code, and the writes that they ask for."""

from ghconv.agent.tool import Tool
from ghconv.features.coding.committing import NewCommit, TreeCommit
from ghconv.features.coding.senders import NewPull, PullUpdate, ReviewReply
from ghconv.features.coding.toolsets import CODING_TOOLS, coding_tools, coding_tools_for
from ghconv.features.feature import Feature, TurnHooks
from ghconv.settings import Settings


def _most_tools(settings: Settings) -> list[Tool]:
    return coding_tools_for(settings, can_run=settings.sandbox.enabled, in_a_pull=True)


CODING = Feature(
    tools=CODING_TOOLS,
    effects=[TreeCommit, NewCommit, NewPull, PullUpdate, ReviewReply],
    turn_hooks=TurnHooks(offer=lambda services, turn: coding_tools(turn), most_offered=_most_tools),
)
