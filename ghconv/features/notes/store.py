"""Stores notes, and which turns and reviews were told each.

A note that is removed keeps its row with no text, so that its id and its key are never used again.
"""

from collections.abc import Collection, Iterable
from dataclasses import asdict

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import UNSCRUBBED, set_fact
from ghconv.db.rows import IS_A_NOTE, MOST_ROWS, Condition, to_value, update_rows, upsert
from ghconv.db.tables import events, note_readings, notes, repos
from ghconv.db.threads import name_repos
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo
from ghconv.engine.transitions import check_version
from ghconv.features.notes.note import NewNote, Note


class Notes(Queries):
    @writes
    def add(self, db: Connection, repo: Repo, new: NewNote, cause: Task | Effect | None) -> Note:
        """Keeps a note, unless one says the same. `cause` is the command or the write that asks for it."""
        if cause:
            check_version(db, cause)
        said_alike = (
            notes.c.text == new.text,
            notes.c.about == new.about,
            notes.c.for_reviews == new.for_reviews,
        )
        alike = [n for n in _find(db, notes.c.repo_id == repo.id, *said_alike) if not n.is_held_back_in(repo)]
        if not (kept := _find(db, notes.c.key == new.key) or alike):
            name_repos(db, [repo])
            db.execute(
                notes.insert(),
                asdict(new) | {"repo_id": repo.id, "private": repo.private, "created_at": now()},
            )
            kept = _find(db, notes.c.key == new.key)
        note = kept[0]
        # The reply that says what was kept repeats the note.
        if reader := cause.id if isinstance(cause, Task) else new.task_id:
            add_note_readings(db, reader, [note])
        return note

    @reads
    def of(self, db: Connection, repo_id: int) -> list[Note]:
        """Returns all of a repository's notes, newest first."""
        return _find(db, notes.c.repo_id == repo_id, IS_A_NOTE)

    @reads
    def with_id(self, db: Connection, note_id: int) -> tuple[Repo, Note] | None:
        for note in _find(db, notes.c.id == min(max(note_id, 0), MOST_ROWS), IS_A_NOTE):
            row = db.execute(select(repos).join(notes).where(notes.c.id == note.id)).one()
            return Repo(row.id, row.name, row.private), note
        return None

    @reads
    def source_of(self, db: Connection, event_key: str) -> tuple[Repo, str] | None:
        """If notes came from a comment, returns their repository and the comment's text as it is stored."""
        found = select(repos, events.c.body).select_from(notes.join(repos).join(events))
        row = db.execute(found.where(events.c.key == event_key, IS_A_NOTE)).first()
        return (Repo(row.id, row.name, row.private), row.body) if row else None

    @writes
    def mark_read(self, db: Connection, task: Task, listed: Iterable[Note]) -> None:
        check_version(db, task)
        add_note_readings(db, task.id, listed)

    @writes
    def release(self, db: Connection, ids: Collection[int]) -> None:
        for note_id in ids:
            update_rows(db, notes, notes.c.id == note_id, private=False)

    @writes
    def remove(self, db: Connection, note_id: int) -> None:
        update_rows(db, notes, notes.c.id == note_id, text="", about="")
        set_fact(db, UNSCRUBBED, "yes")


def _find(db: Connection, *where: Condition) -> list[Note]:
    """Returns those that match, newest first."""
    rows = db.execute(select(notes).where(*where).order_by(notes.c.id.desc()))
    return [to_value(Note, row) for row in rows.mappings()]


def add_note_readings(db: Connection, task_id: int, told: Iterable[Note]) -> None:
    """Records notes before a task shows them, so that what repeats one can be erased with it."""
    if rows := [{"task_id": task_id, "note_id": note.id} for note in told]:
        db.execute(upsert(db, note_readings), rows)
