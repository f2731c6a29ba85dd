"""Counts a prompt's tokens without a tokenizer, and shares out a model's window among its uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart, ToolReturnPart

from ghconv.agent.transcripts import images_in, text_of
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


@dataclass(frozen=True, kw_only=True)
class Window:
    """Shares out the model's window. All sizes are in tokens, except `result_characters`."""

    tokens: int
    preamble: int
    max_output: int
    turn_tokens: int
    """Each call sends the conversation again, so the turn's budget bounds it too."""
    guessed: bool = False
    """It says whether `tokens` comes from a refusal that did not state the size."""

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


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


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
    """An image counts as the text that would take as many tokens."""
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
