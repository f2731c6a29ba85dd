"""Collects what a comment's commands have to say, for its one reply."""

from dataclasses import dataclass, field

from ghconv.access.provenance import FROM_MEMBERS, Provenance
from ghconv.db.database import Database
from ghconv.domain.effects import Effect, EffectState, NewEffect, effect_key
from ghconv.domain.tasks import Task
from ghconv.domain.threads import ThreadRef
from ghconv.engine.effects import Effects
from ghconv.features.commands.parsing import Command, is_an_objection
from ghconv.features.issues.effects import IssueUpdate
from ghconv.features.reviews.publishing import Publication


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    writes: list[Effect] = field(default_factory=list)
    """The effects whose outcomes it tells, once all of them have one."""
    findings: str = ""
    """Held findings, cleaned already. A reply that has them is sent only to a private repository."""
    provenance: Provenance = FROM_MEMBERS
    """Says whether its lines hold private notes."""
    has_failed_objection: bool = False
    """A `/deny` or a `/dismiss` did not run, so "all that is left" is more than its author meant."""

    def refuse(self, command: Command, why: str) -> None:
        self.lines.append(why)
        self.has_failed_objection |= is_an_objection(command)

    @property
    def text(self) -> str:
        return "\n\n".join([*map(_outcome, self.writes), *self.lines])


async def order_write(
    database: Database, task: Task, command: Command, operation: IssueUpdate | Publication, thread_id: int
) -> Effect:
    """Stores the write that a command orders, in the queue of the thread that it is for."""
    key, tool, asker = effect_key(task.key, operation), f"/{command.name}", task.principal.account.login
    thread = str(ThreadRef(operation.repo, operation.number))
    new = NewEffect(key=key, thread=thread, asker=asker, tool=tool, operation=operation)
    return await Effects(database).enqueue(new, thread_id, task)


def _outcome(effect: Effect) -> str:
    name = f"`{effect.tool}`" + (f" ({effect.id})" if effect.waits_because else "")
    if effect.state is EffectState.DENIED:
        return f"{name} is denied, and will not run."
    return f"{name} {'is done' if effect.state is EffectState.DONE else 'failed'}: {effect.outcome}"
