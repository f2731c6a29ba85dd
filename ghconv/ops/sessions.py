"""Reads sessions for the terminal."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, ScalarSelect, Table, func, literal_column, select

from ghconv.db.database import Queries, reads
from ghconv.db.rows import MOST_ROWS, THREAD_COLUMNS, find_thread, to_thread
from ghconv.db.tables import events, repos, tasks, threads
from ghconv.domain.sessions import Entry, Exchange, Session
from ghconv.domain.tasks import Scope, TaskState
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.engine.queue import within
from ghconv.ops.entries import find_entries, find_exchanges


class Sessions(Queries):
    @reads
    def recent(self, db: Connection, limit: int, *, everything: bool) -> list[Session]:
        """Returns the threads where the bot was asked, or with `everything` all that it has heard in."""
        at = threads.c.active_at if everything else threads.c.asked_at
        latest = select(threads.c.id).where(at.is_not(None)).order_by(at.desc()).limit(min(limit, MOST_ROWS))
        return _sessions(db, threads.c.id.in_(latest.correlate(None)))

    @reads
    def find(self, db: Connection, ref: ThreadRef) -> Session | None:
        # A name can pass to a new repository. The one that bore it last is meant.
        named = (repos.c.lower_name == ref.repo.lower(), threads.c.number == ref.number)
        thread_id = db.scalar(
            select(threads.c.id).join(repos).where(*named).order_by(repos.c.named_at.desc())
        )
        return next(iter(_sessions(db, threads.c.id == thread_id)), None)

    @reads
    def thread(self, db: Connection, thread_id: int) -> Thread:
        return find_thread(db, thread_id)

    @reads
    def exchanges(self, db: Connection, thread_id: int) -> list[Exchange]:
        return find_exchanges(db, events.c.thread_id == thread_id, tasks.c.thread_id == thread_id)

    @reads
    def exchange(self, db: Connection, key: str) -> Exchange | None:
        return next(iter(find_exchanges(db, events.c.key == key, tasks.c.key == key)), None)

    @reads
    def entries(self, db: Connection, keys: Collection[str]) -> list[Entry]:
        return find_entries(db, events.c.key.in_(keys), tasks.c.key.in_(keys))

    @reads
    def unfinished(self, db: Connection, scope: Scope, since: datetime) -> list[Entry]:
        """Returns what is still in the queue, and what has failed since a moment."""

        def matching(table: Table) -> ColumnElement[bool]:
            open_ones = select(table.c.id).where(table.c.due_at.is_not(None), *within(table, scope))
            failed = select(table.c.id).where(
                has_failed(table), table.c.moved_at >= since, *within(table, scope)
            )
            return table.c.id.in_(open_ones.correlate(None).union(failed.correlate(None)))

        return find_entries(db, matching(events), matching(tasks))


def has_failed(table: Table) -> ColumnElement[bool]:
    return table.c.state == literal_column("'failed'")  # SQLite matches a partial index to a query's text.


def _count(table: Table, *where: ColumnElement[bool]) -> ScalarSelect[int]:
    return select(func.count()).where(table.c.thread_id == threads.c.id, *where).scalar_subquery()


def _sessions(db: Connection, which: ColumnElement[bool]) -> list[Session]:
    answered = _count(tasks, tasks.c.state == TaskState.DONE, tasks.c.kind != "refusal")
    pending = _count(events, events.c.due_at.is_not(None)) + _count(tasks, tasks.c.due_at.is_not(None))
    failed = _count(events, events.c.state == TaskState.FAILED) + _count(
        tasks, tasks.c.state == TaskState.FAILED
    )
    query = (
        select(threads.c.id, answered, pending, failed, *THREAD_COLUMNS)
        .join_from(threads, repos)
        .where(which)
    )
    found = (
        Session(row.id, to_thread(row), row[1], row[2], row[3], row.active_at) for row in db.execute(query)
    )
    return sorted(found, key=lambda session: session.active_at, reverse=True)
