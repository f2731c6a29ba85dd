"""Stores each event once, under its unique key, and later records its verdict."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from ghconv.db.database import Database, Queries, plain_sql, reads, writes
from ghconv.db.rows import THREAD, Condition, find_events, find_tasks, has_row, in_pages, is_thread, upsert
from ghconv.db.tables import dropped_deliveries, events, tasks, threads
from ghconv.db.threads import register_threads
from ghconv.domain.clock import now
from ghconv.domain.events import Action, Delivery, Event, EventState, Source, Tries, Verdict
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import Role
from ghconv.domain.tasks import TaskState
from ghconv.engine.outcomes import Failed, RetryAt
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import move_event
from ghconv.text.redaction import redact

SEEN_BEFORE = "seen before"
KEEP_PAYLOAD = timedelta(days=7)
_KEEPS_PAYLOAD = (Action.ANSWER, Action.REFUSE, Action.WAIT)
_AT_ONCE = 50

_APPEND = f"""INSERT INTO events (
    key, thread_id, kind, github_id, node_id, url, author_login, author_id, author_is_bot, body, lane, hunk,
    transferred, revision, created_at, source, stored_at, due_at, moved_at,
    delivery_id, delivery_event, delivery_action, payload, state, version, failures, forgotten
) VALUES ({"?, " * 23}'stored', 0, 0, FALSE)"""
_KEYS = select(events.c.id, events.c.key, events.c.forgotten).where(events.c.thread_id == THREAD)
_DROP_PAYLOAD = update(events).where(events.c.id == bindparam("event"), events.c.payload.is_not(None))
_CHANGE_THREAD = update(threads).where(threads.c.id == THREAD)


class Arrival(NamedTuple):
    message: Message
    source: Source
    delivery: Delivery | None = None


class Events(Queries):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._append_all = partial(append_all, database)  # One object, so that appends can share a batch.

    async def append(self, message: Message, source: Source, delivery: Delivery | None = None) -> bool:
        """Stores a message as an event, and returns whether it was new. It is on disk when this returns."""
        return await self.database.write_with(self._append_all, Arrival(message, source, delivery))

    async def append_many(self, found: Sequence[Message], source: Source) -> int:
        """Appends a few at a time, so that other work goes on between them. Returns how many were new."""
        stored = 0
        for start in range(0, len(found), _AT_ONCE):
            arrivals = [Arrival(message, source) for message in found[start : start + _AT_ONCE]]
            stored += sum(await self.database.write(partial(self._append_all, arrivals=arrivals)))
        return stored

    @reads
    def with_keys(self, db: Connection, keys: Collection[str]) -> list[Event]:
        return find_events(db, events.c.key.in_(keys)) if keys else []

    async def keys(self, thread_id: int, *, only_forgotten: bool = False) -> set[str]:
        rows = await in_pages(self.database, _KEYS, {"thread": thread_id})
        return {key for _, key, is_forgotten in rows if is_forgotten or not only_forgotten}

    @writes
    def record_failure(
        self, db: Connection, event: Event, outcome: RetryAt | Failed, *, waits: bool
    ) -> Event:
        """Records that an event could not be decided. With `waits`, that is because a lookup failed."""
        if isinstance(outcome, Failed):
            return move_event(db, event, EventState.FAILED, outcome.detail, error=outcome.detail)
        state, verdict = event.state, event.verdict
        if waits:  # Its thread is then listed by `ghconv sessions`, and later requests may pass it.
            db.execute(_CHANGE_THREAD, {"thread": event.thread_id, "asked_at": now()})
            state, verdict = EventState.WAITING, Verdict(Action.WAIT, outcome.why)
        changes = {"due_at": outcome.at, "tries": outcome.tries or event.tries, "error": outcome.why}
        return move_event(db, event, state, outcome.why, verdict=verdict, **changes)

    @writes
    def put_off(self, db: Connection, event: Event, why: str, until: datetime) -> Event:
        """Has an event decided later, though nothing is wrong. Requests in its thread pass it."""
        return move_event(db, event, EventState.WAITING, why, due_at=until, verdict=Verdict(Action.WAIT, why))

    @reads
    def put_off_until(self, db: Connection) -> datetime | None:
        """Returns when the last event that was put off is due."""
        is_put_off = (
            events.c.due_at.is_not(None),
            events.c.state == EventState.WAITING,
            events.c.error.is_(None),
        )
        until: datetime | None = db.scalar(select(func.max(events.c.due_at)).where(*is_put_off))
        return until

    @writes
    def reconsider(self, db: Connection, event: Event, message: Message, why: str) -> Event:
        """Has an event decided anew, with the text that it has now."""
        db.execute(update(events).where(events.c.id == event.id).values(forgotten=False))
        for failed in find_tasks(db, tasks.c.event_id == event.id, tasks.c.state == TaskState.FAILED):
            stop_task(db, failed, why)  # Otherwise a retry would act on the old verdict.
        body = redact(message.body, self.database.secrets())
        return reopen_event(db, event, why, message=replace(event.message, body=body))


def record_verdict(
    db: Connection, event: Event, verdict: Verdict, role: Role | None, *, has_task: bool
) -> Event:
    """Gives an event its verdict. The task that it leads to must be added in the same transaction."""
    # What is refused or ignored never becomes part of a session, so its text is not kept.
    is_kept = verdict.action in (Action.ANSWER, Action.NOTE)
    message = event.message if is_kept or not event.message.kind.is_text else replace(event.message, body="")
    if verdict.action not in _KEEPS_PAYLOAD:
        db.execute(_DROP_PAYLOAD, {"event": event.id, "payload": None})
    asked = {"asked_at": now()} if verdict.action is Action.ANSWER else {}
    db.execute(_CHANGE_THREAD, {"thread": event.thread_id, "active_at": now(), "traced": True, **asked})
    if has_task:
        state = EventState.DECIDED
    elif is_kept:
        state = EventState.NOTED
    else:
        state = EventState.IGNORED
    detail = f"{verdict.action}: {verdict.reason}"
    return move_event(db, event, state, detail, verdict=verdict, role=role, message=message, error=None)


def heard_the_other_way(event: Event, within: timedelta) -> tuple[Condition, ...]:
    """Selects the events of the same kind that another transport has brought for about the same time."""
    at = event.message.created_at
    alike = (events.c.thread_id == event.thread_id, events.c.kind == event.message.kind)
    return (*alike, events.c.source != event.source, events.c.created_at.between(at - within, at + within))


def reopen_event(db: Connection, event: Event, why: str, **changes: Any) -> Event:
    return move_event(db, event, EventState.STORED, why, verdict=None, error=None, tries=Tries(), **changes)


def without_secrets(message: Message, secrets: Collection[str]) -> Message:
    thread, hunk = message.thread, message.hunk
    return replace(
        message,
        body=redact(message.body, secrets),
        thread=replace(thread, title=redact(thread.title, secrets), body=redact(thread.body, secrets)),
        hunk=replace(hunk, diff=redact(hunk.diff, secrets)) if hunk else None,
    )


def append_all(database: Database, db: Connection, arrivals: list[Arrival]) -> list[bool]:
    """Appends one row for each arrival, with three statements for all. Returns whether each was new."""
    secrets, stored_at = database.secrets(), _as_stored(now())
    keys = [arrival.message.key for arrival in arrivals]
    taken = plain_sql(db, f"SELECT key FROM events WHERE key IN ({', '.join('?' * len(keys))})", tuple(keys))
    seen, are_new = set(taken.scalars()), []
    for key in keys:
        are_new.append(key not in seen)
        seen.add(key)
    new = [(key, arrival) for key, arrival, is_new in zip(keys, arrivals, are_new, strict=True) if is_new]
    if new:
        known = register_threads(db, [arrival.message.thread for _, arrival in new], secrets)
        rows = []
        for key, (message, source, delivery) in new:
            thread = known[message.thread.repo.id, message.thread.number]
            columns = _columns(_with_news_of_the_title(db, message, secrets), secrets)
            delivered = (delivery.id, delivery.event, delivery.action) if delivery else (None, None, None)
            payload = _payload_to_keep(db, message, delivery, secrets, thread.has_lost_text)
            times = (stored_at, stored_at, stored_at)
            rows.append((key, thread.id, *columns, source, *times, *delivered, payload))
        plain_sql(db, _APPEND, rows)
    for (message, _, delivery), is_new in zip(arrivals, are_new, strict=True):
        if delivery and not is_new:
            _note_duplicate(db, message.key, delivery, _payload_to_keep(db, message, delivery, secrets, True))
    return are_new


def _with_news_of_the_title(db: Connection, news: Message, secrets: Collection[str]) -> Message:
    """Notes that an edit has changed a discussion's title, while the store still has the old one."""
    if not (news.revision and news.revision.kind is Kind.OPENED) or news.thread.kind.keeps_title_history:
        return news
    differs = (~threads.c.blank, threads.c.title != redact(news.thread.title, secrets))
    retitled = has_row(db, threads, is_thread(news.thread), *differs)
    return replace(news, revision=replace(news.revision, retitled=retitled))


def _columns(message: Message, secrets: Collection[str]) -> tuple[object, ...]:
    author, hunk, revision = message.author, message.hunk, message.revision
    return (
        message.kind.value,
        message.id,
        message.node_id,
        message.url,
        author.login,
        author.id,
        author.is_bot,
        redact(message.body, secrets),
        message.lane,
        json.dumps(vars(hunk) | {"diff": redact(hunk.diff, secrets)}) if hunk else None,
        message.transferred,
        json.dumps(vars(revision)) if revision else None,
        _as_stored(message.created_at),
    )


def _as_stored(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ", "microseconds")[:-6]


def _payload_to_keep(
    db: Connection, message: Message, delivery: Delivery | None, secrets: Collection[str], has_lost_text: bool
) -> bytes | None:
    """Returns a delivery's payload, unless it holds a secret or may hold text that was erased since."""
    if delivery is None or delivery.payload is None:
        return None
    if has_lost_text:
        erased = threads.c.blank | (threads.c.removed_at >= message.thread.updated_at)
        if db.scalar(select(threads.c.id).where(is_thread(message.thread), erased)):
            return None
    text = f"{message.body}\n{message.thread.text}\n{message.hunk.diff if message.hunk else ''}"
    return delivery.payload if redact(text, secrets) == text else None


def _note_duplicate(db: Connection, key: str, delivery: Delivery, payload: bytes | None) -> None:
    """Lists the delivery, and gives its payload to an event that lacks one, so that it can be replayed."""
    event_id, first = db.execute(select(events.c.id, events.c.delivery_id).where(events.c.key == key)).one()
    if first != delivery.id:
        save_dropped(db, [delivery._replace(dropped=SEEN_BEFORE)], event_id)
    is_wanted = events.c.action.is_(None) | events.c.action.in_(_KEEPS_PAYLOAD)
    lacks_one = (events.c.payload.is_(None), events.c.stored_at > now() - KEEP_PAYLOAD, ~events.c.forgotten)
    if payload:
        db.execute(
            update(events).where(events.c.id == event_id, is_wanted, *lacks_one).values(payload=payload)
        )


def save_dropped(db: Connection, dropped: list[Delivery], event_id: int | None = None) -> list[None]:
    """Lists deliveries that added no event. A redelivery has the same id, and replaces the first."""
    columns = ("event", "action", "repo", "received_at", "dropped")
    rows = [
        {name: getattr(each, name) for name in ("id", *columns)} | {"event_id": event_id} for each in dropped
    ]
    db.execute(upsert(db, dropped_deliveries, *columns, "event_id"), rows)
    return [None] * len(dropped)  # `Database.write_with` expects a result for each item.
