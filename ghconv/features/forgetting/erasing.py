"""Erases removed text from the sessions that had read it.

The turn that read it and the later ones leave their session whole, since a model can repeat a text in any
part of its work. The next turn is told the thread as it stands on GitHub. What the session has made stays,
and loses only what it has surely taken from that text.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from ghconv.db.rows import IS_REPLY, Condition, find_tasks, update_rows
from ghconv.db.tables import effects, reviews, tasks, threads, turns
from ghconv.domain.effects import Purpose
from ghconv.domain.tasks import TaskState
from ghconv.engine.notices import tell_thread
from ghconv.engine.transitions import move_task
from ghconv.features.forgetting.copies import Holder
from ghconv.features.forgetting.masking import mask_work
from ghconv.features.forgetting.removal import Removed, removed_from
from ghconv.features.forgetting.sources import Reading, code_read, from_elsewhere, protect_copied_code
from ghconv.text.marker import marker_in
from ghconv.workspace.store import discard_folders

_TAKEN_OUT = (
    "Text that I had read was removed or forgotten, so I have taken out what I had copied from it: whatever "
    "looked like a secret, or was quoted at length. All else stays."
)
_STILL_ON_GITHUB = (
    "What I have already posted or committed is unchanged on GitHub, also a comment that showed an approval. "
    "Delete any that repeats the text, and change a secret that was in it."
)


class Loss(NamedTuple):
    """Says what a text has lost since a task read it."""

    reading: Reading
    removed: Removed


def loss_of(copy: Holder, standing: str) -> Loss:
    """`standing` is what is left of the text."""
    assert copy.task_id and copy.read_at
    removed = removed_from(copy.text, standing)
    if copy.table is effects or marker_in(copy.text):
        # The agent's words are nobody's to take back. A person deletes a reply of ours to tidy up, or for a
        # secret in it. Any other post of ours is rewritten by code.
        removed = Removed(removed.secrets) if copy.table is effects else Removed()
    return Loss(Reading(copy.task_id, copy.read_at), removed)


def erase_from_sessions(db: Connection, readers: Collection[int], losses: Iterable[Loss]) -> None:
    """`readers` are the tasks whose turns must go. The stored copies of the text must be gone already."""
    in_order = sorted((loss for loss in losses if loss.removed), key=lambda loss: loss.reading.at)
    task_ids = {*readers, *(loss.reading.task_id for loss in in_order)}
    sessions = defaultdict[int, set[int]](set)
    for task in db.execute(select(tasks.c.id, tasks.c.thread_id).where(tasks.c.id.in_(task_ids))):
        sessions[task.thread_id].add(task.id)
    for thread_id, own in sessions.items():
        own_losses = [loss for loss in in_order if loss.reading.task_id in own]
        _erase_from_session(db, thread_id, own.intersection(readers), own_losses)


def _erase_from_session(db: Connection, thread_id: int, readers: set[int], losses: list[Loss]) -> None:
    code = code_read(db, thread_id)
    if readers:
        protect_copied_code(db, thread_id, code)
        _drop_turns(db, thread_id, readers)
    handled, changes = Removed(), list[str]()
    for reading, removed in losses:
        if first_read_here := removed - handled:
            taken = first_read_here - from_elsewhere(db, thread_id, first_read_here, reading, code)
            changes += mask_work(db, thread_id, taken, reading) if taken else []
            handled |= removed
    if readers or changes:
        discard_folders(db, thread_id)
    if changes:
        # A turn that is running holds the work tree as it was, and would store that again.
        _restart_turns(db, tasks.c.thread_id == thread_id)
        listed = "\n".join(f"- {change}" for change in dict.fromkeys(changes))
        notice = f"{_TAKEN_OUT}\n\n{listed}\n\n{_STILL_ON_GITHUB}"
        tell_thread(db, thread_id, notice, cause=losses[0].reading.at)


def _drop_turns(db: Connection, thread_id: int, readers: Collection[int]) -> None:
    here = turns.c.thread_id == thread_id
    position = db.scalar(select(func.min(turns.c.position)).where(here, turns.c.task_id.in_(readers)))
    gone, running = turns.c.task_id.in_(readers), [tasks.c.id.in_(readers)]
    if position is not None:  # It is in the history, so every turn since has had it.
        gone, running = (turns.c.position >= position) | turns.c.position.is_(None), []
        summarised = (threads.c.id == thread_id, threads.c.summary_to >= position)
        update_rows(db, threads, *summarised, summary=None, summary_to=0)
    dropped = list(db.scalars(select(turns.c.task_id).where(here, gone)))
    db.execute(delete(turns).where(turns.c.task_id.in_(dropped)))
    replies = (effects.c.task_id.in_(dropped), IS_REPLY, effects.c.tool == Purpose.REPLY)
    update_rows(db, effects, *replies, retell=True)
    update_rows(db, reviews, reviews.c.task_id.in_(readers), transcript=None)
    _restart_turns(db, tasks.c.thread_id == thread_id, *running)


def _restart_turns(db: Connection, *which: Condition) -> None:
    for task in find_tasks(db, tasks.c.state == TaskState.RUNNING, *which):
        move_task(db, task, TaskState.QUEUED, "begins again, since text that it had read was removed")
