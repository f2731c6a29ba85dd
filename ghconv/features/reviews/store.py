"""Stores reviews under way, and what becomes of each finding. A finding is a draft until its review ends."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, func, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.problems import clear_problem, set_problem
from ghconv.db.rows import Condition, find_thread, to_value, update_rows
from ghconv.db.tables import findings, inbox_issues, reviews, tasks
from ghconv.domain.clock import now
from ghconv.domain.people import PrincipalKind
from ghconv.domain.tasks import Task
from ghconv.engine.transitions import check_version
from ghconv.engine.upkeep import queue_upkeep
from ghconv.features.reviews.anchors import blinded, wording_digest
from ghconv.features.reviews.findings import Anchor, Finding, FindingState, Ledger, Review, Unread
from ghconv.features.reviews.inbox.upkeep import show_in_inbox
from ghconv.features.reviews.ledger import Ledgers, find_ledger
from ghconv.features.reviews.notice import ReviewNotice, notice_key

_SHORTFALL_SHOWS_FOR = timedelta(days=7)


class Reviews(Queries):
    """Stores how far a review has got, so that it goes on from there after a crash."""

    @reads
    def under_way(self, db: Connection, task: Task) -> Review | None:
        row = db.execute(select(reviews).where(reviews.c.task_id == task.id)).mappings().first()
        return to_value(Review, row) if row else None

    @writes
    def save_plan(self, db: Connection, task: Task, review: Review) -> None:
        """Stores the plan with its diff, so that a push cannot change what a resumed review reads."""
        check_version(db, task)
        db.execute(reviews.insert(), {"task_id": task.id, "thread_id": task.thread_id, **asdict(review)})

    @writes
    def checkpoint(self, db: Connection, task: Task, transcript: str) -> None:
        _change(db, task, transcript=transcript)

    @writes
    def end_part(self, db: Connection, task: Task, parts_done: int, unread: Sequence[Unread]) -> None:
        _change(db, task, parts_done=parts_done, transcript=None, unread=[*map(asdict, unread)])

    @writes
    def add(self, db: Connection, task: Task, finding: Finding) -> None:
        """Adds a finding once. Reported again, after a crash or on purpose, it only gets the new proof."""
        check_version(db, task)
        here, row = findings.c.thread_id == task.thread_id, asdict(finding)
        if not update_rows(db, findings, here, findings.c.key == finding.key, proof=row["proof"]):
            number = (db.scalar(select(func.max(findings.c.id)).where(here)) or 0) + 1
            place = {"id": number, "thread_id": task.thread_id, "task_id": task.id}
            db.execute(findings.insert(), row | place)

    @reads
    def count_drafts(self, db: Connection, task: Task) -> int:
        return db.execute(select(func.count()).where(findings.c.task_id == task.id)).scalar_one()


def finish_review(db: Connection, task: Task, at: datetime, *, has_inbox: bool) -> None:
    """Holds a review's findings for a person. `at` is by GitHub's clock, as the time of a `/publish` is."""
    update_rows(db, reviews, reviews.c.task_id == task.id, parts=[], read_before=None, finished_at=at)
    found = update_rows(db, findings, findings.c.task_id == task.id, state=FindingState.HELD)
    if found and has_inbox:
        show_in_inbox(db, task.thread_id)
    _show_changes(db, task.thread_id)
    _note_shortfall(db, find_ledger(db, task.thread_id))


def _note_shortfall(db: Connection, ledger: Ledger) -> None:
    """Has `status` list a review that broke off, until a later one is whole."""
    review, ref, key = ledger.review, ledger.thread.ref, f"review:{ledger.thread_id}"
    if review and review.shortfall:
        cause = f"{review.sha[:7]} was {review.extent}: {review.shortfall[0].why}"
        detail = f"{cause}. To try again: `ghconv reviews run {ref}`."
        set_problem(db, key, f"the review of {ref}", detail, _SHORTFALL_SHOWS_FOR)
    else:
        clear_problem(db, key)


def _show_changes(db: Connection, thread_id: int) -> None:
    """Has a pull request's notice and its issue in the inbox brought up to date, if it has them."""
    finished = (reviews.c.thread_id == thread_id, reviews.c.finished_at.is_not(None))
    if db.scalar(select(tasks.c.id).join(reviews).where(*finished, tasks.c.principal == PrincipalKind.RULE)):
        pull = find_thread(db, thread_id)
        queue_upkeep(db, notice_key(pull), ReviewNotice(repo=pull.repo.name, number=pull.number), thread_id)
    if db.scalar(select(inbox_issues.c.thread_id).where(inbox_issues.c.thread_id == thread_id)):
        show_in_inbox(db, thread_id)


def _change(db: Connection, task: Task, **values: Any) -> None:
    check_version(db, task)
    update_rows(db, reviews, reviews.c.task_id == task.id, **values)


class Findings(Ledgers):
    """Records what becomes of findings, and has the posts that show them brought up to date."""

    @writes
    def edit(self, db: Connection, thread_id: int, number: int, body: str, suggestion: str | None) -> bool:
        is_changed = bool(_change_held(db, thread_id, [number], body=body, suggestion=suggestion))
        _show_changes(db, thread_id)
        return is_changed

    @writes
    def dismiss(self, db: Connection, thread_id: int, numbers: Collection[int], by: str) -> int:
        if count := _change_held(db, thread_id, numbers, **_decision(FindingState.DISMISSED, by)):
            _show_changes(db, thread_id)
        return count

    @writes
    def relocate(self, db: Connection, thread_id: int, moved: Mapping[int, Finding | None]) -> None:
        """Moves each finding to its new lines, or with `None` marks it as outdated."""
        for number, finding in moved.items():
            if finding:
                place = {"sha": finding.sha, "path": finding.path, "anchor": asdict(finding.anchor)}
                _change_held(db, thread_id, [number], **place)
            else:
                _change_held(db, thread_id, [number], **_decision(FindingState.OUTDATED, "ghconv"))
        if None in moved.values():
            _show_changes(db, thread_id)

    @writes
    def mark_published(self, db: Connection, thread_id: int, numbers: list[int], by: str, url: str) -> None:
        """Marks findings as published whatever was decided meanwhile, since they are on GitHub."""
        these = (_numbered(thread_id, numbers), findings.c.state != FindingState.PUBLISHED)
        if update_rows(db, findings, *these, **_decision(FindingState.PUBLISHED, by), url=url):
            _show_changes(db, thread_id)


def _numbered(thread_id: int, numbers: Collection[int]) -> Condition:
    return (findings.c.thread_id == thread_id) & findings.c.id.in_(numbers)


def _decision(state: FindingState, by: str) -> dict[str, Any]:
    return {"state": state, "decided_by": by, "decided_at": now()}


def _change_held(db: Connection, thread_id: int, numbers: Collection[int], **values: Any) -> int:
    is_held = findings.c.state == FindingState.HELD
    return update_rows(db, findings, _numbered(thread_id, numbers), is_held, **values)


def forget_findings(db: Connection, thread_id: int) -> None:
    """Erases a thread's findings and reviews.

    What was dismissed or published must not be found again, so hashes of its code and its wording are kept.
    """
    here = findings.c.thread_id == thread_id
    kept = [FindingState.DISMISSED, FindingState.PUBLISHED]
    db.execute(delete(findings).where(here, findings.c.state.not_in(kept)))
    for row in db.execute(select(findings).where(here)).all():
        anchor = asdict(blinded(to_value(Anchor, row.anchor)))
        wording = {"body": "", "suggestion": None, "body_digest": row.body_digest or wording_digest(row.body)}
        update_rows(db, findings, here, findings.c.id == row.id, anchor=anchor, proof=None, **wording)
    nothing_read = {"transcript": None, "digests": None, "read_before": None}
    update_rows(db, reviews, reviews.c.thread_id == thread_id, parts=[], unread=[], **nothing_read)
    _show_changes(db, thread_id)
