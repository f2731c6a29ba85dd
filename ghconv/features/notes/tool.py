"""The tool by which the agent keeps a note. It is a write like any other, so the gate may hold it."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from ghconv.access.provenance import why_note_waits
from ghconv.agent.tool import Tool, Write, tool
from ghconv.agent.turn import Turn
from ghconv.db.rows import find_tasks
from ghconv.db.tables import effects, tasks
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.people import rule_called
from ghconv.domain.tasks import Task
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.features.notes.note import TERMINAL, NewNote, note_text, quoted
from ghconv.features.notes.store import Notes


@dataclass(frozen=True, kw_only=True)
class Remember(Sendable):
    """A note that the agent has worded. It goes to the store."""

    KIND, KEYED = "Remember", ("repo", "text")
    IS_PACED = False
    text: str

    def report(self, effect: Effect) -> str | None:
        if effect.state is not EffectState.DONE:
            return None
        return f"`{effect.tool}` is done, and {effect.outcome}: {quoted(self.text)}"

    async def look(self, effect: Effect, context: SendContext) -> None:
        """A note is kept once under its key, so it is never looked for."""

    async def send(self, effect: Effect, context: SendContext) -> str:
        task = await context.database.read(lambda db: _turn_of(db, effect))
        event = task.event if task else None
        new = NewNote(
            key=effect.key,
            text=self.text,
            # A rule's write always waits, so a person stands behind every note.
            author=effect.decided_by if effect.decided_by and rule_called(effect.asker) else effect.asker,
            source=(event.message.url or str(event.message.thread.ref)) if event else TERMINAL,
            by_model=True,
            event_id=event.id if event else None,
            task_id=task.id if task else None,
        )
        note = await Notes(context.database).add(await context.github.repo(self.repo), new, effect)
        return f"it is kept as note {note.id}"


def _turn_of(db: Connection, effect: Effect) -> Task | None:
    """Returns the turn that asked for a write. A chat has none."""
    asking = select(effects.c.task_id).where(effects.c.id == effect.id)
    return next(iter(find_tasks(db, tasks.c.id.in_(asking))), None)


@tool(writes=True)
async def remember(turn: Turn, text: str) -> Write:
    """Keep a short, lasting fact or rule for every later thread in this repository, if a member asks."""
    repo = await turn.repos.writable(None)
    note = Remember(repo=repo.name, text=note_text(text, turn.settings.secrets()))
    return Write(note, waits_because=why_note_waits(turn.provenance))


REMEMBER = remember.only_named("for later threads, if a member asks")


async def note_tools(turn: Turn) -> list[Tool]:
    return [REMEMBER] if turn.thread else []
