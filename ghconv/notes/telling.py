"""Chooses the notes that a turn or a review is told, within their share of the prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from ghconv.agent.tags import tag
from ghconv.db.database import Database
from ghconv.db.rows import IS_A_NOTE, find_events, has_row
from ghconv.db.tables import events, note_readings, notes, turns
from ghconv.domain.attachments import Attachment
from ghconv.domain.messages import Message
from ghconv.domain.threads import Repo, Thread
from ghconv.edits.reviser import Reviser
from ghconv.github import GitHub
from ghconv.notes.note import Note
from ghconv.notes.search import search
from ghconv.notes.store import find_notes

_LARGEST_SHARE = 12_000  # Characters.
_BEST_MATCHES = 8
_MORE_THAN_FIT = _LARGEST_SHARE // 50  # Even the shortest note takes more than that with its tag.


@dataclass(frozen=True)
class Candidates:
    best: Sequence[Note]
    """They match the request best, and the best is first."""
    newest: Sequence[Note]
    told: Sequence[Note]
    """The session has had them, in this order."""


def within_share(candidates: Candidates, share: int) -> list[Note]:
    """Returns the notes to show, oldest first. If all fit, that is all of them.

    Otherwise the best matches and the newest come first. What was told stays for as long as there is room,
    and the latest of that goes first, since a prompt's cache is lost from the first change on.
    """
    chosen = _fitting(candidates.newest, share)
    if len(chosen) < len(candidates.newest):
        best, newest = _fitting(candidates.best, share * 2 // 3), _fitting(candidates.newest, share // 3)
        chosen = _fitting(dict.fromkeys([*best, *newest, *candidates.told]), share)
    return sorted(chosen, key=lambda note: note.id)


def _fitting(ordered: Iterable[Note], room: int) -> list[Note]:
    fitting = []
    for note in ordered:
        if (room := room - len(attachment_of(note).text)) < 0:
            break
        fitting.append(note)
    return fitting


def attachment_of(note: Note) -> Attachment:
    text = f"Dismissed finding: {note.about}\nThe reason: {note.text}" if note.about else note.text
    byline = {"author": note.author, "worded_by": "you" if note.by_model else None}
    return Attachment(tag("note", text, id=note.id, **byline, date=note.created_at.date()))


@dataclass(frozen=True)
class Notebook:
    database: Database
    github: GitHub
    reviser: Reviser

    async def for_a_turn(
        self, thread: Thread, request: str, room: int, *, session: int | None, running: int | None
    ) -> list[Note]:
        """`room` is the model's, in tokens. `session` is the id of the thread whose history the turn has.

        A review has no session, and only it is told the reasons for dismissals. `running` is the task's id.
        """
        of_repo = (notes.c.repo_id == thread.repo.id, IS_A_NOTE)
        if not await self.database.read(lambda db: has_row(db, notes, *of_repo)):
            return []
        repo = replace(thread.repo, private=(await self.github.repo(thread.repo.name)).private)
        about, share = f"{request[:5000]}\n{thread.text}", min(room // 2, _LARGEST_SHARE)
        while True:
            found = await self.database.read(lambda db: _candidates(db, repo, about, session))
            if not await self.drop_deleted(chosen := within_share(found, share), running):
                return chosen

    async def drop_deleted(self, shown: Sequence[Note], running: int | None) -> bool:
        """Removes those whose comment was deleted with no webhook to tell of it. Returns whether any was."""
        ids = [note.event_id for note in shown if note.event_id]
        sources = await self.database.read(lambda db: _comments(db, ids)) if ids else []
        return await self.reviser.follow_deletions(sources, running)


def _candidates(db: Connection, repo: Repo, about: str, session: int | None) -> Candidates:
    in_a_review = session is None
    are_open = [notes.c.repo_id == repo.id, IS_A_NOTE]
    are_open += [~notes.c.private] * (not repo.private) + [~notes.c.for_reviews] * (not in_a_review)
    best = search(db, repo.id, about, _BEST_MATCHES, with_private=repo.private, in_a_review=in_a_review)
    read = select(note_readings.c.note_id).join(turns, turns.c.task_id == note_readings.c.task_id)
    in_order = read.where(turns.c.thread_id == session).group_by(note_readings.c.note_id)
    told = db.scalars(in_order.order_by(func.min(turns.c.task_id), note_readings.c.note_id)).all()
    by_id = {note.id: note for note in find_notes(db, *are_open, notes.c.id.in_([*best, *told]))}
    return Candidates(
        best=[by_id[note_id] for note_id in best],
        newest=find_notes(db, *are_open, limit=_MORE_THAN_FIT),
        told=[by_id[note_id] for note_id in told if note_id in by_id],
    )


def _comments(db: Connection, event_ids: Sequence[int]) -> list[Message]:
    return [
        event.message for event in find_events(db, events.c.id.in_(event_ids)) if event.message.kind.is_text
    ]
