"""Keeps the note that the tool `remember` has asked for, once the gate or a person has let it through."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from ghconv.db.database import Database
from ghconv.db.rows import find_tasks
from ghconv.db.tables import effects, tasks
from ghconv.domain.effects import Effect
from ghconv.domain.operations import Remember
from ghconv.domain.people import rule_called
from ghconv.domain.tasks import Task
from ghconv.features.notes.note import TERMINAL, NewNote
from ghconv.features.notes.store import Notes
from ghconv.github import GitHub


@dataclass(frozen=True)
class NoteSender:
    github: GitHub
    database: Database

    async def look(self, effect: Effect, asked: Remember) -> None:
        """A note is kept once under its key, so it is never looked for."""

    async def write(self, effect: Effect, asked: Remember) -> str:
        task = await self.database.read(lambda db: _turn_of(db, effect))
        event = task.event if task else None
        new = NewNote(
            key=effect.key,
            text=asked.text,
            # A rule's write always waits, so a person stands behind every note.
            author=effect.decided_by if effect.decided_by and rule_called(effect.asker) else effect.asker,
            source=(event.message.url or str(event.message.thread.ref)) if event else TERMINAL,
            by_model=True,
            event_id=event.id if event else None,
            task_id=task.id if task else None,
        )
        note = await Notes(self.database).add(await self.github.repo(asked.repo), new, effect)
        return f"it is kept as note {note.id}"


def _turn_of(db: Connection, effect: Effect) -> Task | None:
    """Returns the turn that asked for it. A chat has none."""
    asking = select(effects.c.task_id).where(effects.c.id == effect.id)
    return next(iter(find_tasks(db, tasks.c.id.in_(asking))), None)
