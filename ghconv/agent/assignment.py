"""Says what the agent is asked to do in one turn, and what comes of it."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from ghconv.agent.tool import Toolset
from ghconv.domain.attachments import Attachment


@dataclass(frozen=True, kw_only=True)
class Assignment:
    instructions: str
    question: str
    attachments: Sequence[Attachment] = ()
    """All that are to be shown in this turn, whether or not an earlier one has had them."""
    guided: Collection[str] = ()
    """The paths of the folders' guidance that is among them."""
    toolsets: Sequence[Toolset] = ()
    history: Sequence[str] = ()
    on_summary: Callable[[str], Awaitable[None]] | None = None
    """It is given the transcript that from then on stands for the history."""
    checkpoint: Callable[[str], Awaitable[None]] | None = None
    on_progress: Callable[[], None] = lambda: None
    """Is called whenever the model has responded."""
    on_tools: Callable[[Sequence[str]], None] = lambda _: None
    """Is given the names of all the tools that the turn has called, whenever more are about to run."""
    may_be_silent: bool = False
    """Nobody has asked, so a turn that reaches a limit with no answer posts none."""
    unfinished: str | None = None
    """An earlier attempt gave this to `checkpoint`. The turn goes on from there."""
    says_done: Callable[[str], bool] | None = None
    """It is set for work whose result is what its tools record, and recognises its last word."""

    @property
    def needs_answer(self) -> bool:
        return self.says_done is None


@dataclass(frozen=True)
class Answer:
    text: str
    reasoning: str
    transcript: str
    broken_off: str | None = None
    """It says why the model did not come to a normal end, in words that are safe to post."""
    remark: str = ""
    """What the turn's toolsets have to say in the reply, in words of ours."""
