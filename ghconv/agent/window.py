"""Shares out a model's window among its instructions, the conversation, tool results and its answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from ghconv.agent.tokens import BYTES_PER_TOKEN
from ghconv.agent.tools.tool import Tool

SHORTEST_OUTPUT = 500
SHORTEST_RESULT = 600
_LONGEST_RESULT = 20_000


def preamble_of(instructions: str, tools: Iterable[Tool]) -> str:
    """Returns all that each call sends before its messages."""
    return instructions + "".join(tool.as_text for tool in tools)


@dataclass(frozen=True, kw_only=True)
class Window:
    """All sizes are in tokens, except `result_characters`."""

    tokens: int
    preamble: int
    max_output: int
    turn_tokens: int
    """Each call sends the conversation again, so the turn's budget bounds it too."""
    guessed: bool = False
    """Whether `tokens` comes from a refusal that did not state the size."""

    @property
    def comfortable(self) -> int:
        """The size of a prompt past which room is made."""
        return self.tokens - min(self.max_output, self.tokens // 4)

    @property
    def full(self) -> int:
        """The size of a prompt past which there is hardly room for an answer."""
        return self.tokens - min(self.max_output, self.tokens // 8)

    @property
    def for_messages(self) -> int:
        return max(self.comfortable - self.preamble, 0)

    @property
    def for_history(self) -> int:
        return max(min(self.for_messages * 2 // 3, self.turn_tokens // 4), 500)

    @property
    def result_characters(self) -> int:
        """The size of one tool result. Four of them fit at once."""
        fitting = min(self.for_messages * BYTES_PER_TOKEN // 4, self.turn_tokens // 8)
        return min(max(fitting, 2 * SHORTEST_RESULT), _LONGEST_RESULT)

    def output_after(self, prompt: int) -> int:
        """Returns the most output to ask for. Some servers refuse a call whose cap could pass the window."""
        return min(self.max_output, max(self.tokens - self.tokens // 32 - prompt, SHORTEST_OUTPUT))

    def after_overflow(self, prompt: int, stated: int | None) -> Self:
        """Returns the window to reckon with, once the server has found a prompt of this size too long."""
        if stated and stated < min(self.tokens, prompt + self.output_after(prompt)):
            return replace(self, tokens=stated, guessed=False)
        return replace(self, tokens=min(self.tokens, prompt) * 3 // 4, guessed=True)
