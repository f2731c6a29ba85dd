"""Reads the ledgers of pull requests. It imports little, since the terminal lists them without GitHub."""

from datetime import datetime

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads
from ghconv.db.rows import find_thread, to_value
from ghconv.db.tables import findings, reviews
from ghconv.features.reviews.findings import Finding, FindingState, Ledger, Review


class Ledgers(Queries):
    @reads
    def ledger(self, db: Connection, thread_id: int) -> Ledger:
        return find_ledger(db, thread_id)

    @reads
    def inbox(self, db: Connection) -> list[Ledger]:
        """Returns the ledgers with held findings, across all repositories."""
        waiting = select(findings.c.thread_id).where(findings.c.state == FindingState.HELD).distinct()
        return [find_ledger(db, thread_id) for thread_id in sorted(db.scalars(waiting))]

    @reads
    def found_before(self, db: Connection, thread_id: int, moment: datetime) -> set[int]:
        """Returns the ids of the findings whose review was finished by one of GitHub's times."""
        finished = (findings.c.thread_id == thread_id, reviews.c.finished_at <= moment)
        return set(db.scalars(select(findings.c.id).join(reviews).where(*finished)))


def find_ledger(db: Connection, thread_id: int) -> Ledger:
    found = select(findings).where(findings.c.thread_id == thread_id, findings.c.state != FindingState.DRAFT)
    finished = select(reviews).where(reviews.c.thread_id == thread_id, reviews.c.finished_at.is_not(None))
    latest = db.execute(finished.order_by(reviews.c.finished_at.desc()).limit(1)).mappings().first()
    as_found = (to_value(Finding, row) for row in db.execute(found.order_by(findings.c.id)).mappings())
    return Ledger(
        thread_id,
        find_thread(db, thread_id),
        tuple(sorted(as_found, key=lambda finding: not finding.reproduced)),
        to_value(Review, latest) if latest else None,
    )
