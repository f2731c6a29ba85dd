"""Stores the single values that every process shares."""

from uuid import uuid4

from sqlalchemy import Connection, bindparam, delete, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import upsert
from ghconv.db.tables import facts
from ghconv.domain.clock import now, stamp

PAUSED = "paused"
LAST_SWEEP = "last sweep"
DISCUSSION_PACES = "discussion paces"
UNSCRUBBED = "unscrubbed"  # Text was erased, and may still be on the disk.
LAST_ERASURE = "last erasure"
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


def note_erasure(db: Connection) -> None:
    """Records that text has just been erased, so that the disk is cleared of it."""
    set_fact(db, LAST_ERASURE, stamp(now()))
    ask_for_scrub(db)


def ask_for_scrub(db: Connection) -> None:
    """Gives the request a new value each time, so that a scrub which is under way cannot tick it off."""
    set_fact(db, UNSCRUBBED, uuid4().hex)


class Facts(Queries):
    @reads
    def get(self, db: Connection, name: str) -> str | None:
        return get_fact(db, name)

    @writes
    def set(self, db: Connection, name: str, value: str | None) -> None:
        set_fact(db, name, value)

    @writes
    def clear_if(self, db: Connection, name: str, value: str | None) -> None:
        """Removes a value unless it has changed since it was read."""
        db.execute(delete(facts).where(facts.c.name == name, facts.c.value == value))

    @writes
    def first(self, db: Connection, name: str, value: str) -> str:
        """Sets a value unless it is set already, and returns the one that holds."""
        db.execute(upsert(db, facts), {"name": name, "value": value})
        return get_fact(db, name) or value
