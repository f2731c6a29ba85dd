"""Tells from a server's count of tokens that it read only a part of a prompt, as Ollama does unsaid."""

import re
from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ThinkingPart

from ghconv.agent.transcripts import parts_of, text_of
from ghconv.agent.window import counted_before_results

_SMALLEST_WINDOW = 1000  # A lower count is a server's way of counting, and no window.
_CHARACTERS_PER_TOKEN = 4
_SLACK = 200  # By so many tokens a server's template may differ from one call to the next.
_WORD = re.compile(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")


def looks_truncated(
    read: int, instructions: str, preamble: str, messages: Sequence[ModelMessage], *, counts_cached: bool
) -> bool:
    """Says whether `read` tokens are too few for this prompt. `preamble` is the instructions and the tools.

    Without `counts_cached`, the server leaves out what it had cached, so only a full window shows anything.
    """
    if read <= _SMALLEST_WINDOW:
        return False
    said = _text_in(messages)
    if _fills_a_window(read) and read * _CHARACTERS_PER_TOKEN < len(preamble) + len(said):
        return True
    if not counts_cached:
        return False
    # Some servers write the tools out more briefly than we do, so only half of their text counts.
    if _are_too_few(read, preamble[: (len(instructions) + len(preamble)) // 2] + said):
        return True
    before = counted_before_results(preamble, messages)
    return before is not None and _are_too_few(read - before + _SLACK, _text_in(messages[-2:]))


def window_around(read: int) -> int:
    """Returns the likely window of a server that stopped at so many tokens. Most are a power of two."""
    return read if _fills_a_window(read) else 1 << (read - 1).bit_length()


def _fills_a_window(read: int) -> bool:
    """Windows are multiples of 1,024 tokens, and some servers keep one token for the answer."""
    return read % 1024 in (0, 1023)


def _text_in(messages: Sequence[ModelMessage]) -> str:
    """Leaves out reasoning, which many servers drop."""
    return "\n".join(text_of(part) for part in parts_of(messages) if not isinstance(part, ThinkingPart))


def _are_too_few(tokens: int, text: str) -> bool:
    """A tokenizer spends at least a token on each word. The length is a quick test that most calls pass."""
    generous = tokens / 0.9
    return generous < len(text) / _CHARACTERS_PER_TOKEN and generous < len(_WORD.findall(text))
