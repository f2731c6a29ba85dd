"""Keeps under GitHub's limits on creating content, which it counts for each installation."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, delete, func, select, union_all

from ghconv.db.database import Queries, writes
from ghconv.db.tables import Moment, events, pace, repos, tasks, threads
from ghconv.domain.clock import now

_LIMITS = ((80, timedelta(minutes=1)), (500, timedelta(hours=1)))

_HERE = pace.c.installation == bindparam("installation")
# A write that lies well in the future was counted before the clock was set back.
_NTH_LATEST = (
    select(pace.c.at)
    .where(_HERE, pace.c.at < bindparam("soon", type_=Moment))
    .order_by(pace.c.at.desc())
    .offset(bindparam("skipped"))
    .limit(1)
)
_OPEN = union_all(*(select(t.c.thread_id).where(t.c.due_at.is_not(None)) for t in (events, tasks))).subquery()
_OWED = select(func.count()).select_from(
    select(_OPEN.c.thread_id)
    .join(threads, threads.c.id == _OPEN.c.thread_id)
    .join(repos)
    .where(repos.c.lower_name.startswith(bindparam("prefix")))
    .limit(500)
    .subquery()
)
_PRUNE = delete(pace).where(_HERE, pace.c.at < bindparam("before", type_=Moment))
_ADD = pace.insert()


class Pace(Queries):
    """`installation` is what `GitHub.installation_of` gives for the repository that is written to."""

    @writes
    def claim(self, db: Connection, installation: str, *, unasked: bool = False) -> datetime | None:
        """Counts a write if there is room for it. If there is none, returns when there will be.

        What nobody asked for leaves half of each limit to people.
        """
        rooms = [(limit // 2 if unasked else limit, window) for limit, window in _LIMITS]
        free_at = max(_free_at(db, installation, room, window) for room, window in rooms)
        if free_at > now():
            return free_at
        _count(db, installation)
        return None

    @writes
    def claim_spare(self, db: Connection, installation: str) -> bool:
        """Counts a reaction or a progress comment, only while half of each limit is free for replies."""
        owed = db.execute(_OWED, {"prefix": installation and f"{installation}/"}).scalar_one()
        rooms = [(min(limit // 2, limit - owed), window) for limit, window in _LIMITS]
        if any(room < 1 or _free_at(db, installation, room, window) > now() for room, window in rooms):
            return False
        _count(db, installation)
        return True


def _free_at(db: Connection, installation: str, limit: int, window: timedelta) -> datetime:
    values = {"installation": installation, "skipped": limit - 1, "soon": now() + timedelta(minutes=1)}
    oldest: datetime | None = db.scalar(_NTH_LATEST, values)
    # A write reaches GitHub a moment after it is counted here.
    return oldest + window + timedelta(seconds=2) if oldest else now() - window


def _count(db: Connection, installation: str) -> None:
    db.execute(_PRUNE, {"installation": installation, "before": now() - timedelta(hours=2)})
    db.execute(_ADD, {"installation": installation, "at": now()})
