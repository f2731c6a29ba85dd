"""Knows which issue in an inbox stands for which pull request, and what that issue shows."""

import hashlib
import re
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import find_thread, update_rows
from ghconv.db.tables import findings, inbox_issues
from ghconv.db.threads import register_threads
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import if_found
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.engine.upkeep import latest_upkeep
from ghconv.github import GitHub
from ghconv.markdown.marker import marker_for, marker_in
from ghconv.reviews.findings import FindingState, Ledger
from ghconv.reviews.store import find_ledger, inbox_key, show_in_inbox
from ghconv.settings import Settings

_LINK = re.compile(r"\[([\w.-]+/[\w.-]+)#(\d{1,9})\]\(")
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
        if not thread.author.is_same(await github.me()):
            return None
        subject = await self._subject_of(thread) or await self._recognise(thread, settings, github)
        is_in_use = subject and settings.inbox_for(subject.thread.repo) == thread.repo.name.lower()
        return subject if is_in_use else None

    @reads
    def _subject_of(self, db: Connection, thread: Thread) -> Subject | None:
        is_it = (inbox_issues.c.repo_id == thread.repo.id, inbox_issues.c.number == thread.number)
        thread_id = db.scalar(select(inbox_issues.c.thread_id).where(*is_it))
        return Subject(thread_id, find_thread(db, thread_id)) if thread_id else None

    async def _recognise(self, issue: Thread, settings: Settings, github: GitHub) -> Subject | None:
        """Knows by its link and its marker an issue that was made just before a crash, or after a backup."""
        link = _LINK.search(issue.body)
        if link and marker_in(issue.body) and settings.is_listed(link[1]):
            with if_found():
                repo = await github.repo(link[1])
                pull = (await github.issue(ThreadRef(repo.name, int(link[2])))).thread(repo)
                if marker_in(issue.body) == marker_for(inbox_key(pull)):
                    return await self._take_up(pull, issue)
        return None

    @writes
    def _take_up(self, db: Connection, pull: Thread, issue: Thread) -> Subject:
        thread_id = register_threads(db, [pull], self.database.secrets())[pull.repo.id, pull.number].id
        its_row = inbox_issues.c.thread_id == thread_id
        if db.scalar(select(inbox_issues.c.number).where(its_row)) is None:
            show_in_inbox(db, thread_id)  # What it shows may no longer be held.
            update_rows(db, inbox_issues, its_row, repo_id=issue.repo.id, number=issue.number)
        return Subject(thread_id, find_thread(db, thread_id))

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

    async def catch_up(self, settings: Settings) -> None:
        """Queues an update for each issue that is behind, as when an inbox is new or private again."""
        for thread_id in await self._behind(settings) if settings.inboxes else ():
            await self.database.write(partial(show_in_inbox, thread_id=thread_id))

    @reads
    def _behind(self, db: Connection, settings: Settings) -> list[int]:
        digests = dict(db.execute(select(inbox_issues.c.thread_id, inbox_issues.c.digest)).all())
        holding = set(db.scalars(select(findings.c.thread_id).where(findings.c.state == FindingState.HELD)))
        shown, behind = {thread_id for thread_id, digest in digests.items() if digest}, []
        for thread_id in sorted(holding | shown):
            ledger = find_ledger(db, thread_id)
            name = settings.allows(ledger.thread.repo.name) and settings.inbox_for(ledger.thread.repo)
            if name and digests.get(thread_id) != _digest(ledger, name) and not _has_just_failed(db, ledger):
                behind.append(thread_id)
        return behind


def _digest(ledger: Ledger, inbox: str) -> str | None:
    """Returns `None` if nothing is held, so that a closed issue need not be looked at again."""
    facts = [inbox, ledger.thread.title, *(f"{f.id} {f.sha} {f.body} {f.suggestion}" for f in ledger.held)]
    return hashlib.sha256("\n".join(facts).encode(errors="replace")).hexdigest()[:16] if ledger.held else None


def _has_just_failed(db: Connection, ledger: Ledger) -> bool:
    last = latest_upkeep(db, inbox_key(ledger.thread), ledger.thread_id)
    return bool(last and last.state is EffectState.FAILED and now() - last.created_at < _RETRY_AFTER)
