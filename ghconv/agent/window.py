"""Counts a prompt's tokens without a tokenizer, and shares out a model's window among its uses.

It also tells from a server's own count that the server read only a part of a prompt, as Ollama does unsaid.
"""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart, ToolReturnPart

from ghconv.agent.tags import size_of
from ghconv.agent.transcripts import images_in, parts_of, text_of
from ghconv.domain.attachments import IMAGE_TOKENS

SHORTEST_OUTPUT = 500
SHORTEST_RESULT = 600
_LONGEST_RESULT = 20_000
_LONGEST_HISTORY = 100_000
BYTES_PER_TOKEN = 3
"""Code and English take a little more, so a count that is made with this errs on the high side."""

_PER_PART = 16  # Tokens that a vendor's template may put around a part.
_PREAMBLE_BYTES = "preamble_bytes"
_PROMPT_BYTES = "prompt_bytes"
_FEWEST_COUNTED = 1000  # A lower count is a server's way of counting, unless it is a window's size.
_CHARACTERS_PER_TOKEN, _UNUSUAL_CHARACTERS_PER_TOKEN = 4, 5
_SLACK = 200  # By so many tokens a server's template may differ from one call to the next.
_PADDING_CHARACTERS, _FEWEST_PADDING_TOKENS = 600, 100
# Thai, Chinese and the like have no spaces between words, and take a token for two characters or fewer.
_UNSPACED = "\\u0e00-\\u0eff\\u3040-\\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\w\s]?[^\W\d{_UNSPACED}]+|\d{{1,3}}|[^\w\s]+")


@dataclass(frozen=True, kw_only=True)
class Window:
    """Shares out the model's window. All sizes are in tokens, except `result_characters`."""

    tokens: int
    preamble: int
    max_output: int
    turn_tokens: int
    """The turn's budget, which bounds a prompt too, since each call sends the conversation again."""
    guessed: bool = False
    """Says whether `tokens` comes from a refusal that did not state the size."""

    @property
    def comfortable(self) -> int:
        """Returns the size of a prompt past which room is made."""
        return self.tokens - min(self.max_output, self.tokens // 4)

    @property
    def full(self) -> int:
        """Returns the size of a prompt past which there is hardly room for an answer."""
        return self.tokens - min(self.max_output, self.tokens // 8)

    @property
    def for_messages(self) -> int:
        return max(self.comfortable - self.preamble, 0)

    @property
    def for_history(self) -> int:
        return max(min(self.for_messages * 2 // 3, self.turn_tokens // 4, _LONGEST_HISTORY), 500)

    @property
    def result_characters(self) -> int:
        """Returns the size of one tool result, such that four of them fit at once."""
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


def bytes_of(messages: Sequence[ModelMessage]) -> int:
    """Returns the size of the messages. Reasoning that is sent back sealed counts as if it were text."""
    return sum(max(_text_bytes(message), BYTES_PER_TOKEN * _sealed_tokens(message)) for message in messages)


def measured(response: ModelResponse, preamble: str, messages: Sequence[ModelMessage]) -> ModelResponse:
    """Records the size of the prompt beside the vendor's count of it, so that it serves after a clearing."""
    sizes = {_PREAMBLE_BYTES: size_of(preamble), _PROMPT_BYTES: size_of(preamble) + bytes_of(messages)}
    return replace(response, metadata={**(response.metadata or {}), **sizes})


def counted_before_results(preamble: str, messages: Sequence[ModelMessage]) -> int | None:
    """Returns the vendor's count of the last prompt, if this one adds only a response and its results."""
    if len(messages) < 3 or not isinstance(response := messages[-2], ModelResponse):
        return None
    if not all(isinstance(part, ToolReturnPart) for part in messages[-1].parts):
        return None
    is_unchanged = (response.metadata or {}).get(_PROMPT_BYTES) == size_of(preamble) + bytes_of(messages[:-2])
    return response.usage.input_tokens if is_unchanged else None


def likely_tokens(preamble: str, messages: Sequence[ModelMessage]) -> int:
    """Estimates the tokens of a prompt. `preamble` is all that is sent before the messages."""
    size = size_of(preamble) + bytes_of(messages)
    for message in reversed(messages):
        then = (message.metadata or {}).get(_PROMPT_BYTES)
        if then and isinstance(message, ModelResponse) and (counted := message.usage.input_tokens):
            likely = counted + (size - then) // BYTES_PER_TOKEN if size > then else counted * size // then
            # A server that leaves out what it had cached counts too few.
            return int(max(likely, size // (BYTES_PER_TOKEN + 1)))
    return size // BYTES_PER_TOKEN


def most_tokens(preamble: str, messages: Sequence[ModelMessage]) -> int:
    """Returns what the vendor counted up to its last answer, and a token for each byte since."""
    # Our own English takes under a token for three characters. Any other character may take three.
    uncounted, total = len(preamble) // 3 + 2 * (size_of(preamble) - len(preamble)), 0
    for message in reversed(messages):
        total += max(_text_bytes(message), _sealed_tokens(message))
        if isinstance(message, ModelResponse) and message.usage.input_tokens:
            is_counted = (message.metadata or {}).get(_PREAMBLE_BYTES) == size_of(preamble)
            return total + message.usage.input_tokens + (0 if is_counted else uncounted)
    return total + uncounted


def _text_bytes(message: ModelMessage) -> int:
    """Returns a message's size. An image counts as the text that would take as many tokens."""
    images = sum(map(images_in, message.parts)) * IMAGE_TOKENS * BYTES_PER_TOKEN
    return images + sum(size_of(text_of(part)) + _PER_PART for part in message.parts)


def _sealed_tokens(message: ModelMessage) -> int:
    """Counts reasoning that came back as a signature, since vendors count all of it again when it is sent."""
    if not isinstance(message, ModelResponse):
        return 0
    sealed = any(
        (isinstance(part, ThinkingPart) and part.signature)
        or "thought_signature" in (part.provider_details or {})
        for part in message.parts
    )
    return message.usage.output_tokens if sealed else 0


class TokenCount(Enum):
    """Says how a server's count of tokens fits the prompt."""

    PLAUSIBLE = auto()
    DOUBTFUL = auto()  # The text could take so few, but it seldom does.
    TOO_LOW = auto()


def judge_count(read: int, instructions: str, preamble: str, messages: Sequence[ModelMessage]) -> TokenCount:
    """Says how `read`, the server's count, fits a prompt. `preamble` is the instructions and the tools."""
    said = _text_in(messages)
    # Some servers write the tools out more briefly than we do, so only half of their text counts.
    text = preamble[: (len(instructions) + len(preamble)) // 2] + said
    before, is_a_count = counted_before_results(preamble, messages), read > _FEWEST_COUNTED
    if is_a_count and _are_too_few(read, text):
        return TokenCount.TOO_LOW
    if is_a_count and before and _are_too_few(read - before + _SLACK, _text_in(messages[-2:])):
        return TokenCount.TOO_LOW
    if fills_a_window(read) and read * _CHARACTERS_PER_TOKEN < len(preamble) + len(said):
        return TokenCount.DOUBTFUL
    if is_a_count and not before and read * _UNUSUAL_CHARACTERS_PER_TOKEN < len(text):
        return TokenCount.DOUBTFUL
    return TokenCount.PLAUSIBLE


def padded(instructions: str) -> str:
    """Makes a prompt longer at its very start, which also keeps a server from using its cache."""
    return f"Ignore this line: {secrets.token_hex(_PADDING_CHARACTERS // 2)}\n{instructions}"


def leaves_out_its_cache(read: int, with_padding: int) -> bool:
    """Says whether a server left what it had cached out of its count, which the padding has shown."""
    return with_padding > read + _PADDING_CHARACTERS + _SLACK


def was_truncated(count: TokenCount, read: int, with_padding: int) -> bool:
    """Says whether a prompt was cut, by its counts without and with padding, which a full server ignores."""
    if leaves_out_its_cache(read, with_padding):
        return fills_a_window(with_padding)
    return count is TokenCount.TOO_LOW or with_padding < read + _FEWEST_PADDING_TOKENS


def window_around(read: int) -> int:
    """Returns the likely window of a server that stopped at so many tokens. Most are a power of two."""
    return read if fills_a_window(read) else 1 << (read - 1).bit_length()


def fills_a_window(read: int) -> bool:
    """Says whether a count looks like a window's size, which is round. Some servers keep one token back."""
    return read > 0 and (read % 512 in (0, 511) or (read % 1000 == 0 and read > _FEWEST_COUNTED))


def _text_in(messages: Sequence[ModelMessage]) -> str:
    """Returns the messages' text without reasoning, which many servers drop."""
    return "\n".join(text_of(part) for part in parts_of(messages) if not isinstance(part, ThinkingPart))


def _are_too_few(tokens: int, text: str) -> bool:
    """Says whether a text must take more tokens, since a tokenizer spends at least one on each word."""
    generous = tokens / 0.9
    # The length is a quick test that most calls pass.
    return generous < len(text) / _CHARACTERS_PER_TOKEN and generous < len(_WORD.findall(text))
