"""Makes notes follow their comments, and erases what has quoted a note whose words were taken back."""

from collections.abc import Iterator, Mapping

from sqlalchemy import Connection, Select, select

from ghconv.agent.calls import stored_parts
from ghconv.db.rows import IS_A_NOTE, IS_REPLY, AnyRow, find_events, update_row
from ghconv.db.tables import (
    effects,
    events,
    findings,
    note_readings,
    notes,
    reviews,
    tasks,
    turns,
    work_trees,
)
from ghconv.domain.messages import Message
from ghconv.domain.tasks import TaskState
from ghconv.engine.posts import Reply, tell_thread
from ghconv.features.forgetting.erasure import Loss, erase_from_sessions
from ghconv.features.forgetting.removal import has_lost_text, removed_from
from ghconv.features.forgetting.sources import Reading, text_in, text_of_part
from ghconv.text.redaction import REDACTED

_SHORTEST_COPY = 4  # Words. The model can say a shorter note by chance.
_DELETED = "I have removed note {id}, since the comment that it came from was deleted."
_EDITED = (
    "I have removed note {id}, since its comment was edited. A note takes new words only from its author, "
    "while they are a member and the comment still holds a valid note. To keep one, use `/remember` again."
)


def forget_notes(db: Connection, thread_id: int) -> None:
    """Erases the notes that came from the part of a session which has just been forgotten."""
    comments = select(events.c.id).where(events.c.thread_id == thread_id, events.c.forgotten)
    work = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.forgotten)
    from_there = notes.c.event_id.in_(comments) | notes.c.task_id.in_(work)
    for note in db.execute(select(notes).where(from_there, IS_A_NOTE)).all():
        if not _pass_to_another_comment(db, note):
            update_row(db, notes, note.id, text="", about="")
            _erase_quotations(db, note, f"{note.text}\n{note.about}", "")


def revise_notes(db: Connection, key: str, current: Message | None, new_texts: Mapping[str, str]) -> bool:
    """Follows the deletion or the edit of a comment. Returns whether any of its notes has changed.

    `new_texts` maps the text of each note that stays to what it says now.
    """
    of_comment = select(notes, events.c.thread_id).join(events).where(events.c.key == key, IS_A_NOTE)
    # A note that the model has worded has none of the comment's words, so only a deletion concerns it.
    from_it = [note for note in db.execute(of_comment) if not (current and note.by_model)]
    changed = [note for note in from_it if new_texts.get(note.text) != note.text]
    for note in changed:
        if current and (text := new_texts.get(note.text)):
            is_private_now = current.thread.repo.id == note.repo_id and current.thread.repo.private
            update_row(db, notes, note.id, text=text, private=note.private or is_private_now)
        elif _pass_to_another_comment(db, note):
            continue
        else:
            update_row(db, notes, note.id, text="", about="")
            tell_thread(db, note.thread_id, (_EDITED if current else _DELETED).format(id=note.id), cause=key)
        standing = current.text if current else ""
        if has_lost_text(note.text, standing):
            _erase_quotations(db, note, note.text, standing)
    return bool(changed)


def _pass_to_another_comment(db: Connection, note: AnyRow) -> bool:
    """Makes a note come from another comment that has asked for it. Returns whether there is one.

    A note is kept once however many members ask for it, and stays while one of their comments does.
    """
    was_shown_it = select(note_readings.c.task_id).where(note_readings.c.note_id == note.id)
    commands = select(tasks.c.event_id).where(tasks.c.id.in_(was_shown_it), tasks.c.attempts == 0)
    for other in find_events(db, events.c.id.in_(commands), events.c.id != note.event_id):
        comment = other.message
        if not note.about and note.text in " ".join(comment.body.split()):
            origin = {"event_id": other.id, "author": comment.author.login, "source": comment.url}
            update_row(db, notes, note.id, **origin, task_id=None, by_model=False)
            return True
    return False


def _erase_quotations(db: Connection, note: AnyRow, old: str, standing: str) -> None:
    """Drops the turns that have quoted a note. The others stay, since nearly every turn is told it."""
    told = select(note_readings.c.task_id).where(note_readings.c.note_id == note.id)
    removed, whole = removed_from(old, standing), note.text.rstrip(".")
    is_telling = len(whole.split()) >= _SHORTEST_COPY
    quoting = {
        task_id
        for task_id, written in _written_in(db, told)
        if (is_telling and whole in written) or removed.found_in(written)
    }
    _mask_copies(db, told, whole if is_telling else note.text, in_any_reply=is_telling)
    readers = db.execute(select(tasks).where(tasks.c.id.in_(told))).all()
    # A work tree outlasts the turns that wrote it.
    to_mask = set(db.scalars(select(work_trees.c.thread_id).where(work_trees.c.patch != b"")))
    to_mask |= {task.thread_id for task in readers if task.id in quoting}
    losses = [
        Loss(Reading(task.id, task.stored_at), removed) for task in readers if task.thread_id in to_mask
    ]
    # A turn that is running may be about to quote it, so it begins again.
    running = {task.id for task in readers if task.state == TaskState.RUNNING}
    erase_from_sessions(db, quoting | running, losses)


def _written_in(db: Connection, task_ids: Select[tuple[int]]) -> Iterator[tuple[int, str]]:
    """Yields each text that these turns and reviews have left, with the id of its task."""
    for table in (turns, reviews):
        stored = select(table.c.task_id, table.c.transcript).where(table.c.task_id.in_(task_ids))
        for task_id, transcript in db.execute(stored):
            parts = (part for part in stored_parts(transcript) if part["part_kind"] != "tool-return")
            yield task_id, "\n".join(map(text_of_part, parts))
    for found in db.execute(select(findings).where(findings.c.task_id.in_(task_ids))):
        yield found.task_id, text_in([found.body, found.suggestion])
    by_the_model = (effects.c.task_id.in_(task_ids), tasks.c.id == effects.c.task_id, tasks.c.attempts > 0)
    for task_id, arguments in db.execute(select(effects.c.task_id, effects.c.arguments).where(*by_the_model)):
        yield task_id, text_in(arguments)


def _mask_copies(db: Connection, told: Select[tuple[int]], text: str, *, in_any_reply: bool) -> None:
    """Masks a note where it was shown whole, as `/remember`, `/dismiss`, `/notes` and the tool show it."""
    shown, mask = (text, REDACTED) if in_any_reply else (f"`{text}`", f"`{REDACTED}`")
    for task in db.execute(select(tasks).where(tasks.c.id.in_(told), tasks.c.report != "")).all():
        update_row(db, tasks, task.id, report=task.report.replace(shown, mask))
    was_sent = effects.c.due_at.is_(None) & effects.c.sent_at.is_not(None)
    for row in db.execute(select(effects).where(effects.c.task_id.in_(told), IS_REPLY | was_sent)).all():
        if row.kind == Reply.KIND and shown in row.arguments["body"]:
            body = row.arguments["body"].replace(shown, mask)
            update_row(db, effects, row.id, arguments=row.arguments | {"body": body})
        elif "text" in row.arguments and row.arguments["text"].rstrip(".") == text.rstrip("."):
            update_row(db, effects, row.id, arguments=row.arguments | {"text": REDACTED})
