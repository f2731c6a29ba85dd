"""The one gate between the model and every toolset.

It checks the principal, makes or holds each write, bounds and redacts each result, and takes a result for
outside text unless the tool has classified it. So a tool whose author forgot something fails closed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Self

import structlog

from ghconv import metrics
from ghconv.access.permits import Permit, denial, reason_to_ask
from ghconv.access.rule_rights import applies_listed_labels
from ghconv.agent.arguments import coerce_arguments
from ghconv.agent.assignment import Assignment
from ghconv.agent.tags import result_tag, tag
from ghconv.agent.tool import Classified, Result, Tool, Write
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, NewEffect, effect_key
from ghconv.domain.errors import DeniedError, GitHubError, PostponedError, UsageError, WorkspaceError
from ghconv.domain.operations import only_reads
from ghconv.domain.people import Role
from ghconv.engine.outbox import Outbox
from ghconv.github.fence import only_reading
from ghconv.settings import Policy
from ghconv.text.marker import marker_for
from ghconv.workspace.git import GitError

log = structlog.get_logger()

_WITHOUT_GIT = " If git cannot be had, github_get_file and github_search still read the code."
_AFTER_A_REFUSAL = (
    "you asked for this before you knew that {tool} did not go through. Ask again only if it is still right"
)


@dataclass(frozen=True)
class Gate:
    turn: Turn
    outbox: Outbox
    tools: dict[str, Tool]
    """Those that the principal may use, by name."""
    guided: set[str]
    """The paths of the folders' guidance that the model has been given."""
    refused: list[str] = field(default_factory=list)
    """The tools whose change or write was not made, among the calls of the model's latest response."""

    @classmethod
    async def open(cls, turn: Turn, outbox: Outbox, assignment: Assignment) -> Self:
        """Gathers a turn's tools. Of two with one name the first counts, so none can pose as ours."""
        offered: dict[str, Tool] = {}
        for toolset in assignment.toolsets:
            for tool in await toolset(turn):
                offered.setdefault(tool.name, tool)
        usable = permitted(offered.values(), turn.principal.rights or Role.UNKNOWN, turn.settings)
        return cls(turn, outbox, {tool.name: tool for tool in usable}, set(assignment.guided))

    def begin_response(self) -> None:
        self.refused.clear()

    def refuse_unknown(self, name: str) -> str:
        """It may be a write that the guardrails deny, since the model is not offered those."""
        self.refused.append(name[:100])
        return f"Unknown tool name: {name[:100]!r}. You have: {', '.join(self.tools) or 'none'}."

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> str:
        """Returns what the model is told. A failure is a result too, since it can often work around it."""
        log.info("tool", tool=tool.name)
        metrics.TOOL_CALLS.labels(tool.name).inc()
        try:
            await self._check_permit(tool)
            if tool.permit.writes and self.refused:
                raise DeniedError(_AFTER_A_REFUSAL.format(tool=self.refused[0]))
            with only_reading():
                result = await tool.run(self.turn, coerce_arguments(arguments, tool.schema))
            told = await self._let_through(tool, result) + await self._guidance_for_files()
            return self.turn.fit(told, 2 * self.turn.room)
        except DeniedError as error:
            told = f"Denied: {error}."
        except WorkspaceError as error:
            if isinstance(error, GitError):
                await self.turn.workspace.recover_from(error)
            log.warning("the workspace failed", tool=tool.name, error=str(error))
            told = f"Failed: {error}." + _WITHOUT_GIT * isinstance(error, GitError)
        except OSError as error:
            if not error.errno:  # It is not the machine's, such as a full disk would be.
                raise
            log.warning("the machine refused", tool=tool.name, error=str(error))
            told = f"Failed: {error.strerror}."
        except GitHubError as error:  # An argument that is wrong raises this too.
            if error.retryable and tool.lasting and self.turn.task:
                raise  # A lookup can be done without, but what is written or found must not be lost.
            told = f"{error} (retry_after_ms: {error.retry_after_ms})" if error.retry_after_ms else str(error)
        if tool.permit.writes or tool.edits:
            self.refused.append(tool.name)
        return self.turn.fit(told, 2 * self.turn.room)

    async def _check_permit(self, tool: Tool) -> None:
        """A cached role will do for what a visitor may do. For the rest, it must be as new as the request."""
        task = self.turn.task
        since = task.stored_at if task and not tool.permit.visitors_too else None
        await self.turn.repos.check(tool.permit, since=since)

    async def _let_through(self, tool: Tool, result: Result) -> str:
        if isinstance(result, Classified):
            if result.is_undone:
                self.refused.append(tool.name)
            return result.text
        if isinstance(result, Write):
            return await self._write(tool, result) + result.remark
        outside = await self.turn.mark_outside(f"a result of {tool.name}")
        return tag("result", self.turn.fit(result, self.turn.room), tool=tool.name, outside=outside)

    async def _guidance_for_files(self) -> str:
        """Returns what the folders say whose files a tool has just shown or changed, unless it was told."""
        paths, self.turn.paths_met = self.turn.paths_met, []
        if not paths:
            return ""
        try:
            found = await self.turn.guidance.beside(paths, self.turn.room // 2)
        except GitHubError:  # The tool has done its work, so that must be told. The next call tries again.
            self.turn.paths_met = paths
            return ""
        new = [attachment.text for path, attachment in found.items() if path not in self.guided]
        self.guided.update(found)
        return "".join(f"\n\n{text}" for text in new)

    async def _write(self, tool: Tool, write: Write) -> str:
        """Stores a write as an effect, and sends it unless it must wait for a person."""
        turn = self.turn
        effect = await turn.effects.ask(await self._judge(tool, write), turn.task, write.replaces)
        turn.asked.append(effect)
        turn.own_markers |= {marker_for(effect.key)}
        if effect.state is EffectState.WAITING:
            return f"Not done yet: it is waiting for a person's approval, because {effect.waits_because}."
        if not effect.waits_because and (effect := await self.outbox.send(effect)).due_at:
            # Told of a failure, the model would ask again in other words, and the write could be doubled.
            why = effect.outcome or f"{effect.tool} is not confirmed yet"
            raise PostponedError(why, effect.due_at, effect.tries.outage_since)
        turn.asked[-1] = effect
        if effect.state.settled and effect.state is not EffectState.DONE:
            self.refused.append(tool.name)
        await turn.mark_outside(effect.outside)
        return f"{effect.state.capitalize()}: {effect.outcome or effect.tool}{result_tag(effect, turn.room)}"

    async def _judge(self, tool: Tool, write: Write) -> NewEffect:
        """Raises if the write is forbidden. The rules of the repository that is written to count too."""
        turn = self.turn
        if not (tool.permit.writes or only_reads(write.operation)):
            raise DeniedError(f"{tool.name} has not declared that it writes")
        target = await turn.repos.writable(write.operation.repo)
        await turn.repos.check(tool.permit, target.name, since=now())
        if target.archived:
            raise DeniedError(f"{target.name} is archived, and takes no writes")
        home = await turn.repos.home()
        if turn.has_private_text:  # The target may have been made public since this turn first read it.
            target = await turn.github.repo(target.name)
        discloses = (turn.has_private_text and not target.private) or bool(
            home and target.is_more_open_than(home)
        )
        policies = (turn.settings, turn.access.live.for_repo(target.name))
        at_home = home is None or home.id == target.id
        # The operator has chosen these labels for text by anyone, so outside text does not hold them up.
        is_listed = at_home and applies_listed_labels(write.operation, turn.rule, turn.thread)
        outside = None if is_listed else turn.outside
        reasons = [reason_to_ask(tool.name, p, outside=outside, discloses=discloses) for p in policies]
        if turn.principal.rule and not is_listed:
            reasons.insert(0, f"the rule {turn.principal.rule} asked for it, and no person did")
        return NewEffect(
            key=effect_key(turn.key, write.operation),
            thread=str(turn.thread.ref) if turn.thread else None,
            asker=turn.principal.account.login,
            tool=tool.name,
            operation=write.operation,
            at_home=at_home,
            admins_only=tool.permit.admins_only,
            waits_because=next(filter(None, reasons), write.waits_because),
        )


def permitted(tools: Iterable[Tool], role: Role, policy: Policy) -> list[Tool]:
    return [tool for tool in tools if not denial(tool.permit, role, policy)]


def check_guardrails(policy: Policy, ours: Sequence[Tool], foreign: Iterable[Permit]) -> None:
    """Raises for a guardrail that cannot work, since a misspelt `deny` would protect nothing."""
    permits, recording = (
        {tool.name: tool.permit for tool in ours},
        {tool.name for tool in ours if tool.records},
    )
    for permit in foreign:
        if permits.setdefault(permit.tool, permit) is not permit:
            raise UsageError(f"mcp: there is a tool {permit.tool} already. Give its server another name.")
    for name, rule in policy.guardrails.items():
        if name not in permits:
            nearest = get_close_matches(name, permits, n=1, cutoff=0)[0]
            raise UsageError(f"guardrails: there is no tool {name}. Did you mean {nearest}?")
        if name in recording and rule != "allow":
            raise UsageError(f"guardrails: without {name}, every review would find nothing. Take it out.")
        if rule == "ask" and not permits[name].writes and name in {tool.name for tool in ours}:
            raise UsageError(
                f'guardrails: {name} writes nothing to GitHub, so it cannot wait. Use "allow" or "deny".'
            )
