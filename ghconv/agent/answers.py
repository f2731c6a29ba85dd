"""Makes the answer that is posted from what the model wrote, and parts it from the model's reasoning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import structlog
from pydantic_ai.messages import FilePart, ModelMessage, ModelResponse, TextPart, ThinkingPart

from ghconv.agent.endings import Ending
from ghconv.agent.transcripts import parts_of
from ghconv.agent.what_was_done import with_what_was_done
from ghconv.domain.effects import Effect
from ghconv.event_loop import off_loop
from ghconv.text.code import close_fence, mask_code
from ghconv.text.safe_markdown import TRUNCATED, is_blank

log = structlog.get_logger()

# It comes first, where neither the limit on a comment's length nor a tag left open can hide it.
_INCOMPLETE = "> **This answer is incomplete:** {reason}."
_NO_ANSWER = "I did not get to an answer. What I looked up is kept, so you can ask me to go on."
_OPEN = re.compile(r"\s*<think(?:ing)?>")
_CLOSE = re.compile(r"</think(?:ing)?>")
_TAG = re.compile(r"<(?P<closes>/?)think(?:ing)?>")


@dataclass(frozen=True)
class ResponseText:
    """Holds a response's answer and its reasoning. `text` is empty if a reader would see nothing."""

    text: str = ""
    reasoning: str = ""

    @classmethod
    async def of(cls, response: ModelResponse) -> Self:
        for part in response.parts:
            if isinstance(part, FilePart):
                kind = part.content.media_type
                log.warning("an attachment is skipped: a comment holds only text", type=kind)
        whole = "".join(part.content for part in response.parts if isinstance(part, TextPart))
        return await off_loop(cls._parted, whole)

    @classmethod
    def _parted(cls, whole: str) -> Self:
        reasoning, text = split_reasoning(whole)
        return cls("" if is_blank(text) else text, reasoning)

    def as_response(self) -> ModelResponse:
        """Returns what stands in the transcript for a response that broke off.

        Its calls are left out so that they can never run, and its reasoning since vendors refuse half of one.
        """
        return ModelResponse([TextPart(self.text or "(no answer)")])


def reasoning_in(messages: Sequence[ModelMessage], last: ResponseText) -> str:
    """Returns the reasoning of the whole turn, since many models think only before their first tool call."""
    thoughts = [part.content for part in parts_of(messages) if isinstance(part, ThinkingPart)]
    return "\n\n".join(filter(None, [*thoughts, last.reasoning]))


async def marked(text: str, ending: Ending, *, cut_off: bool) -> str:
    """Returns an answer that did not come to a normal end, with the reason above it."""
    mark = _INCOMPLETE.format(reason=ending.reason)
    if not cut_off:
        return f"{mark}\n\n{text}"
    return f"{mark}\n\n{await off_loop(close_fence, text)}\n\n{TRUNCATED}"


def fallback_answer(effects: Sequence[Effect]) -> str:
    """Stands in for an answer that never came. It names what was done, so that nobody asks for that again."""
    return with_what_was_done(_NO_ANSWER, effects)


def split_reasoning(text: str) -> tuple[str, str]:
    """Returns the reasoning and the answer. A tag in code is part of the answer."""
    reasoning: list[str] = []
    if opening := _OPEN.match(text):
        # Reasoning is no document: a fence that it leaves open must not hide the closing tag.
        text = text[opening.end() :]
        close = _CLOSE.search(_mask(text)) or _CLOSE.search(text)
        if close is None:
            return text.strip(), ""
        reasoning, text = [text[: close.start()]], text[close.end() :].lstrip(" ")

    answer: list[str] = []
    end, inside = 0, False
    tags = list(_TAG.finditer(_mask(text)))
    if tags and not tags[-1]["closes"] and re.fullmatch(r"\S ", text[: tags[-1].start()][-2:]):
        tags.pop()  # Never closed, and a word in a sentence: the answer is about the tag.
    for tag in tags:
        (reasoning if inside else answer).append(text[end : tag.start()])
        if tag["closes"] and not inside:  # The server's template opened it, so all so far was reasoning.
            reasoning += answer
            answer = []
        end, inside = tag.end(), not tag["closes"]
    (reasoning if inside else answer).append(text[end:])
    return "\n".join(reasoning).strip(), "".join(answer)


def _mask(text: str) -> str:
    """Returns the text with its code masked, so that only the tags outside code are found."""
    if not _TAG.search(text):
        return text
    # A tag on a line of its own would start an HTML block, in which nothing counts as code.
    masked = mask_code(_TAG.sub(lambda tag: "x" * len(tag[0]), text))
    return "".join(char if mask == "x" else mask for char, mask in zip(text, masked, strict=True))
