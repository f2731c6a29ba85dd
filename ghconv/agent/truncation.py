"""Tells from a server's count of tokens that it read only a part of a prompt, as Ollama does unsaid."""

import re
import secrets
from collections.abc import Sequence
from enum import Enum, auto

from pydantic_ai.messages import ModelMessage, ThinkingPart

from ghconv.agent.transcripts import parts_of, text_of
from ghconv.agent.window import counted_before_results

_FEWEST_COUNTED = 1000  # A lower count is a server's way of counting, unless it is a window's size.
_CHARACTERS_PER_TOKEN, _UNUSUAL_CHARACTERS_PER_TOKEN = 4, 5
_SLACK = 200  # By so many tokens a server's template may differ from one call to the next.
_PADDING_CHARACTERS, _FEWEST_PADDING_TOKENS = 600, 100
# Thai, Chinese and the like have no spaces between words, and take a token for two characters or fewer.
_UNSPACED = "\\u0e00-\\u0eff\\u3040-\\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\w\s]?[^\W\d{_UNSPACED}]+|\d{{1,3}}|[^\w\s]+")


class Count(Enum):
    """Says how a server's count of tokens fits the prompt."""

    PLAUSIBLE = auto()
    DOUBTFUL = auto()  # The text could take so few, but it seldom does.
    TOO_LOW = auto()


def judge_count(read: int, instructions: str, preamble: str, messages: Sequence[ModelMessage]) -> Count:
    """`read` is the server's count, and `preamble` is the instructions and the tools."""
    said = _text_in(messages)
    # Some servers write the tools out more briefly than we do, so only half of their text counts.
    text = preamble[: (len(instructions) + len(preamble)) // 2] + said
    before, is_a_count = counted_before_results(preamble, messages), read > _FEWEST_COUNTED
    if is_a_count and _are_too_few(read, text):
        return Count.TOO_LOW
    if is_a_count and before and _are_too_few(read - before + _SLACK, _text_in(messages[-2:])):
        return Count.TOO_LOW
    if fills_a_window(read) and read * _CHARACTERS_PER_TOKEN < len(preamble) + len(said):
        return Count.DOUBTFUL
    if is_a_count and not before and read * _UNUSUAL_CHARACTERS_PER_TOKEN < len(text):
        return Count.DOUBTFUL
    return Count.PLAUSIBLE


def padded(instructions: str) -> str:
    """Makes a prompt longer at its very start, which also keeps a server from using its cache."""
    return f"Ignore this line: {secrets.token_hex(_PADDING_CHARACTERS // 2)}\n{instructions}"


def leaves_out_its_cache(read: int, with_padding: int) -> bool:
    return with_padding > read + _PADDING_CHARACTERS + _SLACK


def was_truncated(count: Count, read: int, with_padding: int) -> bool:
    """Decides by the server's counts of a prompt, without and with padding. At its limit it reads no more."""
    if leaves_out_its_cache(read, with_padding):
        return fills_a_window(with_padding)
    return count is Count.TOO_LOW or with_padding < read + _FEWEST_PADDING_TOKENS


def window_around(read: int) -> int:
    """Returns the likely window of a server that stopped at so many tokens. Most are a power of two."""
    return read if fills_a_window(read) else 1 << (read - 1).bit_length()


def fills_a_window(read: int) -> bool:
    """Windows are round numbers, and some servers keep one token for the answer."""
    return read > 0 and (read % 512 in (0, 511) or (read % 1000 == 0 and read > _FEWEST_COUNTED))


def _text_in(messages: Sequence[ModelMessage]) -> str:
    """Leaves out reasoning, which many servers drop."""
    return "\n".join(text_of(part) for part in parts_of(messages) if not isinstance(part, ThinkingPart))


def _are_too_few(tokens: int, text: str) -> bool:
    """A tokenizer spends at least a token on each word. The length is a quick test that most calls pass."""
    generous = tokens / 0.9
    return generous < len(text) / _CHARACTERS_PER_TOKEN and generous < len(_WORD.findall(text))
