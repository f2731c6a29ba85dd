"""Reads sessions for the terminal, with each event joined to its task.

An entry is an event with the state of its task. An exchange is an entry with all its steps and effects.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypeAlias

from sqlalchemy import Connection, ScalarSelect, Table, exists, func, literal_column, select

from ghconv.agent.spend import FIGURES, before_retry
from ghconv.db import rows
from ghconv.db.database import Queries, reads
from ghconv.db.rows import IS_REPLY, MOST_ROWS, Condition, find_effects, find_events, find_tasks
from ghconv.db.tables import effects, events, jobs, repos, rounds, spend, steps, tasks, threads, turns
from ghconv.domain.effects import EffectState
from ghconv.domain.events import Action, Event, EventState
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import CONTINUATION, Scope, Task, TaskState
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.engine.queue import within
from ghconv.features.jobs import COMMENT_KIND, KIND, ROUND_KIND
from ghconv.features.jobs.keys import job_key
from ghconv.features.jobs.tally import state_in_each_thread
from ghconv.ops.reports import Entry, Exchange, Session, Step

SENDING = EffectState.SENDING
IS_SENDING = exists().where(effects.c.key == tasks.c.reply_key, effects.c.state == SENDING)
_Pair: TypeAlias = tuple[Event | None, list[Task]]
_FIELDS_OF_A_MESSAGE = ("key", "thread", "kind", "author", "created_at", "lane", "hunk", "body", "url")


class Sessions(Queries):
    @reads
    def recent(self, db: Connection, limit: int, *, everything: bool) -> list[Session]:
        """Returns the threads where the bot was asked, or with `everything` all that it has heard in."""
        at = threads.c.active_at if everything else threads.c.asked_at
        latest = select(threads.c.id).where(at.is_not(None)).order_by(at.desc()).limit(min(limit, MOST_ROWS))
        return _sessions(db, threads.c.id.in_(latest.correlate(None)))

    @reads
    def find(self, db: Connection, ref: ThreadRef) -> Session | None:
        return next(iter(_sessions(db, threads.c.id == thread_id_of(db, ref))), None)

    @reads
    def thread(self, db: Connection, thread_id: int) -> Thread:
        return rows.find_thread(db, thread_id)

    @reads
    def exchanges(self, db: Connection, thread_id: int) -> list[Exchange]:
        """Returns a thread's exchanges. In an issue, they include its job's rounds in the pull request."""
        of_its_jobs = select(rounds.c.task_id).join_from(rounds, jobs).where(jobs.c.thread_id == thread_id)
        of_tasks = (tasks.c.thread_id == thread_id) | tasks.c.id.in_(db.scalars(of_its_jobs).all())
        return find_exchanges(db, events.c.thread_id == thread_id, of_tasks)

    @reads
    def exchange(self, db: Connection, key: str) -> Exchange | None:
        return next(iter(find_exchanges(db, events.c.key == key, tasks.c.key == key)), None)

    @reads
    def entries(self, db: Connection, keys: Collection[str]) -> list[Entry]:
        return find_entries(db, events.c.key.in_(keys), tasks.c.key.in_(keys))

    @reads
    def unfinished(self, db: Connection, scope: Scope, since: datetime) -> list[Entry]:
        """Returns what is still in the queue, and what has failed since a moment."""

        def matching(table: Table) -> Condition:
            open_ones = select(table.c.id).where(rows.is_pending(table), *within(table, scope))
            is_recent = table.c.moved_at >= since
            failed = select(table.c.id).where(has_failed(table), is_recent, *within(table, scope))
            return table.c.id.in_(open_ones.correlate(None).union(failed.correlate(None)))

        return find_entries(db, matching(events), matching(tasks))


def thread_id_of(db: Connection, ref: ThreadRef) -> int | None:
    # A name can pass to a new repository. The one that bore it last is meant.
    named = (repos.c.lower_name == ref.repo.lower(), threads.c.number == ref.number)
    latest_first = select(threads.c.id).join(repos).where(*named).order_by(repos.c.named_at.desc())
    thread_id: int | None = db.scalar(latest_first)
    return thread_id


def has_failed(table: Table) -> Condition:
    return table.c.state == literal_column("'failed'")  # SQLite matches a partial index to a query's text.


def _count(table: Table, *where: Condition) -> ScalarSelect[int]:
    return select(func.count()).where(table.c.thread_id == threads.c.id, *where).scalar_subquery()


def _sessions(db: Connection, which: Condition) -> list[Session]:
    answered = _count(
        tasks, tasks.c.state == TaskState.DONE, tasks.c.kind.not_in(["refusal", KIND, ROUND_KIND])
    )
    pending = _count(events, rows.is_pending(events)) + _count(tasks, rows.is_pending(tasks))
    failed_events = _count(events, events.c.state == TaskState.FAILED)
    failed = failed_events + _count(tasks, tasks.c.state == TaskState.FAILED)
    job = state_in_each_thread().label("job")
    columns = (threads.c.id, answered, pending, failed, job, *rows.THREAD_COLUMNS)
    query = select(*columns).join_from(threads, repos)
    found = (
        Session(row.id, rows.to_thread(row), row[1], row[2], row[3], row.active_at, row.job)
        for row in db.execute(query.where(which))
    )
    return sorted(found, key=lambda session: session.active_at, reverse=True)


def find_entries(db: Connection, of_events: Condition, of_tasks: Condition) -> list[Entry]:
    """Returns the entries of the events and of the tasks that match, in the order written."""
    return [_entry(db, *pair) for pair in _pairs(db, of_events, of_tasks)]


def find_exchanges(db: Connection, of_events: Condition, of_tasks: Condition) -> list[Exchange]:
    return [_exchange(db, *pair) for pair in _pairs(db, of_events, of_tasks)]


def _pairs(db: Connection, of_events: Condition, of_tasks: Condition) -> list[_Pair]:
    """Returns each event with the tasks that its verdicts led to, and each requested task with no event.

    An event has several if it set rules off, or was refused and then replayed and answered. The most
    relevant one comes last.
    """
    by_verdict = tasks.c.source.is_(None)
    ids = select(events.c.id).where(of_events).union(select(tasks.c.event_id).where(of_tasks, by_verdict))
    own: dict[int, list[Task]] = {}
    for task in sorted(find_tasks(db, tasks.c.event_id.in_(ids), by_verdict), key=_relevance):
        own.setdefault(task.event.id if task.event else 0, []).append(task)
    pairs: list[_Pair] = [(event, own.get(event.id, [])) for event in find_events(db, events.c.id.in_(ids))]
    pairs += ((None, [task]) for task in find_tasks(db, of_tasks, ~by_verdict))
    return sorted(pairs, key=_written_at)


def _written_at(pair: _Pair) -> datetime:
    event, its_tasks = pair
    return event.message.created_at if event else its_tasks[0].stored_at.replace(microsecond=0)


def _relevance(task: Task) -> tuple[bool, ...]:
    """Ranks an event's tasks: first by fitting its present verdict, then open, failed and a person's."""
    assert task.event
    is_refused = task.event.verdict is not None and task.event.verdict.action is Action.REFUSE
    is_current = bool(task.principal.rule) or task.is_request != is_refused
    return is_current, task.due_at is not None, task.state is TaskState.FAILED, not task.principal.rule


def _progress(db: Connection, event: Event | None, its_tasks: list[Task]) -> dict[str, Any]:
    """Returns an entry's state, error and due time: the event's until it is decided, and then its task's."""
    if event and event.state is not EventState.DECIDED:
        return {"state": event.state, "error": event.error, "due_at": event.due_at}
    if not its_tasks:  # Its refusal was never posted, and has passed to a later comment.
        return {"state": TaskState.STOPPED, "error": None, "due_at": None}
    task = its_tasks[-1]
    is_sending = task.state is TaskState.READY and rows.has_row(db, tasks, tasks.c.id == task.id, IS_SENDING)
    return {"state": SENDING if is_sending else task.state, "error": task.error, "due_at": task.due_at}


def _entry(db: Connection, event: Event | None, its_tasks: list[Task]) -> Entry:
    progress = _progress(db, event, its_tasks)
    if event is None:
        task, asker = its_tasks[0], its_tasks[0].principal.account
        return Entry(
            key=task.key,
            thread=task.thread,
            kind="request",
            author=asker,
            created_at=task.stored_at,
            role=None,
            source=task.source or "terminal",
            verdict=task.as_requested,
            **progress,
        )
    said = {name: getattr(event.message, name) for name in _FIELDS_OF_A_MESSAGE}
    heard: dict[str, Any] = {"role": event.role, "source": event.source, "verdict": event.verdict}
    return Entry(github_id=event.message.id, **said, **heard, **progress)


def _exchange(db: Connection, event: Event | None, its_tasks: list[Task]) -> Exchange:
    entry, ids = _entry(db, event, its_tasks), [task.id for task in its_tasks]
    replies = find_effects(db, effects.c.task_id.in_(ids), IS_REPLY)
    own_steps = steps.c.task_id.in_(ids) | (steps.c.event_id == (event.id if event else 0))
    in_order = select(steps.c.at, steps.c.state, steps.c.detail).where(own_steps).order_by(steps.c.id)
    taken = [Step(*row) for row in db.execute(in_order)]
    for reply in replies:  # An effect keeps no steps, only when it was last sent.
        if reply.sent_at and taken:
            place = sum(step.at <= reply.sent_at for step in taken)
            taken.insert(place, Step(reply.sent_at, SENDING, f"the {reply.tool}"))
    first = Step((event or its_tasks[0]).stored_at, EventState.STORED, f"heard by {entry.source}")
    keys = {entry.key, *(task.key for task in its_tasks)}
    spent = select(*FIGURES).where(spend.c.turn.in_([*keys, *map(before_retry, keys)]))
    return Exchange(
        entry=entry,
        steps=(first, *taken),
        replies=tuple(replies),
        writes=tuple(find_effects(db, effects.c.task_id.in_(ids), ~IS_REPLY)),
        transcript=db.scalar(select(turns.c.transcript).where(turns.c.task_id.in_(ids))),
        by_rules=bool(its_tasks) and all(task.principal.rule for task in its_tasks),
        usage=Usage(entry.key, *db.execute(spent).one()),
        job_task=_job_task(db, event, its_tasks) if event and its_tasks else None,
        continues=None if event else _continued_key(its_tasks[0]),
    )


def _continued_key(task: Task) -> str | None:
    return task.event.key if task.event and task.work.kind == CONTINUATION else None


def _job_task(db: Connection, event: Event, its_tasks: list[Task]) -> Task | None:
    is_started = tasks.c.key.in_([job_key(task.key) for task in its_tasks])
    is_handed_over = (tasks.c.event_id == event.id) & (tasks.c.kind == COMMENT_KIND)
    return next(iter(find_tasks(db, is_started | is_handed_over)), None)
