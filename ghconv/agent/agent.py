"""Runs one turn on pydantic-ai."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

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

from ghconv.agent.models import build_model, model_error
from ghconv.agent.tools import check_guardrails
from ghconv.agent.tools.tool import Tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import GhconvError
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


@dataclass(frozen=True, kw_only=True)
class Task:
    instructions: str
    question: str
    tools: Sequence[Tool]
    history: Sequence[str] = ()
    unfinished: str | None = None
    """What an earlier attempt gave to `checkpoint`. The turn goes on from there."""
    checkpoint: Callable[[str], Awaitable[None]]
    needs_answer: bool = True


class Agent:
    def __init__(self) -> None:
        self._models: dict[object, Model] = {}

    def check(self, settings: Settings) -> None:
        """Raises what would otherwise fail at some repository's first request."""
        for policy in (settings, *settings.repo.values()):
            check_guardrails(policy)
        for pattern in (*settings.allowed_repos, *filter(settings.allows, settings.repo)):
            self.model(settings.for_repo(pattern))

    def model(self, settings: Settings) -> Model:
        choice = (settings.model, settings.model_url, settings.model_key and settings.model_key.reveal())
        if choice not in self._models:
            self._models[choice] = build_model(settings)
        return self._models[choice]

    async def answer(self, turn: Turn, task: Task) -> Answer:
        secrets = turn.settings.secrets()
        runner: pydantic_ai.Agent[None, Any] = pydantic_ai.Agent(
            self.model(turn.settings),
            name="ghconv",
            output_type=str if task.needs_answer else [str, None],
            instructions=redact(task.instructions, secrets),
            tools=[_bound(tool, turn) for tool in task.tools],
            model_settings={"max_retries": 0},  # The worker retries, and counts each try.
            retries={"tools": 10, "output": 1},
        )
        if task.needs_answer:
            runner.output_validator(_not_blank)
        history = [message for transcript in task.history for message in _load(transcript)]
        so_far = _load(task.unfinished) if task.unfinished else []
        question = None if so_far else redact(task.question, secrets)
        try:
            async with (
                asyncio.timeout(_TURN_SECONDS),
                runner.iter(question, message_history=history + so_far) as run,
            ):
                async for node in run:
                    # Stored before its tools run, so that after a crash the same calls are made.
                    if runner.is_call_tools_node(node) and node.model_response.tool_calls:
                        await task.checkpoint(_dump(so_far + run.new_messages()))
                return _answer(so_far + run.new_messages())
        except GhconvError:
            raise
        except Exception as error:
            raise model_error(error) from error


def _bound(tool: Tool, turn: Turn) -> pydantic_ai.Tool[None]:
    async def call(**arguments: Any) -> str:
        return await tool.call(turn, arguments)

    # One at a time, so that a write is judged by all that was read before it.
    return pydantic_ai.Tool.from_schema(call, tool.name, tool.description, tool.schema, sequential=True)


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
