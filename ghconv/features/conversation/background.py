"""Gathers what a turn is told besides its thread: guidance, images, and the thread that led to it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ghconv.agent.agent import Agent
from ghconv.agent.guidance import Guidance
from ghconv.agent.turn import Turn
from ghconv.domain.attachments import Attachment
from ghconv.domain.errors import GitHubError
from ghconv.domain.sessions import Briefing
from ghconv.features.conversation.handover import Handover
from ghconv.features.conversation.images import images_of

_LONGEST_HANDOVER = 30_000


@dataclass(frozen=True)
class Background:
    attachments: Sequence[Attachment]
    texts: dict[str, str]
    """Each is told once in a session, by its key."""
    guided: Collection[str]
    """The paths of the folders' guidance among those texts."""


async def gather_background(
    turn: Turn, agent: Agent, briefing: Briefing, handover: Handover | None
) -> Background:
    room = agent.room(turn.settings)  # It is in tokens. So many characters are a third of it.
    hunk, guidance, beside_the_hunk = briefing.request.comment.hunk, [], {}
    try:
        guidance = await turn.state(Guidance).at_the_top(room // 2)
        beside_the_hunk = await turn.state(Guidance).beside([hunk.path] if hunk else [], room // 4)
    except GitHubError as error:  # A credential that may not read the code can still answer.
        if error.retryable:
            raise
    images = await images_of(turn, briefing.with_images, room, can_see=agent.can_see(turn.settings))
    texts = await handover.tell(turn, min(room, _LONGEST_HANDOVER)) if handover else {}
    texts |= {f"guidance:{each.name}": each.text for each in beside_the_hunk.values()}
    return Background([*guidance, *images], texts, beside_the_hunk.keys())
