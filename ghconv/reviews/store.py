"""A review under way. What it finds is a draft until the arrow that finishes it."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select, update

from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.posts import Post
from ghconv.reviews.findings import Finding, FindingState, Review, Unread
from ghconv.store.arrows import add_post, check_held, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import to_value
from ghconv.store.tables import findings, reviews


class Reviews(Section):
    @reads
    def under_way(self, db: Connection, stored: StoredMessage) -> Review | None:
        row = db.execute(select(reviews).where(reviews.c.message_id == stored.id)).mappings().first()
        return to_value(Review, row) if row else None

    @writes
    def begin(self, db: Connection, stored: StoredMessage, review: Review) -> None:
        """With the diff, so that a push cannot change what a resumed review reads."""
        check_held(db, stored)
        db.execute(
            reviews.insert(), {"message_id": stored.id, "thread_id": stored.thread_id, **asdict(review)}
        )

    @writes
    def checkpoint(self, db: Connection, stored: StoredMessage, transcript: str) -> None:
        _change(db, stored, transcript=transcript)

    @writes
    def end_part(
        self, db: Connection, stored: StoredMessage, parts_done: int, unread: Sequence[Unread]
    ) -> None:
        _change(db, stored, parts_done=parts_done, transcript=None, unread=[*map(asdict, unread)])

    @writes
    def add(self, db: Connection, stored: StoredMessage, finding: Finding) -> None:
        """Once, though a resumed turn reports it again."""
        check_held(db, stored)
        here = findings.c.thread_id == stored.thread_id
        if not db.scalar(select(findings.c.id).where(here, findings.c.key == finding.key)):
            number = (db.scalar(select(func.max(findings.c.id)).where(here)) or 0) + 1
            db.execute(
                findings.insert(),
                asdict(finding) | {"id": number, "thread_id": stored.thread_id, "message_id": stored.id},
            )

    @reads
    def drafts(self, db: Connection, stored: StoredMessage) -> int:
        return db.execute(select(func.count()).where(findings.c.message_id == stored.id)).scalar_one()

    @writes
    def finish(
        self, db: Connection, stored: StoredMessage, unread: Sequence[Unread], reply: Post, at: datetime
    ) -> StoredMessage:
        """`at` is by GitHub's clock, as a `/publish` is."""
        _change(db, stored, parts=[], transcript=None, unread=[*map(asdict, unread)], finished_at=at)
        db.execute(update(findings).where(findings.c.message_id == stored.id).values(state=FindingState.HELD))
        add_post(db, stored, reply)
        return move(db, stored, State.READY, "the review is finished")


def _change(db: Connection, stored: StoredMessage, **values: Any) -> None:
    check_held(db, stored)
    db.execute(update(reviews).where(reviews.c.message_id == stored.id).values(values))
