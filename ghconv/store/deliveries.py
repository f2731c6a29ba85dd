from dataclasses import fields
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, null, select, update

from ghconv.domain.clock import now
from ghconv.domain.deliveries import Delivery
from ghconv.domain.messages import StoredMessage
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import MOST_ROWS, find_messages
from ghconv.store.tables import deliveries, messages, threads
from ghconv.store.upsert import upsert

KEEP_PAYLOAD = timedelta(days=7)
KEEP_REASON = timedelta(days=30)


def save_delivery(db: Connection, delivery: Delivery, message_id: int | None = None) -> None:
    """A redelivery has the same id. It replaces the first only if that one carried no message."""
    row = vars(delivery) | {"message_id": message_id}
    if db.scalar(select(threads.c.blank).join(messages).where(messages.c.id == message_id)):
        row["payload"] = None  # It holds the title and body that were forgotten.
    db.execute(upsert(deliveries, row, *(row.keys() - {"id"}), where=deliveries.c.message_id.is_(None)))


class Deliveries(Section):
    @writes
    def save_dropped(self, db: Connection, delivery: Delivery) -> None:
        save_delivery(db, delivery)

    @reads
    def recent(self, db: Connection, limit: int) -> list[tuple[Delivery, StoredMessage | None]]:
        """Newest first, without their payloads."""
        return _find(db, null(), limit)

    @reads
    def get(self, db: Connection, delivery_id: str) -> tuple[Delivery, StoredMessage | None] | None:
        return next(iter(_find(db, deliveries.c.payload, 1, deliveries.c.id == delivery_id)), None)

    @writes
    def prune(self, db: Connection) -> None:
        db.execute(delete(deliveries).where(deliveries.c.received_at < now() - KEEP_REASON))
        old = deliveries.c.received_at < now() - KEEP_PAYLOAD
        db.execute(update(deliveries).where(old, deliveries.c.payload.is_not(None)).values(payload=None))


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
