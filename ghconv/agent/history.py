"""Stores what a session remembers: its turns' transcripts, and the texts that each turn was given."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from sqlalchemy import Connection, bindparam, case, delete, func, select

from ghconv.access.provenance import (
    FROM_MEMBERS,
    Provenance,
    add_provenance,
    clear_provenance,
    stored_provenance,
)
from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import THREAD, update_row, update_rows, upsert
from ghconv.db.tables import effects, readings, repos, tasks, threads, turns
from ghconv.db.threads import name_repos
from ghconv.domain.clock import now
from ghconv.domain.messages import Message, opening_key
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo, Thread
from ghconv.engine.transitions import check_version
from ghconv.text.redaction import redact

_THREAD = select(threads).where(threads.c.id == THREAD)
_UNSUMMARISED = case((turns.c.position > bindparam("summary_to"), turns.c.transcript)).label("transcript")
_IS_FINISHED = (
    turns.c.thread_id == THREAD,
    turns.c.session == bindparam("name"),
    turns.c.position.is_not(None),
)
_FINISHED = select(turns.c.heard, _UNSUMMARISED).where(*_IS_FINISHED).order_by(turns.c.position)
_TRANSCRIPT = select(turns.c.transcript).where(turns.c.task_id == bindparam("id"), turns.c.position.is_(None))
_LAST = select(func.coalesce(func.max(turns.c.position), 0)).where(turns.c.thread_id == THREAD)
_ADD = readings.insert()
_Texts: TypeAlias = Iterable[tuple[Thread, str, str]]  # Each has its thread, its key and its words.
_OF_TURN = select(readings.c.key, readings.c.text).where(readings.c.task_id == bindparam("turn"))
_ELSEWHERE = (
    select(readings.c.repo_id, repos.c.name, repos.c.private, readings.c.number)
    .join_from(readings, tasks)
    .join(repos, repos.c.id == readings.c.repo_id)
    .where(tasks.c.thread_id == bindparam("thread"), ~readings.c.title_only)
    .distinct()
)


@dataclass(frozen=True)
class Memory:
    """Holds what the agent has of a session. Only the agent can read a transcript."""

    transcripts: tuple[str, ...] = ()
    heard: frozenset[str] = frozenset()
    """The keys of the texts in those transcripts."""
    provenance: Provenance = FROM_MEMBERS
    forgotten_at: datetime | None = None


class History(Queries):
    @reads
    def memory(self, db: Connection, thread_id: int) -> Memory:
        thread = db.execute(_THREAD, {"thread": thread_id}).first()
        if thread is None:
            return Memory()
        rows = db.execute(_FINISHED, {"thread": thread_id, "name": "", "summary_to": thread.summary_to}).all()
        transcripts = tuple(filter(None, [thread.summary, *(row.transcript for row in rows)]))
        heard = frozenset(key for row in rows for key in row.heard)
        return Memory(transcripts, heard, stored_provenance(db, thread_id), thread.forgotten_at)

    @reads
    def memory_of(self, db: Connection, thread_id: int, session: str) -> Memory:
        """Returns the turns of a session beside the thread's own. Its owner keeps its provenance."""
        rows = db.execute(_FINISHED, {"thread": thread_id, "name": session, "summary_to": 0}).all()
        heard = frozenset(key for row in rows for key in row.heard)
        forgotten_at = db.execute(_THREAD, {"thread": thread_id}).one().forgotten_at
        return Memory(tuple(row.transcript for row in rows), heard, forgotten_at=forgotten_at)

    @reads
    def unfinished(self, db: Connection, task: Task) -> str | None:
        """Returns the transcript of an attempt that was cut short."""
        transcript: str | None = db.scalar(_TRANSCRIPT, {"id": task.id})
        return transcript

    @writes
    def checkpoint(self, db: Connection, task: Task, transcript: str, heard: Collection[str]) -> None:
        checkpoint(db, task, transcript, heard)

    @writes
    def summarise(self, db: Connection, task: Task, summary: str) -> None:
        """Lets a summary stand for all finished turns from now on. They are kept, for `sessions show`."""
        check_version(db, task)
        summarised = {"summary": summary, "summary_to": db.scalar(_LAST, {"thread": task.thread_id})}
        update_row(db, threads, task.thread_id, **summarised)

    @writes
    def add_provenance(self, db: Connection, thread_id: int, read: Provenance) -> None:
        add_provenance(db, thread_id, read)


def checkpoint(db: Connection, task: Task, transcript: str, heard: Collection[str]) -> None:
    check_version(db, task)
    _save(db, task, heard, transcript=transcript, position=None)


def add_turn(db: Connection, task: Task, transcript: str, heard: Collection[str], session: str = "") -> None:
    """Makes a finished turn the latest of its session, which by default is the thread's own."""
    position = db.execute(_LAST, {"thread": task.thread_id}).scalar_one() + 1
    _save(db, task, heard, transcript=transcript, position=position, session=session)


def clear_history(db: Connection, thread_id: int) -> None:
    db.execute(delete(turns).where(turns.c.thread_id == thread_id))
    update_rows(db, effects, effects.c.thread_id == thread_id, effects.c.retell, retell=False)
    update_rows(db, effects, effects.c.thread_id == thread_id, effects.c.result != "", result="")
    update_row(db, threads, thread_id, summary=None, summary_to=0)
    clear_provenance(db, thread_id)


def _save(db: Connection, task: Task, heard: Collection[str], **values: object) -> None:
    """Stores a transcript. `heard` is written only once, since a resumed turn keeps its first prompt."""
    row = {"task_id": task.id, "thread_id": task.thread_id, "heard": sorted(heard), **values}
    db.execute(upsert(db, turns, *values), row)


class Readings(Queries):
    """Records which texts each turn was given, so that one which its author removes can be found again."""

    @writes
    def add(self, db: Connection, turn: Task, texts: Collection[Message]) -> None:
        """Records texts before the model sees them."""
        check_version(db, turn)
        name_repos(db, {text.thread.repo for text in texts} - {turn.thread.repo})
        add_readings(db, turn, texts, self.database.secrets())

    @writes
    def add_titles(self, db: Connection, turn: Task, listed: Iterable[Thread]) -> None:
        check_version(db, turn)
        titles = ((thread, opening_key(thread), thread.title) for thread in listed)
        _add(db, turn, titles, self.database.secrets(), title_only=True)

    @reads
    def threads_read(self, db: Connection, thread_id: int) -> list[tuple[Repo, int]]:
        """Returns the repository and number of each thread of which a session read more than the title."""
        return [(Repo(*row[:3]), row.number) for row in db.execute(_ELSEWHERE, {"thread": thread_id})]


def add_readings(db: Connection, turn: Task, texts: Iterable[Message], secrets: Collection[str]) -> None:
    written = ((text.thread, text.key, text.text) for text in texts if text.kind.is_text)
    _add(db, turn, written, secrets, title_only=False)


def _add(db: Connection, turn: Task, texts: _Texts, secrets: Collection[str], *, title_only: bool) -> None:
    known = {(row.key, row.text) for row in db.execute(_OF_TURN, {"turn": turn.id})}
    shared = {"task_id": turn.id, "title_only": title_only, "read_at": now()}
    rows = [
        shared | {"repo_id": thread.repo.id, "number": thread.number, "key": key, "text": clean}
        for thread, key, text in texts
        if (key, clean := redact(text, secrets)) not in known
    ]
    if rows:
        db.execute(_ADD, rows)
