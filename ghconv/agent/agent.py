"""Runs one turn on pydantic-ai."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pydantic_ai
import structlog
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import FilePart, ModelMessage, ModelResponse, TextPart, ThinkingPart
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from ghconv.agent import summary, transcripts
from ghconv.agent.metering import Metered
from ghconv.agent.models import build_model, model_error
from ghconv.agent.tools import check_guardrails
from ghconv.agent.tools.tool import Tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import GhconvError, ModelError
from ghconv.rules.markdown import close_fence
from ghconv.rules.outgoing import TRUNCATED, is_blank
from ghconv.rules.reasoning import split_reasoning
from ghconv.rules.secrets import redact
from ghconv.settings import Settings

log = structlog.get_logger()

_TURN_SECONDS = 15 * 60
_MOST_CALLS = 100
_OUR_OWN_LIMITS = pydantic_ai.UsageLimits(request_limit=None)
_USUAL_WINDOW = 128_000


@dataclass(frozen=True)
class Answer:
    text: str
    reasoning: str
    transcript: str
    broken_off: str | None = None
    """Why the model did not come to a normal end, in words that are safe to post."""


@dataclass(frozen=True, kw_only=True)
class Task:
    instructions: str
    question: str
    tools: Sequence[Tool] = ()
    history: Sequence[str] = ()
    on_summary: Callable[[str], Awaitable[None]] | None = None
    """Is given the transcript that from then on stands for the history."""
    checkpoint: Callable[[str], Awaitable[None]] | None = None
    unfinished: str | None = None
    """What an earlier attempt gave to `checkpoint`. The turn goes on from there."""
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

    def room(self, settings: Settings) -> int:
        """The tokens that a history may take. Each call sends it again, so the turn's budget counts too."""
        window = settings.context_tokens or self.model(settings).context_window or _USUAL_WINDOW
        return max(min(window * 6 // 10, settings.budget.turn_tokens // 4), 500)

    async def answer(self, turn: Turn, task: Task) -> Answer:
        history, room = transcripts.load(task.history), self.room(turn.settings)
        try:
            async with asyncio.timeout(_TURN_SECONDS):
                size = summary.likely_tokens(history)
                if size > room // 2 and size + len(task.question) // 3 > room and not task.unfinished:
                    history = await self._summarise(turn, task, history, room)
                try:
                    return await self._run(turn, task, history)
                except ModelContextWindowExceededError:
                    if not history:
                        raise
                    # The window is smaller than we took it for.
                    return await self._run(
                        turn, task, await self._summarise(turn, task, history, min(room, size) // 2)
                    )
        except GhconvError:
            raise
        except Exception as error:
            raise model_error(error) from error

    async def _summarise(
        self, turn: Turn, task: Task, history: list[ModelMessage], tokens: int
    ) -> list[ModelMessage]:
        async def ask(text: str) -> str:
            return (await self._run(turn, Task(instructions=summary.INSTRUCTIONS, question=text), [])).text

        log.info("summarising the session")
        history = await summary.summarised(history, ask, room=max(2 * tokens, 2000), outside=turn.outside)
        if task.on_summary:
            await task.on_summary(transcripts.dump(history))
        return history

    async def _run(self, turn: Turn, task: Task, history: list[ModelMessage]) -> Answer:
        secrets = turn.settings.secrets()
        preamble = task.instructions + "".join(
            tool.description + json.dumps(tool.schema) for tool in task.tools
        )
        # The worker retries, and counts each try.
        # A prompt only grows at its end, so a cache of it keeps hitting.
        options: ModelSettings = {"max_retries": 0, "cache": not turn.settings.model_url}
        runner: pydantic_ai.Agent[None, Any] = pydantic_ai.Agent(
            Metered(self.model(turn.settings), turn.store.spend, turn.account, turn.settings, preamble),
            name="ghconv",
            output_type=str if task.needs_answer else [str, None],
            instructions=redact(task.instructions, secrets),
            tools=[_bound(tool, turn) for tool in task.tools],
            model_settings=options,
            retries={"tools": 10, "output": 1},
        )
        if task.needs_answer:
            runner.output_validator(_not_blank)
        so_far = transcripts.load(filter(None, [task.unfinished]))
        question, calls = None if so_far else redact(task.question, secrets), 0
        async with runner.iter(
            question, message_history=history + so_far, usage_limits=_OUR_OWN_LIMITS
        ) as run:
            async for node in run:
                if runner.is_model_request_node(node) and (calls := calls + 1) > _MOST_CALLS:
                    if task.needs_answer:
                        raise ModelError(
                            "it took too many steps", f"over {_MOST_CALLS}. Ask for less.", final=True
                        )
                    break
                # Stored before its tools run, so that after a crash the same calls are made.
                if task.checkpoint and runner.is_call_tools_node(node) and node.model_response.tool_calls:
                    await task.checkpoint(transcripts.dump(so_far + run.new_messages()))
            return _answer(so_far + run.new_messages())


def _bound(tool: Tool, turn: Turn) -> pydantic_ai.Tool[None]:
    async def call(**arguments: Any) -> str:
        return await tool.call(turn, arguments)

    # One at a time, so that a write is judged by all that was read before it.
    return pydantic_ai.Tool.from_schema(
        call, tool.name, tool.description, tool.schema, sequential=True, strict=False
    )


async def _not_blank(output: str) -> str:
    if is_blank(split_reasoning(output)[1]):
        raise pydantic_ai.ModelRetry("That answer was empty. Write the comment to post.")
    return output


def _answer(messages: list[ModelMessage]) -> Answer:
    last = messages[-1]
    for part in last.parts:
        if isinstance(part, FilePart):
            log.warning("an attachment is skipped: a comment holds only text", type=part.content.media_type)
    inline, text = split_reasoning("".join(part.content for part in last.parts if isinstance(part, TextPart)))
    if isinstance(last, ModelResponse) and last.finish_reason == "length":
        text = f"{close_fence(text)}\n\n{TRUNCATED}"
    thoughts = [part.content for part in last.parts if isinstance(part, ThinkingPart)]
    return Answer(text, "\n\n".join(filter(None, [*thoughts, inline])), transcripts.dump(messages))
