"""Takes removed text out of all that the turns which read it have left behind.

Those turns and the later ones leave their session whole, since a model can repeat a text in any part of its
work. The next turn is told the thread as it stands on GitHub.
"""

import json
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, delete, func, select, update

from ghconv.db.rows import IS_REPLY, find_tasks
from ghconv.db.tables import effects, events, findings, reviews, steps, tasks, threads, turns
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.events import Action
from ghconv.domain.messages import Kind
from ghconv.domain.operations import Reply
from ghconv.domain.tasks import TaskState
from ghconv.edits.removal import masked, pieces_of
from ghconv.engine.transitions import move_task

_WRITTEN_BY_THE_MODEL = ("title", "body", "message", "changes", "labels", "add_labels")


def erase_from_turns(db: Connection, readers: Collection[int], to_mask: Callable[[int], set[str]]) -> None:
    """`readers` are the tasks that were given the text. `to_mask` gives each session's pieces to mask."""
    first = select(tasks.c.thread_id, func.min(tasks.c.id)).where(tasks.c.id.in_(readers))
    for thread_id, first_id in db.execute(first.group_by(tasks.c.thread_id)).all():
        pieces = to_mask(thread_id)
        later = (tasks.c.id >= first_id) | tasks.c.id.in_(_drop_turns(db, thread_id, readers))
        _mask(db, (tasks.c.thread_id == thread_id) & later, pieces)


class Sources(NamedTuple):
    """Where else a session can have a word from, so that its use of the word is no repeat of removed text."""

    texts: list[str]
    """Its opening, its requests, and the code of its findings."""
    transcripts: list[str]

    def without(self, pieces: set[str]) -> set[str]:
        """Those of these pieces that it has from nowhere else."""
        parts = (
            part for text in self.transcripts for message in json.loads(text) for part in message["parts"]
        )
        results = (str(part.get("content")) for part in parts if part["part_kind"] == "tool-return")
        code = (result for result in results if result.startswith(("<gh-file", "<gh-diff")))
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
        db.execute(update(threads).where(*summarised).values(summary=None, summary_to=0))
    dropped = list(db.scalars(select(turns.c.task_id).where(here, gone)))
    db.execute(delete(turns).where(turns.c.task_id.in_(dropped)))
    replies = (effects.c.task_id.in_(dropped), IS_REPLY, effects.c.tool == Purpose.REPLY)
    db.execute(update(effects).where(*replies).values(retell=True))
    db.execute(update(reviews).where(reviews.c.task_id.in_(readers)).values(transcript=None))
    for task in find_tasks(db, tasks.c.thread_id == thread_id, tasks.c.state == TaskState.RUNNING, *running):
        move_task(db, task, TaskState.QUEUED, "begins again, since text that it had read was removed")
    return dropped


def _mask(db: Connection, affected: ColumnElement[bool], words: set[str]) -> None:
    ids = select(tasks.c.id).where(affected).correlate(None)
    with_the_model = ids.where(tasks.c.attempts > 0)
    # An error can quote a prompt. Its step has the summary, a colon, and the server's words.
    is_an_error = steps.c.detail.contains(": ") & ~steps.c.detail.contains(" is posted: ")
    _mask_column(db, steps.c.detail, steps.c.task_id.in_(with_the_model) & is_an_error, words)
    _mask_column(db, tasks.c.error, affected, words)

    found = findings.c.task_id.in_(ids)
    _mask_column(db, findings.c.body, found, words)
    for text in db.scalars(select(findings.c.suggestion).where(found, findings.c.suggestion != "")).all():
        if masked(text, words) != text:  # One click would commit the mask.
            db.execute(update(findings).where(found, findings.c.suggestion == text).values(suggestion=None))

    for row in db.execute(select(effects).where(effects.c.task_id.in_(with_the_model))).all():
        clean = {k: _masked(v, words) if k in _WRITTEN_BY_THE_MODEL else v for k, v in row.arguments.items()}
        if clean != row.arguments:
            changes: dict[str, Any] = {"arguments": clean}
            # A reply goes out masked. Any other write would no longer be what was asked for.
            if row.kind != Reply.KIND and not EffectState(row.state).settled:
                why = "it repeats text that was removed since"
                changes |= {
                    "state": EffectState.FAILED,
                    "outcome": why,
                    "due_at": None,
                    "version": row.version + 1,
                }
            db.execute(update(effects).where(effects.c.id == row.id).values(changes))


def _mask_column(db: Connection, column: Column[Any], where: ColumnElement[bool], words: set[str]) -> None:
    for text in db.scalars(select(column).where(where, column.is_not(None)).distinct()).all():
        if (clean := masked(text, words)) != text:
            db.execute(update(column.table).where(where, column == text).values({column: clean}))


def _masked(value: Any, words: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, words) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, words) for item in value]
    return masked(value, words) if isinstance(value, str) else value
