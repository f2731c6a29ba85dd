"""Erases the notes whose comment was deleted or forgotten, with whatever has repeated them."""

import json

from sqlalchemy import Connection, select

from ghconv.db.rows import IS_A_NOTE, IS_REPLY, Condition, update_row, update_rows
from ghconv.db.tables import effects, events, note_readings, notes, tasks, turns
from ghconv.domain.messages import Message
from ghconv.edits.erasing import erase_from_turns, sources_of
from ghconv.edits.removal import distinctive, masked, pieces_of, removed_pieces


def forget_notes(db: Connection, thread_id: int) -> None:
    """Erases the notes that came from the part of a session which has just been forgotten."""
    comments = select(events.c.id).where(events.c.thread_id == thread_id, events.c.forgotten)
    work = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.forgotten)
    _erase(db, notes.c.event_id.in_(comments) | notes.c.task_id.in_(work))


def revise_notes(db: Connection, key: str, current: Message | None) -> bool:
    """Erases a comment's notes if it was deleted, or no longer has their words. Returns whether any were."""
    from_it = notes.c.event_id.in_(select(events.c.id).where(events.c.key == key))
    if current is None:
        return _erase(db, from_it)
    typed = db.execute(select(notes.c.id, notes.c.text).where(from_it, ~notes.c.by_model))
    taken_back = [note.id for note in typed if removed_pieces(note.text, current.text)]
    return _erase(db, notes.c.id.in_(taken_back))


def _erase(db: Connection, which: Condition) -> bool:
    texts = db.scalars(select(notes.c.text + " " + notes.c.about).where(which, IS_A_NOTE)).all()
    if not texts:
        return False
    read = select(note_readings.c.task_id).join(notes).where(which, IS_A_NOTE)
    readers, pieces = set(db.scalars(read)), distinctive(pieces_of(" ".join(texts)))
    _mask_commands(db, tasks.c.id.in_(read), pieces)
    # A transcript has only a note's name. So of the many turns that were told it, few have any of its words.
    finished = select(turns.c.task_id, turns.c.transcript).where(turns.c.position.is_not(None))
    for task_id, transcript in db.execute(finished.where(turns.c.task_id.in_(read))):
        if not _has_any(transcript, pieces):
            readers.discard(task_id)
    update_rows(db, notes, which, text="", about="")
    erase_from_turns(db, readers, lambda session: sources_of(db, session).without(pieces))
    return True


def _has_any(transcript: str, pieces: set[str]) -> bool:
    parts = (part for message in json.loads(transcript) for part in message["parts"])
    written = (part for part in parts if part["part_kind"] != "tool-return")
    return any(not pieces.isdisjoint(pieces_of(str(p.get("content") or p.get("args")))) for p in written)


def _mask_commands(db: Connection, showing: Condition, pieces: set[str]) -> None:
    """Masks what `/remember`, `/dismiss` and `/notes` have replied, which no model had a hand in."""
    for task in db.execute(select(tasks.c.id, tasks.c.report).where(showing, tasks.c.report != "")).all():
        update_row(db, tasks, task.id, report=masked(task.report, pieces))
    commands = select(tasks.c.id).where(showing, tasks.c.attempts == 0)
    for reply in db.execute(select(effects).where(effects.c.task_id.in_(commands), IS_REPLY)).all():
        body = masked(reply.arguments["body"], pieces)
        update_row(db, effects, reply.id, arguments=reply.arguments | {"body": body})
