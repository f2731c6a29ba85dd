"""Lists the webhook's deliveries, and lets go of what is old."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, Connection, delete, null, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import MOST_ROWS, update_rows
from ghconv.db.tables import dropped_deliveries, events, repos, steps, threads
from ghconv.domain.clock import now
from ghconv.domain.events import Delivery, EventState
from ghconv.engine.events import KEEP_PAYLOAD, save_dropped

KEEP_REASON = timedelta(days=30)
Listed: TypeAlias = tuple[Delivery, str | None]
"""A delivery is found together with the key of its event, if it has one."""


class Deliveries(Queries):
    async def save_dropped(self, delivery: Delivery) -> None:
        await self.database.write_with(save_dropped, delivery)

    @reads
    def recent(self, db: Connection, limit: int) -> list[Listed]:
        """Returns the newest first, without their payloads."""
        return _find(db, null(), limit, None)

    @reads
    def get(self, db: Connection, delivery_id: str) -> Listed | None:
        return next(iter(_find(db, events.c.payload, 1, delivery_id)), None)

    @writes
    def prune(self, db: Connection) -> None:
        """In the end an ignored event keeps only its key, which is what makes it a duplicate."""
        before = get_fact(db, "pruned")
        since = datetime.fromisoformat(before) if before else datetime.min.replace(tzinfo=UTC) + KEEP_REASON
        set_fact(db, "pruned", (at := now()).isoformat())
        aged = events.c.stored_at.between(since - KEEP_PAYLOAD, at - KEEP_PAYLOAD)
        update_rows(db, events, aged, events.c.payload.is_not(None), payload=None)

        db.execute(delete(dropped_deliveries).where(dropped_deliveries.c.received_at < at - KEEP_REASON))
        delivered = (events.c.delivery_id.is_not(None), events.c.stored_at < at - KEEP_REASON)
        update_rows(db, events, *delivered, delivery_id=None)
        is_old = events.c.stored_at.between(since - KEEP_REASON, at - KEEP_REASON)
        ignored = (is_old, events.c.state == EventState.IGNORED)
        db.execute(delete(steps).where(steps.c.event_id.in_(select(events.c.id).where(*ignored))))
        update_rows(db, events, *ignored, reason="its reason was kept for 30 days", hunk=null(), url="")


def _find(db: Connection, payload: ColumnElement[Any], limit: int, only: str | None) -> list[Listed]:
    own, other = events.c, dropped_deliveries.c
    stored = (
        select(own.delivery_id, own.delivery_event, own.delivery_action, repos.c.name, own.stored_at, payload)
        .add_columns(null().label("dropped"), own.key)
        .select_from(events.join(threads).join(repos))
        .where(own.delivery_id.is_not(None), *([own.delivery_id == only] if only is not None else []))
        .order_by(own.stored_at.desc(), own.id.desc())
    )
    dropped = (
        select(other.id, other.event, other.action, other.repo, other.received_at, payload)
        .add_columns(other.dropped, own.key)
        .select_from(dropped_deliveries.outerjoin(events))
        .where(*([other.id == only] if only is not None else []))
        .order_by(other.received_at.desc())
    )
    found: dict[str, Listed] = {}
    for query in (stored, dropped):  # One that was dropped and then redelivered counts as stored.
        for *facts, key in db.execute(query.limit(min(limit, MOST_ROWS))):
            found.setdefault(facts[0], (Delivery(*facts), key))
    return sorted(found.values(), key=lambda each: each[0].received_at, reverse=True)[:limit]
