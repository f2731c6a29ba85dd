"""Makes notes follow their comments, and erases what has quoted a note whose words were taken back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from sqlalchemy import Connection, Select, select

from ghconv.db.rows import IS_A_NOTE, IS_REPLY, Condition, update_row
from ghconv.db.tables import effects, events, findings, note_readings, notes, reviews, tasks, turns
from ghconv.domain.messages import Message
from ghconv.domain.tasks import TaskState
from ghconv.edits.erasing import erase_from_turns, sources_of, stored_parts
from ghconv.edits.removal import distinctive, masked, pieces_of, quoted_pieces, removed_pieces


def forget_notes(db: Connection, thread_id: int) -> None:
    """Erases the notes that came from the part of a session which has just been forgotten."""
    comments = select(events.c.id).where(events.c.thread_id == thread_id, events.c.forgotten)
    work = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.forgotten)
    from_there = notes.c.event_id.in_(comments) | notes.c.task_id.in_(work)
    for note in db.execute(select(notes).where(from_there, IS_A_NOTE)).all():
        text = f"{note.text} {note.about}"
        _erase_quotations(db, note.id, text, pieces_of(text))
        update_row(db, notes, note.id, text="", about="")


def revise_notes(db: Connection, key: str, current: Message | None, new_texts: Mapping[str, str]) -> bool:
    """Follows the deletion or the edit of a comment. Returns whether any of its notes has changed.

    `new_texts` maps the text of each note that stays to what it says now.
    """
    from_it = db.execute(select(notes).join(events).where(events.c.key == key, IS_A_NOTE)).all()
    # A note that the model has worded has none of the comment's words, so only a deletion concerns it.
    changed = [n for n in from_it if new_texts.get(n.text) != n.text and not (current and n.by_model)]
    for note in changed:
        if lost := removed_pieces(note.text, current.text if current else ""):
            _erase_quotations(db, note.id, note.text, lost)
        if current and (text := new_texts.get(note.text)):
            is_private_now = current.thread.repo.id == note.repo_id and current.thread.repo.private
            update_row(db, notes, note.id, text=text, private=note.private or is_private_now)
        else:
            update_row(db, notes, note.id, text="", about="")
    return bool(changed)


def _erase_quotations(db: Connection, note_id: int, text: str, lost: set[str]) -> None:
    """Nearly every session is told a note, so only those that have quoted it lose anything."""
    told = select(note_readings.c.task_id).where(note_readings.c.note_id == note_id)
    taken_by = partial(quoted_pieces, text, distinctive(lost))
    _mask_commands(db, tasks.c.id.in_(told), taken_by(text))
    by_session = defaultdict[int, dict[int, set[str]]](lambda: defaultdict(set))
    for thread_id, task_id, written in _written_in(db, told):
        if pieces := taken_by(written):
            by_session[thread_id][task_id] |= pieces
    # A turn that is running may be about to quote it, so it begins again.
    readers = set(
        db.scalars(select(tasks.c.id).where(tasks.c.id.in_(told), tasks.c.state == TaskState.RUNNING))
    )
    to_mask = defaultdict[int, set[str]](set)
    for thread_id, by_task in by_session.items():
        to_mask[thread_id] = sources_of(db, thread_id).without(set().union(*by_task.values()))
        readers |= {task_id for task_id, pieces in by_task.items() if pieces & to_mask[thread_id]}
    erase_from_turns(db, readers, to_mask.__getitem__)


def _written_in(db: Connection, task_ids: Select[tuple[int]]) -> Iterator[tuple[int, int, str]]:
    """Yields each text that these turns and reviews have left, with the ids of its thread and its task."""
    for table in (turns, reviews):
        stored = select(table.c.thread_id, table.c.task_id, table.c.transcript)
        for thread_id, task_id, transcript in db.execute(stored.where(table.c.task_id.in_(task_ids))):
            written = (
                part for part in stored_parts(transcript or "[]") if part["part_kind"] != "tool-return"
            )
            # A call's arguments are JSON, in which a line break would join two words.
            texts = (str(part.get("content") or part.get("args")).replace("\\n", " ") for part in written)
            yield thread_id, task_id, "\n".join(texts)
    for found in db.execute(select(findings).where(findings.c.task_id.in_(task_ids))):
        yield found.thread_id, found.task_id, f"{found.body}\n{found.suggestion or ''}"


def _mask_commands(db: Connection, showing: Condition, pieces: set[str]) -> None:
    """Masks what `/remember`, `/dismiss` and `/notes` have replied, which no model had a hand in."""
    for task in db.execute(select(tasks.c.id, tasks.c.report).where(showing, tasks.c.report != "")).all():
        update_row(db, tasks, task.id, report=masked(task.report, pieces))
    commands = select(tasks.c.id).where(showing, tasks.c.attempts == 0)
    for reply in db.execute(select(effects).where(effects.c.task_id.in_(commands), IS_REPLY)).all():
        body = masked(reply.arguments["body"], pieces)
        update_row(db, effects, reply.id, arguments=reply.arguments | {"body": body})
