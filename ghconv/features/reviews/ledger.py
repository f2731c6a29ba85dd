"""Reads a pull request's ledger, for the store and for the posts that the store keeps current."""

from sqlalchemy import Connection, select

from ghconv.db.rows import find_thread, to_value
from ghconv.db.tables import findings, reviews
from ghconv.features.reviews.findings import Finding, FindingState, Ledger, Review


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
