"""Keeps under GitHub's limits on creating content."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, func, select

from ghconv.domain.clock import now
from ghconv.store.database import Section, writes
from ghconv.store.tables import messages, pace

_LIMITS = ((80, timedelta(minutes=1)), (500, timedelta(hours=1)))


class Pace(Section):
    @writes
    def claim(self, db: Connection) -> datetime | None:
        """Count a write if there is room for it. If not, say when there will be."""
        free_at = max(_free_at(db, limit, window) for limit, window in _LIMITS)
        if free_at > now():
            return free_at
        _count(db)
        return None

    @writes
    def claim_spare(self, db: Connection) -> bool:
        """For a courtesy, which must leave half of each limit, and room for every reply that may be due."""
        unsettled = select(messages.c.id).where(messages.c.due_at.is_not(None)).limit(500).subquery()
        owed = db.execute(select(func.count()).select_from(unsettled)).scalar_one()
        rooms = [(min(limit // 2, limit - owed), window) for limit, window in _LIMITS]
        if any(room < 1 or _free_at(db, room, window) > now() for room, window in rooms):
            return False
        _count(db)
        return True


def _free_at(db: Connection, limit: int, window: timedelta) -> datetime:
    oldest: datetime | None = db.scalar(
        select(pace.c.at).order_by(pace.c.at.desc()).offset(limit - 1).limit(1)
    )
    # A write reaches GitHub a moment after it is counted here.
    return oldest + window + timedelta(seconds=2) if oldest else now() - window


def _count(db: Connection) -> None:
    db.execute(delete(pace).where(pace.c.at < now() - timedelta(hours=2)))
    db.execute(pace.insert(), {"at": now()})
