from dataclasses import fields
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, null, select, update

from ghconv.domain.clock import now
from ghconv.domain.deliveries import Delivery
from ghconv.domain.messages import Action, State, StoredMessage
from ghconv.store.database import Section, reads, writes
from ghconv.store.facts import get_fact, set_fact
from ghconv.store.rows import MOST_ROWS, find_messages
from ghconv.store.tables import deliveries, messages, steps
from ghconv.store.upsert import upsert

KEEP_PAYLOAD = timedelta(days=7)
KEEP_REASON = timedelta(days=30)


ADDRESSED = (Action.ANSWER, Action.REFUSE, Action.WAIT)
"""The verdicts for which a delivery is kept whole."""

_COLUMNS = tuple(column.name for column in deliveries.c if column.name != "id")
_NO_MESSAGE = deliveries.c.message_id.is_(None)


def save_deliveries(db: Connection, rows: list[dict[str, Any]]) -> None:
    """A redelivery has the same id. It replaces the first only if that one carried no message."""
    if rows:
        db.execute(upsert(db, deliveries, *_COLUMNS, where=_NO_MESSAGE), rows)


def _save_dropped(db: Connection, dropped: list[Delivery]) -> list[None]:
    save_deliveries(db, [vars(delivery) | {"message_id": None} for delivery in dropped])
    return [None] * len(dropped)


class Deliveries(Section):
    async def save_dropped(self, delivery: Delivery) -> None:
        await self.database.write_with(_save_dropped, delivery)

    @reads
    def recent(self, db: Connection, limit: int) -> list[tuple[Delivery, StoredMessage | None]]:
        """Newest first, without their payloads."""
        return _find(db, null(), limit)

    @reads
    def get(self, db: Connection, delivery_id: str) -> tuple[Delivery, StoredMessage | None] | None:
        return next(iter(_find(db, deliveries.c.payload, 1, deliveries.c.id == delivery_id)), None)

    @writes
    def prune(self, db: Connection) -> None:
        """An ignored message keeps only its key, which is what makes it a duplicate."""
        before = get_fact(db, "pruned")
        since = datetime.fromisoformat(before) if before else datetime.min.replace(tzinfo=UTC) + KEEP_REASON
        set_fact(db, "pruned", (at := now()).isoformat())
        db.execute(delete(deliveries).where(deliveries.c.received_at < at - KEEP_REASON))
        aged = deliveries.c.received_at.between(since - KEEP_PAYLOAD, at - KEEP_PAYLOAD)
        db.execute(update(deliveries).where(aged, deliveries.c.payload.is_not(None)).values(payload=None))
        old = (
            messages.c.stored_at.between(since - KEEP_REASON, at - KEEP_REASON),
            messages.c.state == State.IGNORED,
        )
        db.execute(delete(steps).where(steps.c.message_id.in_(select(messages.c.id).where(*old))))
        db.execute(
            update(messages).where(*old).values(reason="its reason was kept for 30 days", hunk=null(), url="")
        )


def _find(
    db: Connection,
    payload: ColumnElement[bytes] | ColumnElement[None],
    limit: int,
    *where: ColumnElement[bool],
) -> list[tuple[Delivery, StoredMessage | None]]:
    columns = [column for column in deliveries.c if column.name != "payload"]
    query = select(*columns, payload.label("payload")).where(*where)
    return [
        (
            Delivery(**{field.name: getattr(row, field.name) for field in fields(Delivery)}),
            next(iter(find_messages(db, messages.c.id == row.message_id)), None),
        )
        for row in db.execute(
            query.order_by(deliveries.c.received_at.desc()).limit(min(limit, MOST_ROWS))
        ).all()
    ]
