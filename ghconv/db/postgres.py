"""Keeps the store in PostgreSQL, for several machines. As in SQLite, one transaction writes at a time."""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, create_engine, delete, event, func, inspect, select
from sqlalchemy.exc import DBAPIError

from ghconv.db import migrations
from ghconv.db.database import Database
from ghconv.db.tables import facts, metadata
from ghconv.domain.errors import StoreError, UsageError
from ghconv.domain.operations import EffectKinds

T = TypeVar("T")

_WRITE_LOCK = "SELECT pg_advisory_xact_lock(113702488960630)"  # "ghconv" as a number.
# A frozen worker is cut off, so that it cannot keep the lock. The webhook must answer within 10 s.
_LIMITS = "SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '8s'"
_DEFAULTS = {
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 15_000,
    "target_session_attrs": "read-write",  # Of several hosts, the primary.
}
_NO_RIGHT = "42501"


class Postgres(Database):
    def __init__(self, url: str, effect_kinds: EffectKinds) -> None:
        super().__init__()
        given = _parameters(url)
        self._name = f"PostgreSQL at {given.get('host', 'its socket')}/{given.get('dbname', '')}"
        self._engine = create_engine(
            "postgresql+psycopg://",
            connect_args=_DEFAULTS | given | {"client_encoding": "utf8"},
            pool_pre_ping=True,
            hide_parameters=True,
            execution_options={"effect_kinds": effect_kinds},
        )
        event.listen(self._engine, "before_cursor_execute", _without_nul, retval=True)
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(4, "store-reader")
        try:
            self._read(self._require_fit)
            if self._read(migrations.revision) != migrations.REVISIONS[-1]:
                self.alone(migrations.migrate)
        except BaseException:
            self.close()
            raise

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, work)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._writer, self.alone, work, f"{_LIMITS}; ")

    def alone(self, work: Callable[[Connection], T], limits: str = "") -> T:
        """Runs the work in one transaction, while it holds the lock that every writer takes."""
        with self._failures(), self._engine.begin() as db:
            db.exec_driver_sql(limits + _WRITE_LOCK, execution_options={"no_parameters": True})
            return work(db)

    async def scrub(self, *, may_block: bool) -> bool:
        def vacuum() -> None:
            with self._failures(), self._engine.connect() as db:
                db.execution_options(isolation_level="AUTOCOMMIT")
                db.exec_driver_sql(f"VACUUM {', '.join(metadata.tables)}")

        await asyncio.to_thread(vacuum)
        return True

    async def check(self) -> str:
        return self._name

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()

    def _read(self, work: Callable[[Connection], T]) -> T:
        with self._failures(), self._engine.connect() as db:
            return work(db.execution_options(isolation_level="REPEATABLE READ"))

    def _require_fit(self, db: Connection) -> None:
        remedy = "Make one for ghconv: CREATE DATABASE ghconv ENCODING 'UTF8' TEMPLATE template0"
        if (encoding := db.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise UsageError(f"{self._name} is a {encoding} database, and comments need UTF8. {remedy}")
        found, always = set(inspect(db).get_table_names()), {"alembic_version", facts.name}
        if not always <= found and (taken := found & {*always, *metadata.tables, *migrations.FORMER_TABLES}):
            raise UsageError(f"{self._name} holds another program's table {min(taken)}. {remedy}")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            remedy = "Check its URL, and that the server runs"
            if getattr(error.orig, "sqlstate", None) == _NO_RIGHT:
                remedy = "Make its user the owner of the database and of its tables"
            raise StoreError(f"Cannot use {self._name}: {cause}. {remedy}.") from None


def _parameters(url: str) -> dict[str, Any]:
    """Reads a URL as libpq does. Its own complaints are not shown, since they quote the password."""
    import psycopg

    # After a bare @ or / in the password, the rest of it would pass for the host.
    if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
        with suppress(psycopg.ProgrammingError, UnicodeError):
            return psycopg.conninfo.conninfo_to_dict(url)
    raise UsageError(
        "The database's URL must look like postgresql://user:password@host/name, with only libpq's "
        "parameters after a ?. In the password, write @ as %40, / as %2F and % as %25."
    )


def _without_nul(_db: object, _cursor: object, sql: str, parameters: Any, *_: object) -> tuple[str, Any]:
    """Replaces the NUL character, which a comment can hold and PostgreSQL's text cannot."""
    return sql, storable(parameters)


def storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(storable, value))
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


async def copy_all(source: Database, target: Postgres) -> dict[str, int]:
    """Copies a SQLite store, and commits only if every table reads back the same. Returns their sizes."""
    return await source.read(lambda old: target.alone(partial(_copy, old)))


def _copy(old: Connection, new: Connection) -> dict[str, int]:
    if any(new.scalar(select(func.count()).select_from(t)) for t in metadata.sorted_tables if t is not facts):
        raise UsageError("That database already holds a store, and is left as it is. Name an empty one.")
    new.execute(delete(facts))
    sizes = {}
    for table in metadata.sorted_tables:
        for rows in old.execute(select(table)).mappings().partitions(1000):
            new.execute(table.insert(), [dict(row) for row in rows])
        if (counter := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, counter.name)
            new.execute(select(func.setval(sequence, func.max(counter))))
        if (found := _fingerprint(new, table)) != _fingerprint(old, table):
            raise StoreError(f"The copy of {table.name} differs from the original, so nothing was kept.")
        sizes[table.name] = found[0]
    return sizes


def _fingerprint(db: Connection, table: Table) -> tuple[int, int]:
    """Counts and hashes the rows in any order, since the two stores sort text differently."""
    count = total = 0
    for row in db.execute(select(table).execution_options(yield_per=1000)):
        count += 1
        total += int.from_bytes(hashlib.sha256(repr(storable(tuple(row))).encode()).digest())
    return count, total
