"""The ledger: what became of each finding, by whom and when."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from ghconv.domain.clock import now
from ghconv.reviews.findings import Finding, FindingState, Ledger, Review
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import find_thread, to_value
from ghconv.store.tables import findings, reviews


class Findings(Section):
    @reads
    def ledger(self, db: Connection, thread_id: int) -> Ledger:
        return _ledger(db, thread_id)

    @reads
    def inbox(self, db: Connection) -> list[Ledger]:
        """Those with held findings, across all repositories."""
        waiting = select(findings.c.thread_id).where(findings.c.state == FindingState.HELD).distinct()
        return [_ledger(db, thread_id) for thread_id in sorted(db.scalars(waiting))]

    @reads
    def found_before(self, db: Connection, thread_id: int, moment: datetime) -> set[int]:
        finished = (findings.c.thread_id == thread_id, reviews.c.finished_at <= moment)
        return set(db.scalars(select(findings.c.id).join(reviews).where(*finished)))

    @writes
    def edit(self, db: Connection, thread_id: int, number: int, body: str, suggestion: str | None) -> bool:
        return bool(_change_held(db, thread_id, [number], body=body, suggestion=suggestion))

    @writes
    def dismiss(self, db: Connection, thread_id: int, numbers: Collection[int], by: str) -> int:
        return _change_held(
            db, thread_id, numbers, state=FindingState.DISMISSED, decided_by=by, decided_at=now()
        )

    @writes
    def relocate(self, db: Connection, thread_id: int, moved: Mapping[int, Finding | None]) -> None:
        """Each to its new lines, or with `None` out of date."""
        for number, finding in moved.items():
            if finding:
                _change_held(
                    db, thread_id, [number], sha=finding.sha, path=finding.path, anchor=asdict(finding.anchor)
                )
            else:
                _change_held(
                    db,
                    thread_id,
                    [number],
                    state=FindingState.OUTDATED,
                    decided_by="ghconv",
                    decided_at=now(),
                )

    @writes
    def mark_published(
        self, db: Connection, thread_id: int, numbers: Collection[int], by: str, url: str
    ) -> None:
        """Whatever was decided meanwhile: they are on GitHub."""
        these = (
            findings.c.thread_id == thread_id,
            findings.c.id.in_(numbers),
            findings.c.state != FindingState.PUBLISHED,
        )
        db.execute(
            update(findings)
            .where(*these)
            .values(state=FindingState.PUBLISHED, decided_by=by, decided_at=now(), url=url)
        )


def _change_held(db: Connection, thread_id: int, numbers: Collection[int], **values: Any) -> int:
    held = (
        findings.c.thread_id == thread_id,
        findings.c.id.in_(numbers),
        findings.c.state == FindingState.HELD,
    )
    return db.execute(update(findings).where(*held).values(values)).rowcount


def _ledger(db: Connection, thread_id: int) -> Ledger:
    found = select(findings).where(findings.c.thread_id == thread_id, findings.c.state != FindingState.DRAFT)
    finished = select(reviews).where(reviews.c.thread_id == thread_id, reviews.c.finished_at.is_not(None))
    latest = db.execute(finished.order_by(reviews.c.finished_at.desc()).limit(1)).mappings().first()
    return Ledger(
        thread_id,
        find_thread(db, thread_id),
        tuple(to_value(Finding, row) for row in db.execute(found.order_by(findings.c.id)).mappings()),
        to_value(Review, latest) if latest else None,
    )
