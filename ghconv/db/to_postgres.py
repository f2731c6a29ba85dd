"""Moves a whole SQLite store into PostgreSQL."""

import hashlib
from functools import partial

from sqlalchemy import Connection, Table, delete, func, select

from ghconv.db.database import Database
from ghconv.db.postgres import Postgres, storable
from ghconv.db.tables import facts, metadata
from ghconv.domain.errors import StoreError, UsageError


async def copy_all(source: Database, target: Postgres) -> dict[str, int]:
    """In one transaction, which is committed only if every table reads back the same. Returns their sizes."""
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
    """The same in any order of the rows, since the two sort text differently."""
    count = total = 0
    for row in db.execute(select(table).execution_options(yield_per=1000)):
        count += 1
        total += int.from_bytes(hashlib.sha256(repr(storable(tuple(row))).encode()).digest())
    return count, total
