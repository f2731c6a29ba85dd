"""Knows which issue in an inbox stands for which pull request, and what that issue shows."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import find_thread, update_rows
from ghconv.db.tables import findings, inbox_issues
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.threads import Repo, Thread
from ghconv.engine.upkeep import latest_upkeep
from ghconv.github import GitHub
from ghconv.markdown.marker import marker_for, marker_in
from ghconv.reviews.findings import FindingState, Ledger
from ghconv.reviews.store import find_ledger, inbox_key, show_in_inbox
from ghconv.settings import Settings

_RETRY_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Subject:
    """Names the thread whose findings a command or a turn is about."""

    thread_id: int
    thread: Thread


class InboxIssues(Queries):
    async def subject_of(self, thread: Thread, settings: Settings, github: GitHub) -> Subject | None:
        """Returns the pull request that an issue stands for, if it is one in that pull request's inbox."""
        if thread.is_pull or thread.repo.name.lower() not in settings.inboxes:
            return None
        subject = await self._subject_of(thread)
        is_in_use = subject and settings.inbox_for(subject.thread.repo) == thread.repo.name.lower()
        return subject if is_in_use and thread.author.is_same(await github.me()) else None

    @reads
    def _subject_of(self, db: Connection, thread: Thread) -> Subject | None:
        """An issue that was made just before a crash has no number in the store yet, but has its marker."""
        is_it = (inbox_issues.c.repo_id == thread.repo.id) & (inbox_issues.c.number == thread.number)
        for row in db.execute(select(inbox_issues).where(is_it | inbox_issues.c.number.is_(None))).all():
            pull = find_thread(db, row.thread_id)
            if row.number or marker_in(thread.body) == marker_for(inbox_key(pull)):
                return Subject(row.thread_id, pull)
        return None

    @reads
    def number_in(self, db: Connection, inbox: Repo, thread_id: int) -> int | None:
        there = (inbox_issues.c.thread_id == thread_id, inbox_issues.c.repo_id == inbox.id)
        number: int | None = db.scalar(select(inbox_issues.c.number).where(*there))
        return number

    @writes
    def save(self, db: Connection, ledger: Ledger, inbox: Repo, number: int | None, name: str) -> None:
        """Records that an issue shows this ledger. `name` is the inbox's, as the settings have it."""
        shown = {"repo_id": inbox.id, "number": number, "digest": _digest(ledger, name)}
        update_rows(db, inbox_issues, inbox_issues.c.thread_id == ledger.thread_id, **shown)

    @writes
    def catch_up(self, db: Connection, settings: Settings) -> None:
        """Queues an update for each issue that is behind, as when an inbox is new or private again."""
        if not settings.inboxes:
            return
        digests = dict(db.execute(select(inbox_issues.c.thread_id, inbox_issues.c.digest)).all())
        holding = set(db.scalars(select(findings.c.thread_id).where(findings.c.state == FindingState.HELD)))
        for thread_id in holding | {thread_id for thread_id, digest in digests.items() if digest}:
            ledger = find_ledger(db, thread_id)
            name = (
                settings.inbox_for(ledger.thread.repo) if settings.allows(ledger.thread.repo.name) else None
            )
            if name and digests.get(thread_id) != _digest(ledger, name) and not _has_just_failed(db, ledger):
                show_in_inbox(db, thread_id)


def _digest(ledger: Ledger, inbox: str) -> str | None:
    """Returns `None` if nothing is held, so that a closed issue need not be looked at again."""
    facts = [inbox, ledger.thread.title, *(f"{f.id} {f.sha} {f.body} {f.suggestion}" for f in ledger.held)]
    return hashlib.sha256("\n".join(facts).encode(errors="replace")).hexdigest()[:16] if ledger.held else None


def _has_just_failed(db: Connection, ledger: Ledger) -> bool:
    last = latest_upkeep(db, inbox_key(ledger.thread), ledger.thread_id)
    return bool(last and last.state is EffectState.FAILED and now() - last.created_at < _RETRY_AFTER)
