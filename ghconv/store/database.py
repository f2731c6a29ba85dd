"""Runs each store operation as one transaction, off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from ghconv.domain.errors import StoreError
from ghconv.store import schema

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S", bound="Section")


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
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._writer, self._transaction, "BEGIN IMMEDIATE", work)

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
