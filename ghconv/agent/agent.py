"""Runs one turn on pydantic-ai."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import pydantic_ai
import structlog
from pydantic_ai.messages import (
    FilePart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ThinkingPart,
)
from pydantic_ai.models import Model

from ghconv.agent import prompt
from ghconv.agent.models import build_model, model_error
from ghconv.domain.errors import GhconvError
from ghconv.domain.sessions import Briefing, Memory
from ghconv.rules.outgoing import is_blank
from ghconv.rules.reasoning import split_reasoning
from ghconv.rules.secrets import redact
from ghconv.settings import Settings

log = structlog.get_logger()

_TURN_SECONDS = 15 * 60


@dataclass(frozen=True)
class Answer:
    text: str
    reasoning: str
    transcript: str


class Agent:
    def __init__(self, handle: str) -> None:
        self._handle = handle
        self._models: dict[object, Model] = {}

    def model(self, settings: Settings) -> Model:
        choice = (settings.model, settings.model_url, settings.model_key)
        if choice not in self._models:
            self._models[choice] = build_model(settings)
        return self._models[choice]

    async def answer(
        self,
        settings: Settings,
        memory: Memory,
        briefing: Briefing,
        *,
        unfinished: str | None,
        checkpoint: Callable[[str], Awaitable[None]],
    ) -> Answer:
        """Go on from `unfinished`, if an earlier attempt got as far as a `checkpoint`."""
        runner = pydantic_ai.Agent(
            self.model(settings),
            name="ghconv",
            instructions=redact(prompt.instructions(self._handle, settings.instructions), settings.secrets()),
            model_settings={"max_retries": 0},  # The worker retries, and counts each try.
            retries=1,
        )
        runner.output_validator(_not_blank)
        history = [message for transcript in memory.transcripts for message in _load(transcript)]
        so_far = _load(unfinished) if unfinished else []
        question = None if so_far else redact(prompt.render(briefing), settings.secrets())
        try:
            async with (
                asyncio.timeout(_TURN_SECONDS),
                runner.iter(question, message_history=history + so_far) as run,
            ):
                async for node in run:
                    # Stored before its tools run, so that after a crash each call has the same id.
                    if runner.is_call_tools_node(node) and node.model_response.tool_calls:
                        await checkpoint(_dump(so_far + run.new_messages()))
                return _answer(so_far + run.new_messages())
        except GhconvError:
            raise
        except Exception as error:
            raise model_error(error) from error


def _not_blank(output: str) -> str:
    if is_blank(split_reasoning(output)[1]):
        raise pydantic_ai.ModelRetry("That answer was empty. Write the comment to post.")
    return output


def _answer(messages: list[ModelMessage]) -> Answer:
    parts = messages[-1].parts
    for part in parts:
        if isinstance(part, FilePart):
            log.warning("an attachment is skipped: a comment holds only text", type=part.content.media_type)
    inline, text = split_reasoning("".join(part.content for part in parts if isinstance(part, TextPart)))
    thoughts = [part.content for part in parts if isinstance(part, ThinkingPart)]
    return Answer(text, "\n\n".join(filter(None, [*thoughts, inline])), _dump(messages))


def _load(transcript: str) -> list[ModelMessage]:
    return ModelMessagesTypeAdapter.validate_json(transcript)


def _dump(messages: Sequence[ModelMessage]) -> str:
    without_files = [
        replace(message, parts=[part for part in message.parts if not isinstance(part, FilePart)])
        if isinstance(message, ModelResponse)
        else message
        for message in messages
    ]
    return ModelMessagesTypeAdapter.dump_json(without_files).decode()
