"""Follows the tool calls of one response, which the model has made without seeing any of their results.

So a write does not go ahead after a step that has failed. And an answer that comes with the calls ends the
turn only if they have all gone as asked, since the model would otherwise claim what it has not seen.
"""

from dataclasses import dataclass, field

from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError

_AFTER_A_FAILURE = (
    "you asked for this before you knew that {tool} did not go through. Ask again only if it is still right"
)


@dataclass
class Steps:
    first_failed: str | None = None
    """The name of the first tool that has failed."""
    has_news: bool = False
    """Says that a result holds something which the model has yet to read."""
    made: list[Effect] = field(default_factory=list)
    """The writes that needed no approval, and are done."""
    answer: str = ""
    """The answer that came with the calls, if it may end the turn."""

    def note_failure(self, tool: str) -> None:
        self.has_news = True
        if self.first_failed is None:
            self.first_failed = tool

    def take_answer(self, text: str, *, is_last: bool) -> str:
        """Takes a call of `final_answer`, and returns its result."""
        if not text:
            problem = "it needs `text`"
        elif not is_last:
            problem = "it must be the last call"
        elif self.has_news:
            problem = "you have yet to read the results above"
        else:
            self.answer = text
            return "Taken."
        self.has_news = True
        return f"Not used, since {problem}. Go on, or answer again."

    def check_none_failed(self) -> None:
        if self.first_failed is not None:
            raise DeniedError(_AFTER_A_FAILURE.format(tool=self.first_failed))
