"""Erases text: all of a session's, or what was removed on GitHub from the turns that had read it.

Those turns and the later ones leave their session whole, since a model can repeat a text in any part of its
work. The next turn is told the thread as it stands on GitHub.
"""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, delete, func, null, select

from ghconv.agent.history import clear_history, readings_of
from ghconv.db.database import Database, Queries, writes
from ghconv.db.facts import UNSCRUBBED, set_fact
from ghconv.db.rows import (
    IS_REPLY,
    Condition,
    find_events,
    find_tasks,
    find_thread,
    to_effect,
    update_row,
    update_rows,
)
from ghconv.db.tables import (
    effects,
    events,
    findings,
    notes,
    readings,
    reviews,
    steps,
    tasks,
    threads,
    turns,
    work_trees,
)
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.events import Action, Event, EventState
from ghconv.domain.messages import Kind
from ghconv.domain.operations import Progress, Reply
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.edits.removal import distinctive, masked, pieces_of
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import check_version, move_event, move_task
from ghconv.workspace.disk import Disk
from ghconv.workspace.store import erase_from_work_trees, remove_orphans

_WRITTEN_BY_THE_MODEL = (
    "title",
    "body",
    "message",
    "changes",
    "files",
    "diff",
    "check",
    "labels",
    "add_labels",
    "text",
    "arguments",
)


def erase_from_turns(db: Connection, readers: Collection[int], to_mask: Callable[[int], set[str]]) -> None:
    """`readers` are the tasks that were given the text. `to_mask` gives each session's pieces to mask."""
    first = select(tasks.c.thread_id, func.min(tasks.c.id)).where(tasks.c.id.in_(readers))
    for thread_id, first_id in db.execute(first.group_by(tasks.c.thread_id)).all():
        pieces = to_mask(thread_id)
        later = (tasks.c.id >= first_id) | tasks.c.id.in_(_drop_turns(db, thread_id, readers))
        _mask(db, (tasks.c.thread_id == thread_id) & later, pieces)
        erase_from_work_trees(db, thread_id, partial(_may_repeat, pieces=pieces))


def _may_repeat(patch: bytes, pieces: set[str]) -> bool:
    """What a patch adds is in its new lines and names. That of a binary file cannot be searched."""
    lines = patch.decode(errors="replace").split("\n")
    added = "\n".join(line for line in lines if line.startswith(("+", "diff --git ")))
    return bool(pieces) and ("GIT binary patch" in lines or masked(added, pieces) != added)


def stored_parts(transcript: str) -> Iterator[dict[str, Any]]:
    """Reads the parts of a transcript's messages as plain JSON, which needs no model library."""
    return (part for message in json.loads(transcript) for part in message["parts"])


class Sources(NamedTuple):
    """Where else a session can have a word from, so that its use of the word is no repeat of removed text."""

    texts: list[str]
    """Its opening, its requests, and the code of its findings."""
    transcripts: list[str]

    def without(self, pieces: set[str]) -> set[str]:
        """Returns those of these pieces that the session has from nowhere else."""
        parts = (part for transcript in self.transcripts for part in stored_parts(transcript))
        results = (str(part.get("content")) for part in parts if part["part_kind"] == "tool-return")
        code = (result for result in results if result.startswith(("<gh-file", "<gh-diff", "<gh-grep")))
        return pieces.difference(*map(pieces_of, (*self.texts, *code)))


def sources_of(db: Connection, thread_id: int, but_for: str = "") -> Sources:
    """`but_for` is the key of a text that does not count, since it is the one that lost words."""
    opening = db.execute(select(threads).where(threads.c.id == thread_id)).one()
    opening_key = f"{Kind.OPENED}:{opening.repo_id}/{opening.number}"
    texts = [] if but_for == opening_key else [opening.title, opening.opening]
    asked = (events.c.thread_id == thread_id, events.c.action == Action.ANSWER, events.c.key != but_for)
    texts += db.scalars(select(events.c.body).where(*asked))
    for anchor in db.scalars(select(findings.c.anchor).where(findings.c.thread_id == thread_id)):
        texts += [*anchor["before"], *anchor["code"], *anchor["after"]]
    return Sources(texts, list(db.scalars(select(turns.c.transcript).where(turns.c.thread_id == thread_id))))


def _drop_turns(db: Connection, thread_id: int, readers: Collection[int]) -> list[int]:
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
    for task in find_tasks(db, tasks.c.thread_id == thread_id, tasks.c.state == TaskState.RUNNING, *running):
        move_task(db, task, TaskState.QUEUED, "begins again, since text that it had read was removed")
    return dropped


def _mask(db: Connection, affected: Condition, words: set[str]) -> None:
    ids = select(tasks.c.id).where(affected).correlate(None)
    with_the_model = ids.where(tasks.c.attempts > 0)
    # An error can quote a prompt. Its step has the summary, a colon, and the server's words.
    is_an_error = steps.c.detail.contains(": ") & ~steps.c.detail.contains(" is posted: ")
    _mask_column(db, steps.c.detail, steps.c.task_id.in_(with_the_model) & is_an_error, words)
    _mask_column(db, tasks.c.error, affected, words)

    _mask_column(db, notes.c.about, notes.c.task_id.in_(ids), words)
    _mask_column(db, notes.c.text, notes.c.task_id.in_(ids) & notes.c.by_model, words)

    found = findings.c.task_id.in_(ids)
    _mask_column(db, findings.c.body, found, words)
    for text in db.scalars(select(findings.c.suggestion).where(found, findings.c.suggestion != "")).all():
        if masked(text, words) != text:  # One click would commit the mask.
            update_rows(db, findings, found, findings.c.suggestion == text, suggestion=None)
    for row in db.execute(select(findings).where(found, findings.c.proof.is_not(None))).all():
        if _masked(row.proof, words) != row.proof:  # Evidence that was altered is none.
            update_rows(db, findings, found, findings.c.id == row.id, proof=None)

    for row in db.execute(select(effects).where(effects.c.task_id.in_(with_the_model))).all():
        clean = {k: _masked(v, words) if k in _WRITTEN_BY_THE_MODEL else v for k, v in row.arguments.items()}
        if clean != row.arguments:
            changes: dict[str, Any] = {"arguments": clean, "result": row.result and masked(row.result, words)}
            if any(clean.get(name) != row.arguments.get(name) for name in ("files", "diff")):
                clean["patch"] = ""
                # Without it, a work tree could not tell what is committed from what is not.
                db.execute(delete(work_trees).where(work_trees.c.commit_key == row.key))
            # A reply goes out masked. Any other write would no longer be what was asked for.
            if row.kind != Reply.KIND and not EffectState(row.state).settled:
                why = to_effect(row).with_doubt("it repeats text that was removed since")
                changes.update(state=EffectState.FAILED, outcome=why, due_at=None, version=row.version + 1)
            update_row(db, effects, row.id, **changes)


def _mask_column(db: Connection, column: Column[Any], where: Condition, words: set[str]) -> None:
    for text in db.scalars(select(column).where(where, column.is_not(None)).distinct()).all():
        if (clean := masked(text, words)) != text:
            update_rows(db, column.table, where, column == text, **{column.name: clean})


def _masked(value: Any, words: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, words) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, words) for item in value]
    return masked(value, words) if isinstance(value, str) else value


class Forgetting(Queries):
    """Erases a session's text. The keys stay, so that nothing old is answered again."""

    def __init__(
        self, database: Database, disk: Disk, erasers: Sequence[Callable[[Connection, int], None]]
    ) -> None:
        """`erasers` are given a thread's id, and erase what other features keep of it."""
        super().__init__(database)
        self._disk, self._erasers = disk, erasers

    async def forget(self, thread_id: int, command: Task | None = None) -> None:
        """Erases all of a session, or all that came before a `/forget`, and clears the disk of it."""
        await self.erase(thread_id, command)
        await self.database.scrub(may_block=True)
        await self.remove_work_trees()

    async def remove_work_trees(self) -> None:
        """Removes this machine's files of the work trees that were erased."""
        await remove_orphans(self.database, self._disk)

    @writes
    def erase(self, db: Connection, thread_id: int, cause: Task | Event | None) -> None:
        """Erases a session, but spares what asked for this and whatever was written after that."""
        if cause:
            check_version(db, cause)
        spared = cause.event if isinstance(cause, Task) else cause
        thread = find_thread(db, thread_id)
        spared_tasks = _erase_events_and_tasks(db, thread_id, spared)
        in_thread = (effects.c.thread_id == thread_id) | (effects.c.thread == str(thread.ref))
        is_old = effects.c.task_id.is_(None) | effects.c.task_id.not_in(spared_tasks)
        # A progress comment holds nobody's text, and must still be removed.
        db.execute(delete(effects).where(in_thread, is_old, ~IS_REPLY, effects.c.kind != Progress.KIND))
        _erase_elsewhere(db, thread_id, thread)
        for eraser in self._erasers:
            eraser(db, thread_id)
        clear_history(db, thread_id)
        at = spared.message.created_at if spared else now()
        blank = {"title": "", "opening": "", "blank": True, "forgotten_at": at}
        update_row(db, threads, thread_id, **blank)
        set_fact(db, UNSCRUBBED, "yes")


def _erase_events_and_tasks(db: Connection, thread_id: int, spared: Event | None) -> list[int]:
    """Returns the ids of the tasks that it has spared."""
    old = [events.c.thread_id == thread_id]
    requested: Condition = tasks.c.event_id.is_(None)
    if spared:
        later = (events.c.id > spared.id) & (events.c.created_at >= spared.message.created_at)
        old += [events.c.id != spared.id, ~later]
        requested &= tasks.c.stored_at <= spared.stored_at
    old_events = select(events.c.id).where(*old)
    is_old = (tasks.c.thread_id == thread_id) & (tasks.c.event_id.in_(old_events) | requested)
    old_tasks = select(tasks.c.id).where(is_old)

    for event in find_events(db, *old, events.c.due_at.is_not(None) | (events.c.state == EventState.FAILED)):
        move_event(db, event, EventState.STOPPED, "forgotten")
    for task in find_tasks(db, is_old, tasks.c.due_at.is_not(None) | (tasks.c.state == TaskState.FAILED)):
        stop_task(db, task, "forgotten")
    # The rows of replies stay, since their markers tell the session's own comments on GitHub.
    for row in db.execute(select(effects).where(effects.c.task_id.in_(old_tasks), IS_REPLY)).all():
        update_row(db, effects, row.id, arguments=row.arguments | {"body": ""})
    # An error can quote a prompt.
    db.execute(delete(steps).where(steps.c.event_id.in_(old_events) | steps.c.task_id.in_(old_tasks)))
    update_rows(db, tasks, is_old, arguments=null(), report=None, error=None, forgotten=True)
    update_rows(db, events, *old, body="", hunk=null(), error=None, forgotten=True)
    update_rows(db, events, events.c.thread_id == thread_id, payload=None)
    return list(db.scalars(select(tasks.c.id).where(tasks.c.thread_id == thread_id, ~tasks.c.forgotten)))


def _erase_elsewhere(db: Connection, thread_id: int, thread: Thread) -> None:
    """Other sessions can have read the thread with their tools."""
    own = readings.c.task_id.in_(select(tasks.c.id).where(tasks.c.thread_id == thread_id))
    db.execute(delete(readings).where(own))
    rows = db.execute(select(readings.c.task_id, readings.c.text).where(readings_of(thread))).all()
    db.execute(delete(readings).where(readings_of(thread)))
    pieces = distinctive(pieces_of(" ".join(row.text for row in rows)))
    erase_from_turns(db, {row.task_id for row in rows}, lambda reader: sources_of(db, reader).without(pieces))
