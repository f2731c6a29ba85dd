"""The one gate between the model and every toolset.

It checks the principal, makes or holds each write, bounds and redacts each result, and takes a result for
outside text unless the tool has classified it. So a tool whose author forgot something fails closed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import structlog

from ghconv import metrics
from ghconv.access.permits import denial
from ghconv.access.provenance import Provenance
from ghconv.agent.assignment import Assignment
from ghconv.agent.calls import FINAL_ANSWER, USE_TOOL, coerce_arguments
from ghconv.agent.catalogue import description_of
from ghconv.agent.guidance import guidance_for_files_met
from ghconv.agent.mandate import Mandate
from ghconv.agent.read_more import result_tag
from ghconv.agent.steps import Steps
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, Result, Tool, Write
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, NewEffect, effect_key
from ghconv.domain.errors import Code, DeniedError, GitHubError, PostponedError, WorkspaceError
from ghconv.domain.people import Role
from ghconv.engine.outbox import Outbox
from ghconv.engine.tasks import Tasks
from ghconv.github.fence import only_reading
from ghconv.settings import Policy
from ghconv.text.marker import marker_for

log = structlog.get_logger()

_WAITS = "Not done yet: it is waiting for a person's approval, because {why}."
_GOES_ON = (
    " End your turn now, with a short answer that says why you need it. Once it has run or was denied, you "
    "go on by yourself and are told the result."
)


@dataclass
class Gate:
    turn: Turn
    outbox: Outbox
    tools: dict[str, Tool]
    """The tools that the principal may use, by name."""
    guided: set[str]
    """The paths of the folders' guidance that the model has been given."""
    steps: Steps = field(default_factory=Steps)
    """How the calls of the model's latest response have gone so far."""

    @classmethod
    async def open(cls, turn: Turn, outbox: Outbox, assignment: Assignment) -> Self:
        """Gathers a turn's tools. Of two with one name the first counts, so none can pose as ours."""
        offered: dict[str, Tool] = {}
        for toolset in assignment.toolsets:
            for tool in await toolset(turn):
                offered.setdefault(tool.name, tool)
        offered.pop(USE_TOOL, None)
        offered.pop(FINAL_ANSWER, None)
        usable = permitted(offered.values(), turn.principal.rights or Role.UNKNOWN, turn.settings)
        for tool in usable:
            await turn.record(tool.provenance)
        return cls(turn, outbox, {tool.name: tool for tool in usable}, set(assignment.guided))

    @property
    def optional_tools(self) -> list[Tool]:
        return [tool for tool in self.tools.values() if tool.on_left_out]

    def leave_out(self, tool: Tool, why: str) -> None:
        assert tool.on_left_out
        del self.tools[tool.name]
        tool.on_left_out(why)

    def leave_out_the_largest(self, characters: int) -> None:
        """Leaves out optional tools until the rest of them fit in so many characters."""
        while sum(len(tool.declaration.as_text) for tool in self.optional_tools) > characters:
            largest = max(self.optional_tools, key=lambda tool: len(tool.declaration.as_text))
            log.warning("a tool is left out, since the model's window has no room", tool=largest.name)
            self.leave_out(largest, "the model's window has no room for it")

    def begin_response(self) -> None:
        self.steps = Steps()

    def refuse_unknown(self, name: str) -> str:
        """Answers a call of a tool that is not offered, which may be a write that the guardrails deny."""
        self.steps.note_failure(name[:100])
        problem = (
            f"{USE_TOOL} needs a tool's `name`" if name == USE_TOOL else f"Unknown tool name: {name[:100]!r}"
        )
        return f"{problem}. You have: {', '.join(self.tools) or 'none'}."

    def skip(self, tool: Tool, why: str) -> str:
        """Answers a call that is not run."""
        self.steps.note_failure(tool.name)
        return why

    def describe(self, tool: Tool) -> str:
        self.steps.has_news = True
        return description_of(tool)

    async def call(self, tool: Tool, arguments: dict[str, Any], *, call_id: str, room: int) -> str:
        """Returns what the model is told. A failure is a result too, since it can often work around it."""
        log.info("tool", tool=tool.name)
        metrics.TOOL_CALLS.labels(tool.name).inc()
        turn = replace(self.turn, call=call_id, room=room)
        try:
            await self._check_permit(tool)
            if tool.permit.writes:
                self.steps.check_none_failed()
            with only_reading():
                result = await tool.run(turn, coerce_arguments(arguments, tool.schema))
            told = await self._let_through(tool, result, room) + await self._new_advice(turn)
        except (DeniedError, WorkspaceError, OSError, GitHubError) as error:
            if not _is_for_the_model(error, must_not_be_lost=tool.lasting and turn.task is not None):
                raise
            told = _failure_in_words(tool, error)
            if tool.is_only_named and isinstance(error, GitHubError) and error.code is Code.VALIDATION:
                told += f"\n{description_of(tool)}"
            for state in list(turn.states.values()):
                told += await state.after_failure(error)
            self.steps.note_failure(tool.name)
        return turn.fit(told, 2 * room)

    async def _check_permit(self, tool: Tool) -> None:
        """Checks the asker's role, which must be as new as the request unless a visitor may use the tool."""
        task = self.turn.task
        since = task.stored_at if task and not tool.permit.visitors_too else None
        await self.turn.repos.check(tool.permit, since=since)

    async def _let_through(self, tool: Tool, result: Result, room: int) -> str:
        """Records a result's provenance, and returns its text."""
        if isinstance(result, Write):
            result = await self._write(tool, result, room)
        elif isinstance(result, str):
            outside = f"a result of {tool.name}"
            shown = tag("result", self.turn.fit(result, room), tool=tool.name, outside=outside)
            result = Classified(shown, Provenance(outside))
        await self.turn.record(result.provenance)
        if result.has_failed:
            self.steps.note_failure(tool.name)
        elif not result.is_as_asked:
            self.steps.has_news = True
        return result.text

    async def _new_advice(self, turn: Turn) -> str:
        """Returns what the model has yet to be told: the guidance for the files met, and tools' advice."""
        found = await guidance_for_files_met(turn, turn.room // 2)
        new = [attachment.text for path, attachment in found.items() if path not in self.guided]
        self.guided.update(found)
        new += [await tool.advice(turn) for tool in self.tools.values() if tool.advice]
        if any(new):
            self.steps.has_news = True
        return "".join(f"\n\n{text}" for text in new if text)

    async def _write(self, tool: Tool, write: Write, room: int) -> Classified:
        """Stores a write as an effect, and sends it unless it must wait for a person."""
        turn = self.turn
        new = await self._judge(tool, write)
        if new.waits_because and write.before_waiting:
            await write.before_waiting()
        effect = await turn.effects.ask(new, turn.task, write.replaces, write.along_with)
        turn.session.own_markers |= {marker_for(effect.key)}
        is_pending = bool(effect.waits_because) and not effect.state.settled
        # It is arranged now, since the turn may yet fail. A job, whose session has a name, continues its own.
        if is_pending and write.operation.CONTINUES_ITS_TURN and turn.task and not turn.session.name:
            await Tasks(turn.database).continue_after(turn.task, effect)
        if effect.state is EffectState.WAITING:
            told = _WAITS.format(why=effect.waits_because) + write.remark
            if write.operation.CONTINUES_ITS_TURN:  # The response's later writes would build on it.
                return Classified(told + _GOES_ON, has_failed=True)
            return Classified(told, has_failed=write.has_failed, is_as_asked=not write.has_news)
        if not effect.waits_because:
            effect = await self.outbox.send(effect, repo=await turn.repos.writable(write.operation.repo))
            if effect.due_at:
                # Told of a failure, the model would ask again in other words, and could double the write.
                why = effect.outcome or f"{effect.tool} is not confirmed yet"
                raise PostponedError(why, effect.due_at, effect.tries.outage_since)
        is_done = effect.state is EffectState.DONE
        if is_done:
            self.steps.made.append(effect)
        outcome = f"{effect.state.capitalize()}: {effect.outcome or effect.tool}"
        return Classified(
            outcome + result_tag(effect, room) + write.remark,
            Provenance(effect.outside),
            has_failed=write.has_failed or (effect.state.settled and not is_done),
            is_as_asked=is_done and not (write.has_news or effect.result or effect.operation.report(effect)),
        )

    async def _judge(self, tool: Tool, write: Write) -> NewEffect:
        """Returns a write as an effect, or raises if it is forbidden. The target's rules count too."""
        turn = self.turn
        if not (tool.permit.writes or write.operation.only_reads):
            raise DeniedError(f"{tool.name} has not declared that it writes")
        target = await turn.repos.writable(write.operation.repo)
        await turn.repos.check(tool.permit, target.name, since=now())
        if target.archived:
            raise DeniedError(f"{target.name} is archived, and takes no writes")
        mandate = turn.state(Mandate)
        is_ordered = await mandate.covers(turn, write.operation)
        # The settings come last, since any other reason tells the approver more about what to look for.
        waits_because = (
            await turn.repos.reason_to_wait(write.operation, target, turn.provenance)
            or write.waits_because
            or mandate.reason_to_wait(write.operation)
            or turn.repos.reason_to_ask(tool.name, target, is_ordered=is_ordered)
        )
        if waits_because and is_ordered:
            waits_because = mandate.explain(turn, write.operation, waits_because)
        home = await turn.repos.home()
        return NewEffect(
            key=effect_key(turn.key, write.operation),
            thread=str(turn.thread.ref) if turn.thread else None,
            asker=turn.principal.account.login,
            tool=tool.name,
            operation=write.operation,
            at_home=home is None or home.id == target.id,
            admins_only=tool.permit.admins_only,
            waits_because=waits_because,
        )


def _is_for_the_model(error: Exception, *, must_not_be_lost: bool) -> bool:
    """Says whether the model is told of a tool's error. Any other error ends the turn's attempt."""
    if isinstance(error, OSError):
        return bool(error.errno)  # Without one it is not the machine's refusal, as a full disk would be.
    if isinstance(error, GitHubError):
        # A lookup can be done without, but what is written or recorded is worth another attempt.
        return not (error.retryable and must_not_be_lost)
    return True


def _failure_in_words(tool: Tool, error: Exception) -> str:
    if isinstance(error, DeniedError):
        return f"Denied: {error}."
    if isinstance(error, GitHubError):  # An argument that is wrong raises this too.
        return f"{error} (retry_after_ms: {error.retry_after_ms})" if error.retry_after_ms else str(error)
    if isinstance(error, OSError):
        log.warning("the machine refused", tool=tool.name, error=str(error))
        return f"Failed: {error.strerror}."
    log.warning("the workspace failed", tool=tool.name, error=str(error))
    return f"Failed: {error}."


def permitted(tools: Iterable[Tool], role: Role, policy: Policy) -> list[Tool]:
    return [tool for tool in tools if not denial(tool.permit, role, policy)]
