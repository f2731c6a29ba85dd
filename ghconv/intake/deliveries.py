"""Lists the webhook's deliveries, lets go of old ones, and reads one that was saved to a file."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, Connection, delete, null, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import MOST_ROWS, update_rows
from ghconv.db.tables import dropped_deliveries, events, repos, steps, threads
from ghconv.domain.clock import now
from ghconv.domain.errors import UsageError
from ghconv.domain.events import Delivery, EventState
from ghconv.engine.events import KEEP_PAYLOAD, save_dropped
from ghconv.github.events import guess_event

KEEP_REASON = timedelta(days=30)
DeliveryWithKey: TypeAlias = tuple[Delivery, str | None]
"""A delivery, and the key of its event if it has one."""


class Deliveries(Queries):
    async def save_dropped(self, delivery: Delivery) -> None:
        await self.database.write_with(save_dropped, delivery)

    @reads
    def recent(self, db: Connection, limit: int) -> list[DeliveryWithKey]:
        """Returns the newest first, without their payloads."""
        return _find(db, null(), limit, None)

    @reads
    def get(self, db: Connection, delivery_id: str) -> DeliveryWithKey | None:
        return next(iter(_find(db, events.c.payload, 1, delivery_id)), None)

    @writes
    def prune(self, db: Connection) -> None:
        """Drops the payloads that are a week old, and the reasons that are a month old.

        An ignored event then keeps only its key, by which a duplicate is still known.
        """
        before = get_fact(db, "pruned")
        since = datetime.fromisoformat(before) if before else datetime.min.replace(tzinfo=UTC) + KEEP_REASON
        at = now()
        set_fact(db, "pruned", at.isoformat())
        aged = events.c.stored_at.between(since - KEEP_PAYLOAD, at - KEEP_PAYLOAD)
        update_rows(db, events, aged, events.c.payload.is_not(None), payload=None)

        db.execute(delete(dropped_deliveries).where(dropped_deliveries.c.received_at < at - KEEP_REASON))
        delivered = (events.c.delivery_id.is_not(None), events.c.stored_at < at - KEEP_REASON)
        update_rows(db, events, *delivered, delivery_id=None)
        is_old = events.c.stored_at.between(since - KEEP_REASON, at - KEEP_REASON)
        ignored = (is_old, events.c.state == EventState.IGNORED)
        db.execute(delete(steps).where(steps.c.event_id.in_(select(events.c.id).where(*ignored))))
        update_rows(
            db,
            events,
            *ignored,
            reason="its reason was kept for 30 days",
            ground=None,
            was_declined=False,
            hunk=null(),
            url="",
        )


def _find(db: Connection, payload: ColumnElement[Any], limit: int, only: str | None) -> list[DeliveryWithKey]:
    own, other = events.c, dropped_deliveries.c
    stored = (
        select(own.delivery_id, own.delivery_event, own.delivery_action, repos.c.name, own.stored_at, payload)
        .add_columns(null().label("dropped"), own.key)
        .select_from(events.join(threads).join(repos))
        .where(own.delivery_id.is_not(None))
        .order_by(own.stored_at.desc(), own.id.desc())
    )
    dropped = (
        select(other.id, other.event, other.action, other.repo, other.received_at, payload)
        .add_columns(other.dropped, own.key)
        .select_from(dropped_deliveries.outerjoin(events))
        .order_by(other.received_at.desc())
    )
    if only is not None:
        stored, dropped = stored.where(own.delivery_id == only), dropped.where(other.id == only)
    found: dict[str, DeliveryWithKey] = {}
    for query in (stored, dropped):  # One that was dropped and then redelivered counts as stored.
        for *facts, key in db.execute(query.limit(min(limit, MOST_ROWS))):
            found.setdefault(facts[0], (Delivery(*facts), key))
    return sorted(found.values(), key=lambda each: each[0].received_at, reverse=True)[:limit]


@dataclass(frozen=True)
class SavedDelivery:
    event: str
    payload: bytes


def read_saved(content: str, event: str | None = None) -> SavedDelivery:
    """Reads a bare payload, an object of GitHub's deliveries API, or what `deliveries show --json` prints."""
    try:
        saved: Any = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The delivery is not JSON ({error}). Save the payload whole.") from None
    if not isinstance(saved, dict):
        raise UsageError("The delivery is not a JSON object. Save one delivery to a file of its own.")
    payload: Any = saved
    named = None
    request = saved["request"] if isinstance(saved.get("request"), dict) else None
    if "event" in saved and ("payload" in saved or request is not None):
        payload = saved.get("payload") or (request or {}).get("payload")
        named = saved["event"]
    if not isinstance(payload, dict):
        raise UsageError("This delivery was saved without its payload. Redeliver it from the hook's page.")
    name = event or named or guess_event(payload)
    if not isinstance(name, str):
        remedy = "Name it, as in --event issue_comment."
        raise UsageError(f"Cannot tell which event this payload is from. {remedy}")
    return SavedDelivery(name.strip().lower(), json.dumps(payload).encode())
