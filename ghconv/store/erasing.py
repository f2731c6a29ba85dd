"""Takes removed text out of all that the turns which read it have left behind.

Those turns and the later ones leave their session whole, since a model can repeat a text in any part of its
work. The next turn is told the thread as it stands on GitHub.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, delete, func, select, update

from ghconv.domain.effects import Progress
from ghconv.domain.messages import Action, Kind, State
from ghconv.domain.posts import Purpose
from ghconv.rules.removal import masked, telling, words_of
from ghconv.store.arrows import move
from ghconv.store.rows import find_messages
from ghconv.store.tables import effects, findings, messages, posts, reviews, steps, threads, turns

_WRITTEN_BY_THE_MODEL = ("title", "body", "message", "changes", "labels", "add_labels")


def erase_from_turns(db: Connection, readers: Collection[int], removed: set[str]) -> None:
    """`readers` are the messages whose turns were given the text, and `removed` the words that it lost."""
    first = select(messages.c.thread_id, func.min(messages.c.id)).where(messages.c.id.in_(readers))
    for thread_id, first_id in db.execute(first.group_by(messages.c.thread_id)).all():
        dropped = _drop_turns(db, thread_id, readers)
        later = (messages.c.id >= first_id) | messages.c.id.in_(dropped)
        affected = (messages.c.thread_id == thread_id) & (messages.c.action == Action.ANSWER) & later
        _mask(db, affected, telling(removed) - _still_said(db, thread_id))


def _drop_turns(db: Connection, thread_id: int, readers: Collection[int]) -> list[int]:
    here = turns.c.thread_id == thread_id
    position = db.scalar(select(func.min(turns.c.position)).where(here, turns.c.message_id.in_(readers)))
    gone, running = turns.c.message_id.in_(readers), [messages.c.id.in_(readers)]
    if position is not None:  # It is in the history, so every turn since has had it.
        gone, running = (turns.c.position >= position) | turns.c.position.is_(None), []
        summarised = (threads.c.id == thread_id, threads.c.summary_to >= position)
        db.execute(update(threads).where(*summarised).values(summary=None, summary_to=0))
    dropped = list(db.scalars(select(turns.c.message_id).where(here, gone)))
    db.execute(delete(turns).where(turns.c.message_id.in_(dropped)))
    replies = (posts.c.message_id.in_(dropped), posts.c.purpose == Purpose.REPLY)
    db.execute(update(posts).where(*replies).values(retell=True))
    db.execute(update(reviews).where(reviews.c.message_id.in_(readers)).values(transcript=None))
    for stored in find_messages(
        db, messages.c.thread_id == thread_id, messages.c.state == State.RUNNING, *running
    ):
        move(db, stored, State.DECIDED, "begins again, since text that it had read was removed")
    return dropped


def _still_said(db: Connection, thread_id: int) -> set[str]:
    """The words of the thread's opening and of its requests, which a reply has every reason to use."""
    opening = db.execute(select(threads.c.title, threads.c.opening).where(threads.c.id == thread_id)).one()
    requests = select(messages.c.body).where(
        messages.c.thread_id == thread_id, messages.c.action == Action.ANSWER, messages.c.kind != Kind.REQUEST
    )
    return words_of(" ".join([*opening, *db.scalars(requests)]))


def _mask(db: Connection, affected: ColumnElement[bool], words: set[str]) -> None:
    ids = select(messages.c.id).where(affected).correlate(None)
    # An error can quote a prompt.
    failed = steps.c.message_id.in_(ids.where((messages.c.failures > 0) | messages.c.error.is_not(None)))
    _mask_column(db, steps.c.detail, failed, words)
    _mask_column(db, messages.c.error, affected, words)
    _mask_column(db, messages.c.body, affected & (messages.c.kind == Kind.REQUEST), words)
    by_the_model = posts.c.message_id.in_(ids.where(messages.c.attempts > 0))
    _mask_column(db, posts.c.body, by_the_model, words)
    # A finding is about the code, and would be spoilt by the loss of a plain word of the description.
    _mask_column(db, findings.c.body, findings.c.message_id.in_(ids), {w for w in words if not w.isalpha()})
    for row in db.execute(select(effects).where(effects.c.message_id.in_(ids))).all():
        clean = {k: _masked(v, words) if k in _WRITTEN_BY_THE_MODEL else v for k, v in row.arguments.items()}
        if clean != row.arguments:
            void = {
                "state": Progress.FAILED,
                "outcome": "it repeats text that was removed since",
                "due_at": None,
            }
            changes = {} if Progress(row.state).settled else void
            change = update(effects).where(effects.c.id == row.id)
            db.execute(change.values(arguments=clean, version=row.version + 1, **changes))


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
