"""Stores notes and which turns and reviews were told each, and finds the notes that bear on a text.

A note that is removed keeps its row with no text, so that its id and its key are never used again. The search
uses the database's own full-text index, which migration 0006 makes.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from heapq import nlargest

from sqlalchemy import JSON, Connection, bindparam, select, text

from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import note_erasure
from ghconv.db.rows import IS_A_NOTE, MOST_ROWS, Condition, to_value, update_rows, upsert
from ghconv.db.tables import events, note_readings, notes, repos
from ghconv.db.threads import name_repos
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo
from ghconv.engine.transitions import check_version
from ghconv.features.notes.note import NewNote, Note

_WORDS_FOR_A_TURN, _WORDS_FOR_A_REVIEW = 150, 5000
"""The first so many different words are searched for. Somebody is waiting for a turn to begin."""
_TOO_COMMON = 64
"""A word that so many notes have says little, so no more of them are looked at."""
_WORD = re.compile(r"[^\W_]{2,40}")

_IS_OPEN = """repo_id = :repo AND notes.text != ''
    AND (:with_private OR NOT private) AND (:in_a_review OR NOT for_reviews)"""
# Each gives a row for each word, with the ids of the notes that have it.
_MATCHES = {
    "sqlite": text(f"""
        SELECT (SELECT json_group_array(id) FROM (
            SELECT id FROM note_search CROSS JOIN notes ON id = note_search.rowid
            WHERE note_search MATCH '"' || word.value || '"' AND {_IS_OPEN} LIMIT {_TOO_COMMON}
        )) AS ids FROM json_each(:words) AS word""").columns(ids=JSON),
    "postgresql": text(f"""
        SELECT ARRAY(
            SELECT id FROM notes WHERE words @@ quote_literal(word)::tsquery AND {_IS_OPEN}
            LIMIT {_TOO_COMMON}
        ) FROM unnest(tsvector_to_array(to_tsvector('english', :words))) AS word""").columns(),
}
_OPEN = select(notes).where(text(_IS_OPEN))
_NEWEST = _OPEN.order_by(notes.c.id.desc()).limit(bindparam("count"))
_WITH_IDS = _OPEN.where(notes.c.id.in_(bindparam("ids", expanding=True)))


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
        kept = _find(db, notes.c.key == new.key) or alike
        if not kept:
            name_repos(db, [repo])
            db.execute(
                notes.insert(),
                asdict(new) | {"repo_id": repo.id, "private": repo.private, "created_at": now()},
            )
            kept = _find(db, notes.c.key == new.key)
        note = kept[0]
        # The reply that says what was kept repeats the note.
        reader = cause.id if isinstance(cause, Task) else new.task_id
        if reader:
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
        note_erasure(db)


def _find(db: Connection, *where: Condition) -> list[Note]:
    """Returns the notes that match, newest first."""
    rows = db.execute(select(notes).where(*where).order_by(notes.c.id.desc()))
    return [to_value(Note, row) for row in rows.mappings()]


def add_note_readings(db: Connection, task_id: int, told: Iterable[Note]) -> None:
    """Records notes before a task shows them, so that what repeats one can be erased with it."""
    if rows := [{"task_id": task_id, "note_id": note.id} for note in told]:
        db.execute(upsert(db, note_readings), rows)


def ranked(matches: Iterable[Sequence[int]], count: int) -> list[int]:
    """Ranks notes, given the ids of those that have each word. The fewer share a word, the more it counts."""
    scores = defaultdict[int, float](float)
    for sharing in filter(None, matches):
        weight = 1 / len(sharing) if len(sharing) < _TOO_COMMON else 0.0001
        for note_id in sharing:
            scores[note_id] += weight
    return nlargest(count, scores, key=lambda note_id: (scores[note_id], note_id))


@dataclass(frozen=True)
class NoteSearch:
    """Looks among the notes that one turn or review may be told."""

    repo: Repo
    about: str
    in_a_review: bool

    def best_matches(self, db: Connection, count: int) -> list[int]:
        """Returns the ids of the notes that match best, with the best first."""
        most = _WORDS_FOR_A_REVIEW if self.in_a_review else _WORDS_FOR_A_TURN
        words = json.dumps(list(dict.fromkeys(_WORD.findall(self.about.lower())))[:most], ensure_ascii=False)
        return ranked(db.scalars(_MATCHES[db.dialect.name], self._values(words=words)), count)

    def newest(self, db: Connection, count: int) -> list[Note]:
        return [to_value(Note, row) for row in db.execute(_NEWEST, self._values(count=count)).mappings()]

    def with_ids(self, db: Connection, ids: Sequence[int]) -> list[Note]:
        return [to_value(Note, row) for row in db.execute(_WITH_IDS, self._values(ids=ids)).mappings()]

    def _values(self, **more: object) -> dict[str, object]:
        return {
            "repo": self.repo.id,
            "with_private": self.repo.private,
            "in_a_review": self.in_a_review,
            **more,
        }
