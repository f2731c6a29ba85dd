"""Chooses the notes that a turn or a review is told, within their share of the prompt."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection, func, select

from ghconv.agent.tags import tag
from ghconv.db.rows import THREAD, find_events
from ghconv.db.tables import events, note_readings, turns
from ghconv.domain.attachments import Attachment
from ghconv.domain.messages import Message
from ghconv.domain.pulls import FileDiff
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo, Thread
from ghconv.features.feature import Services
from ghconv.features.notes.note import Note
from ghconv.features.notes.store import Notes, NoteSearch

_LARGEST_SHARE = 12_000  # Characters.
_BEST_MATCHES = 8
_MOST_NOTES = 60
"""Up to so many are all told, if they fit. Of more, the database's search chooses."""
_FOR_SEVERAL = (
    "Dismissed findings:\n{findings}\nOne reason was given for them all, and may fit only some. Apply it "
    "only where it fits. Report the other points where you find them, unless this pull request has them "
    "as findings already. The reason: {reason}"
)
_TOLD = (
    select(note_readings.c.note_id)
    .join(turns, turns.c.task_id == note_readings.c.task_id)
    .where(turns.c.thread_id == THREAD)
    .group_by(note_readings.c.note_id)
    .order_by(func.min(turns.c.task_id), note_readings.c.note_id)
)


def within_share(
    best: Sequence[Note], newest: Sequence[Note], told: Sequence[Note], share: int
) -> list[Note]:
    """Chooses among more notes than fit. `told` are those that the session has had, in that order.

    A prompt's cache is lost from its first change on. So what was told stays while all of it fits, and after
    that the earliest of it keeps half of the share for good.
    """
    wanted = [*_fitting(best, share // 2), *_fitting(newest, share // 4)]
    everything = list(dict.fromkeys([*told, *wanted]))
    if _fitting(everything, share) == everything:
        return everything
    return _fitting(dict.fromkeys([*_fitting(told, share // 2), *wanted]), share)


def _fitting(ordered: Iterable[Note], room: int) -> list[Note]:
    """Returns as many of the first notes as fit into so many characters."""
    fitting = []
    for note in ordered:
        room -= len(attachment_of(note).text)
        if room < 0:
            break
        fitting.append(note)
    return fitting


def attachment_of(note: Note) -> Attachment:
    text = note.text
    if "\n" in note.about:  # Each finding has a line.
        text = _FOR_SEVERAL.format(findings=note.about, reason=note.text)
    elif note.about:
        text = f"Dismissed finding: {note.about}\nThe reason: {note.text}"
    byline = {"author": note.author, "worded_by": "you" if note.by_model else None}
    return Attachment(tag("note", text, id=note.id, **byline, date=note.created_at.date()))


@dataclass(frozen=True)
class Notebook:
    """Hands out a repository's notes, once it has checked that they may still be told."""

    services: Services

    async def for_a_turn(self, thread: Thread, request: str, room: int, task: Task | None) -> list[Note]:
        """Returns the notes for a request. `room` is the model's, in tokens. A chat has no task."""
        about = f"{request[:5000]}\n{thread.text[:50_000]}"
        return await self._tell(NoteSearch(thread.repo, about, in_a_review=False), room, task)

    async def for_a_review(
        self, pull: Thread, files: Sequence[FileDiff], room: int, task: Task
    ) -> list[Note]:
        """Returns the notes for some changed files, and records that the review is told them.

        They are found by the paths and the added lines. Only a review is told the reasons for dismissals.
        """
        added = (line for file in files for line in file.patch.split("\n") if line.startswith("+"))
        about = "\n".join([pull.title, *(file.path for file in files), *added])
        if notes := await self._tell(NoteSearch(pull.repo, about, in_a_review=True), room, task):
            await Notes(self.services.database).mark_read(task, notes)
        return notes

    async def _tell(self, search: NoteSearch, room: int, task: Task | None) -> list[Note]:
        share = min(room // 2, _LARGEST_SHARE)
        session = task.thread_id if task and not search.in_a_review else None
        while True:
            chosen = await self.services.database.read(partial(_choose, search, share, session))
            is_public, any_deleted = await asyncio.gather(
                self._was_made_public(search.repo, chosen), self.drop_deleted(chosen, task)
            )
            if is_public:
                search = replace(search, repo=replace(search.repo, private=False))
            elif not any_deleted:
                return sorted(chosen, key=lambda note: note.id)

    async def _was_made_public(self, repo: Repo, chosen: Sequence[Note]) -> bool:
        return (
            any(note.private for note in chosen) and not (await self.services.github.repo(repo.name)).private
        )

    async def drop_deleted(self, shown: Sequence[Note], running: Task | None) -> bool:
        """Removes the notes whose comment was deleted with no webhook to tell of it. Says whether any was."""
        ids = [note.event_id for note in shown if note.event_id]
        sources = await self.services.database.read(lambda db: _comments(db, ids)) if ids else []
        return await self.services.reviser.follow_deletions(sources, running.id if running else None)


def _choose(search: NoteSearch, share: int, session: int | None, db: Connection) -> list[Note]:
    newest = search.newest(db, _MOST_NOTES + 1)
    if len(newest) <= _MOST_NOTES and _fitting(newest, share) == newest:
        return newest
    best, told = search.best_matches(db, _BEST_MATCHES), db.scalars(_TOLD, {"thread": session}).all()
    by_id = {note.id: note for note in search.with_ids(db, [*best, *told])}
    best_notes, told_notes = ([by_id[each] for each in ids if each in by_id] for ids in (best, told))
    return within_share(best_notes, newest, told_notes, share)


def _comments(db: Connection, event_ids: Sequence[int]) -> list[Message]:
    return [
        event.message for event in find_events(db, events.c.id.in_(event_ids)) if event.message.kind.is_text
    ]
