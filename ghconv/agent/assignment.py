"""Describes a turn to the agent: what it is asked, with which tools, and when it is finished."""

import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

from ghconv.agent.tool import Toolset
from ghconv.domain.attachments import Attachment

_ANSWER_NOW = (
    "This request has reached a limit: {reason}. Call no more tools for it. Answer now from what you have "
    "found, and say what is left to do. You can go on with that when you are next asked."
)


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Says when a turn is finished, and how it ends at a limit. By default, any answer finishes it."""

    is_reached: Callable[[str], bool] = lambda answer: True
    """Says whether the model's last words finish the turn."""
    reminder: str = ""
    """What the model is told, once, after last words that do not."""
    left_to_do: Callable[[], Awaitable[str]] | None = None
    """Returns what the model is told, once, if it answers with work undone. Its next answer then stands."""
    at_a_limit: str = _ANSWER_NOW
    """What the model is told before the last call that a limit allows. It may hold `{reason}`."""
    needs_answer: bool = True
    """Whether somebody waits for the model's words. If not, the result is what the turn's tools record.

    Such a turn is given its whole question or fails, waits for tomorrow's budget rather than do half of the
    work today, and can still record in its last call.
    """
    may_be_silent: bool = False
    """Whether a turn that reaches a limit with no answer gives none, and no apology either."""


ANY_ANSWER = Goal()


@dataclass(kw_only=True)
class Journal:
    """Holds the transcripts that a turn starts from, and is told how far it has got.

    This class keeps all of that in memory. A turn that must outlive a crash has a subclass that stores it.
    """

    history: Sequence[str] = ()
    """The transcripts of the session's earlier turns."""
    unfinished: str | None = None
    """The last checkpoint of an earlier attempt. The turn goes on from there."""

    async def checkpoint(self, transcript: str) -> None:
        """Keeps the turn's transcript so far. It is called before the tools of each response run."""
        self.unfinished = transcript

    async def summarise(self, transcript: str) -> None:
        """Lets one transcript stand for the whole history."""
        self.history = [transcript]

    async def news(self) -> str:
        """Returns the tags of what people have said to the turn meanwhile. It is asked before each call."""
        return ""

    def note_response(self) -> None:
        """Is called whenever the model has responded."""

    def note_tools(self, names: Sequence[str]) -> None:
        """Is given the names of all the tools that the turn has called, whenever one is about to run."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """Describes one turn. The `Turn` that goes with it says for whom it runs, and where."""

    instructions: str
    question: str
    attachments: Sequence[Attachment] = ()
    """All that are to be shown in this turn, whether or not an earlier one has had them."""
    guided: Collection[str] = ()
    """The paths of the folders' guidance that the question holds."""
    toolsets: Sequence[Toolset] = ()
    goal: Goal = ANY_ANSWER
    journal: Journal = field(default_factory=Journal)
    most_usd: float = math.inf
    """What the turn may cost, besides the limits of the budget."""


@dataclass(frozen=True)
class Answer:
    """Holds what has come of a turn."""

    text: str
    reasoning: str
    transcript: str
    broken_off: str | None = None
    """Why the model did not come to a normal end, in words that are safe to post."""
    remark: str = ""
    """What the turn's toolsets have to say in the reply, in words of ours."""
