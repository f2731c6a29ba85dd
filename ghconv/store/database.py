"""Runs each store operation as one transaction, off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from itertools import groupby
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from ghconv.domain.errors import StoreError
from ghconv.store import schema

P = ParamSpec("P")
Item = TypeVar("Item")
T = TypeVar("T")
S = TypeVar("S", bound="Section")
_Queued: TypeAlias = tuple[Callable[[Connection, list[Any]], list[Any]], Any, "asyncio.Future[Any]"]

_LARGEST_BATCH = 200


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": 5}, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite takes one writer at a time. Queueing here is quicker than its own polling for the lock.
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(2, "store-reader")
        self._queued: list[_Queued] = []
        self._committing: asyncio.Task[None] | None = None

    def prepare(self) -> None:
        try:
            self.path.touch(mode=0o600)
            # Two first starts at once would both try to switch to WAL, which waits for nobody.
            with FileLock(self.path.with_suffix(".migration.lock")):
                if not self._transaction("BEGIN", schema.is_current):
                    self._transaction("BEGIN IMMEDIATE", schema.migrate)
        except OSError as error:
            raise self._failure(error) from None

    async def write(self, work: Callable[[Connection], T]) -> T:
        result: T = await self.write_with(_run_each, work)
        return result

    async def write_with(self, work: Callable[[Connection, list[Item]], list[T]], item: Item) -> T:
        """Returns once the item's result is on disk. All that queue up meanwhile share one commit."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queued.append((work, item, result))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_queued())
        return await result

    async def _commit_queued(self) -> None:
        while self._queued:
            batch, self._queued = self._queued[:_LARGEST_BATCH], self._queued[_LARGEST_BATCH:]
            outcomes = await asyncio.get_running_loop().run_in_executor(self._writer, self._commit, batch)
            for (_, _, result), outcome in zip(batch, outcomes, strict=True):
                if not result.done():
                    (result.set_exception if isinstance(outcome, Exception) else result.set_result)(outcome)

    def _commit(self, batch: list[_Queued]) -> list[Any]:
        """If one item raises, the others must not share its fate, so each is then committed alone."""

        def run_all(db: Connection) -> list[Any]:
            runs = groupby(batch, key=lambda queued: queued[0])
            return [outcome for work, run in runs for outcome in work(db, [item for _, item, _ in run])]

        try:
            return self._transaction("BEGIN IMMEDIATE", run_all)
        except Exception as error:
            if len(batch) == 1 or isinstance(error, StoreError):
                return [error] * len(batch)
            return [outcome for queued in batch for outcome in self._commit([queued])]

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._readers, self._transaction, "BEGIN", work
        )

    async def scrub(self) -> None:
        """Leave no deleted text in the file's free pages or in the write-ahead log."""
        await asyncio.get_running_loop().run_in_executor(self._writer, self._scrub)

    def _scrub(self) -> None:
        try:
            with self._engine.connect() as db:
                db.exec_driver_sql("VACUUM")
                if db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise self._failure("a reader keeps its log from being emptied")
        except DBAPIError as error:
            raise self._failure(error.orig) from None

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()

    def _transaction(self, begin: str, work: Callable[[Connection], T]) -> T:
        try:
            with self._engine.begin() as db:
                db.exec_driver_sql(begin)
                return work(db)
        except DBAPIError as error:
            raise self._failure(error.orig) from None

    def _failure(self, cause: object) -> StoreError:
        return StoreError(
            f"Cannot use the store {self.path}: {cause}. "
            "Check its rights, the free space, and that no other program holds it."
        )


def _run_each(db: Connection, works: list[Callable[[Connection], Any]]) -> list[Any]:
    return [work(db) for work in works]


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver's own BEGIN comes too late to lock for writing.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


class Section:
    """Operations on one part of the store. Written with a connection, they are awaited without one."""

    def __init__(self, database: Database) -> None:
        self.database = database


def writes(
    method: Callable[Concatenate[S, Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def run(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.database.write(lambda db: method(self, db, *args, **kwargs))

    return run


def reads(
    method: Callable[Concatenate[S, Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def run(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.database.read(lambda db: method(self, db, *args, **kwargs))

    return run
