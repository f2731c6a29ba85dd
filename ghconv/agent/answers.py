"""Makes the answer that is posted from what the model wrote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import structlog
from pydantic_ai.messages import FilePart, ModelMessage, ModelResponse, TextPart, ThinkingPart

from ghconv.agent.endings import Ending
from ghconv.agent.reasoning import split_reasoning
from ghconv.domain.effects import Effect, EffectState
from ghconv.markdown.cleaning import TRUNCATED, is_blank
from ghconv.markdown.code import close_fence
from ghconv.offloading import off_loop

log = structlog.get_logger()

# It comes first, where neither the limit on a comment's length nor a tag left open can hide it.
_INCOMPLETE = "> **This answer is incomplete:** {reason}."
_NO_ANSWER = "I did not get to an answer. What I looked up is kept, so you can ask me to go on."


@dataclass(frozen=True)
class Written:
    """The text of a response. `text` is empty if a reader would see nothing."""

    text: str = ""
    reasoning: str = ""

    @classmethod
    async def of(cls, response: ModelResponse) -> Self:
        for part in response.parts:
            if isinstance(part, FilePart):
                log.warning(
                    "an attachment is skipped: a comment holds only text", type=part.content.media_type
                )
        whole = "".join(part.content for part in response.parts if isinstance(part, TextPart))
        return await off_loop(cls._parted, whole)

    @classmethod
    def _parted(cls, whole: str) -> Self:
        reasoning, text = split_reasoning(whole)
        return cls("" if is_blank(text) else text, reasoning)

    def as_response(self) -> ModelResponse:
        """Stands in the transcript for a response that broke off.

        Its calls are left out so that they can never run, and its reasoning since vendors refuse half of one.
        """
        return ModelResponse([TextPart(self.text or "(no answer)")])


def reasoning_in(messages: Sequence[ModelMessage], last: Written) -> str:
    """Returns the reasoning of the whole turn, since many models think only before their first tool call."""
    thoughts = [
        part.content for message in messages for part in message.parts if isinstance(part, ThinkingPart)
    ]
    return "\n\n".join(filter(None, [*thoughts, last.reasoning]))


async def marked(text: str, ending: Ending, *, cut_off: bool) -> str:
    """Returns an answer that did not come to a normal end, with the reason above it."""
    mark = _INCOMPLETE.format(reason=ending.reason)
    if not cut_off:
        return f"{mark}\n\n{text}"
    return f"{mark}\n\n{await off_loop(close_fence, text)}\n\n{TRUNCATED}"


def in_place_of_an_answer(effects: Sequence[Effect]) -> str:
    """Names what was done, so that nobody asks for that again."""
    done = (
        f"`{effect.tool}` was done: {effect.outcome}"
        for effect in effects
        if effect.state is EffectState.DONE
    )
    return "\n\n".join([_NO_ANSWER, *done])
