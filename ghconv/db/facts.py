"""Stores the single values that every process shares."""

from sqlalchemy import Connection, bindparam, delete, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import upsert
from ghconv.db.tables import facts

PAUSED = "paused"
LAST_SWEEP = "last sweep"
DISCUSSION_PACES = "discussion paces"
UNSCRUBBED = "unscrubbed"  # Text was erased, and may still be on the disk.
REBUILD_DUE = "rebuild due"  # When a large store is next rebuilt, to lose the last traces of erased text.

_GET = select(facts.c.value).where(facts.c.name == bindparam("name"))


def get_fact(db: Connection, name: str) -> str | None:
    value: str | None = db.scalar(_GET, {"name": name})
    return value


def set_fact(db: Connection, name: str, value: str | None) -> None:
    if value is None:
        db.execute(delete(facts).where(facts.c.name == name))
    else:
        db.execute(upsert(db, facts, "value"), {"name": name, "value": value})


class Facts(Queries):
    @reads
    def get(self, db: Connection, name: str) -> str | None:
        return get_fact(db, name)

    @writes
    def set(self, db: Connection, name: str, value: str | None) -> None:
        set_fact(db, name, value)

    @writes
    def first(self, db: Connection, name: str, value: str) -> str:
        """Sets a value unless it is set already, and returns the one that holds."""
        db.execute(upsert(db, facts), {"name": name, "value": value})
        return get_fact(db, name) or value
