"""Stores what ghconv could not do, where no failed event, task or effect tells of it. `status` shows it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import upsert
from ghconv.db.tables import problems
from ghconv.domain.clock import now


@dataclass(frozen=True)
class Problem:
    """Holds something that ghconv could not do, other than a request."""

    subject: str
    detail: str
    """The cause, and then the remedy."""
    at: datetime


def set_problem(db: Connection, key: str, subject: str, detail: str, lasts: timedelta | None = None) -> None:
    """Records a problem in place of any with this key. Without `lasts`, it stays until it is cleared."""
    db.execute(delete(problems).where(problems.c.until <= now()))
    row = {"subject": subject, "detail": detail, "at": now(), "until": now() + lasts if lasts else None}
    db.execute(upsert(db, problems, *row), {"key": key, **row})


def clear_problem(db: Connection, key: str) -> None:
    db.execute(delete(problems).where(problems.c.key == key))


def find_problems(db: Connection, prefix: str = "") -> dict[str, Problem]:
    """Returns the problems whose key has this prefix: those that stay until cleared, then the latest."""
    is_current = problems.c.until.is_(None) | (problems.c.until > now())
    query = select(problems).where(is_current, problems.c.key.startswith(prefix, autoescape=True))
    rows = db.execute(query.order_by(problems.c.until.is_not(None), problems.c.at.desc()))
    return {row.key: Problem(row.subject, row.detail, row.at) for row in rows}


class Problems(Queries):
    @reads
    def find(self, db: Connection, prefix: str) -> dict[str, Problem]:
        return find_problems(db, prefix)

    @writes
    def set(
        self, db: Connection, key: str, subject: str, detail: str, lasts: timedelta | None = None
    ) -> None:
        set_problem(db, key, subject, detail, lasts)

    @writes
    def clear(self, db: Connection, key: str) -> None:
        clear_problem(db, key)

    @writes
    def keep_only(self, db: Connection, prefix: str, kept: Collection[str]) -> None:
        """Of those whose key begins with `prefix`, clears each that does not begin with one of `kept`."""
        for key in find_problems(db, prefix):
            if not key.startswith(tuple(kept)):
                clear_problem(db, key)
