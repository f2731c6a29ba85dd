"""Keeps the store in one SQLite file.

Statements run on the event loop, and only the wait for the disk in a thread. Each statement lets go of
Python's lock, and a thread would wait milliseconds to get it back from a busy loop.
"""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from ghconv.db import migrations
from ghconv.db.backups import copy_store
from ghconv.db.database import Database
from ghconv.domain.errors import StoreError
from ghconv.domain.operations import EffectKinds

T = TypeVar("T")

_BUSY_SECONDS = 5
_QUICKLY_REBUILT = 10_000_000  # Bytes.


class Sqlite(Database):
    def __init__(self, path: Path, effect_kinds: EffectKinds) -> None:
        super().__init__()
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
            poolclass=NullPool,
            hide_parameters=True,
            execution_options={"effect_kinds": effect_kinds},
        )
        event.listen(self._engine, "connect", _configure)
        self._disk = ThreadPoolExecutor(1, "store-disk")
        # Two first starts at once would both try to switch to WAL, which waits for nobody.
        with self._failures(), FileLock(path.with_suffix(".migration.lock"), mode=0o600):
            path.touch(mode=0o600)
            self._reader, self._writer = self._engine.connect(), self._engine.connect()
            try:
                self._migrate()
            except BaseException:
                self.close()
                raise

    async def read(self, work: Callable[[Connection], T]) -> T:
        with self.snapshot() as db:
            return work(db)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self._failures(), _driver(self._reader) as driver:
            driver.execute("BEGIN")
            yield self._reader

    async def transact(self, work: Callable[[Connection], T]) -> T:
        with self._failures():
            await self._lock()
            try:
                result = work(self._writer)
                committing = self._disk.submit(_driver(self._writer).commit)
                try:
                    await asyncio.wrap_future(committing)
                except asyncio.CancelledError:
                    # The connection is not ours again until the thread is done.
                    self._disk.submit(int).result()
                    raise
                return result
            finally:
                _driver(self._writer).rollback()

    async def scrub(self, *, may_block: bool) -> bool:
        """Rebuilds the file. SQLite overwrites what is deleted, but not what a moved row left behind."""

        def rebuild() -> bool:
            patience = 30 if may_block else 0.1
            with self._failures(), closing(sqlite3.connect(self.path, patience, isolation_level=None)) as db:
                for copy in self.path.parent.glob(f"{self.path.name}.*.bak*"):
                    copy.unlink(missing_ok=True)
                # A full-text index keeps the words of what was removed, until it is built anew.
                db.execute("INSERT INTO note_search (note_search) VALUES ('rebuild')")
                if is_whole := may_block or self.path.stat().st_size < _QUICKLY_REBUILT:
                    db.execute("VACUUM")
                _empty_the_log(db, patience)
                return is_whole

        return await asyncio.to_thread(rebuild)

    async def check(self) -> str:
        with self._failures():
            if (verdict := _driver(self._reader).execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise StoreError(
                    f"The store {self.path} is damaged ({verdict}). Go back to a backup with `ghconv "
                    f"restore`."
                )
            if (free := shutil.disk_usage(self.path).free) < 100_000_000:
                raise StoreError(f"Only {free // 1_000_000} MB are free beside {self.path}. Make room.")
        return str(self.path)

    def close(self) -> None:
        self._disk.shutdown()
        self._reader.close()
        self._writer.close()

    async def _lock(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                _driver(self._writer).execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.003)

    def _migrate(self) -> None:
        with self._writer.begin():
            if (revision := migrations.revision(self._writer)) != migrations.REVISIONS[-1]:
                if revision:
                    copy_store(self.path, self.path.with_name(f"{self.path.name}.{revision}.bak"))
                _driver(self._writer).execute("BEGIN IMMEDIATE")
                migrations.migrate(self._writer)
        _driver(self._writer).execute("PRAGMA busy_timeout = 0")  # `_lock` waits, and spares the loop.

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error, OSError) as error:
            raise StoreError(
                f"Cannot use the store {self.path}: {getattr(error, 'orig', error)}. "
                "Check its rights, the free space, and that no other program holds it."
            ) from None


def _driver(db: Connection) -> sqlite3.Connection:
    driver: sqlite3.Connection = db.connection.dbapi_connection  # type: ignore[assignment]
    return driver


def _empty_the_log(db: sqlite3.Connection, patience: float) -> None:
    """Tries for `patience` seconds. SQLite waits for a reader by itself, but not for another checkpoint."""
    deadline = time.monotonic() + patience
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError("a reader keeps its log from being emptied")
        time.sleep(0.005)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver's own BEGIN comes too late to lock for writing.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")
