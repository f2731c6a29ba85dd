"""Knows which issue in an inbox stands for which pull request, and finds those that are behind or gone."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection, select

from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.problems import Problems
from ghconv.db.rows import find_thread, update_rows
from ghconv.db.tables import findings, inbox_issues
from ghconv.db.threads import register_threads
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import GitHubError, UsageError, if_found
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.engine.posts import latest_issues
from ghconv.engine.upkeep import latest_upkeep
from ghconv.features.commands.invocation import Subject
from ghconv.features.feature import Services
from ghconv.features.reviews.findings import FindingState, Ledger
from ghconv.features.reviews.inbox import KIND
from ghconv.features.reviews.inbox.upkeep import (
    has_left_its_owner,
    inbox_key,
    show_in_inbox,
    shown_digest,
)
from ghconv.features.reviews.ledger import find_ledger
from ghconv.github import GitHub
from ghconv.intake.verdicts.hooks import Venue
from ghconv.settings import Settings
from ghconv.text.marker import marker_for, marker_in

IS_PUBLIC = "the inbox is public, so it gets nothing"
_LINK = re.compile(r"\[([\w.-]+/[\w.-]+)#(\d{1,9})\]\(")
_RETRY_AFTER = timedelta(minutes=10)
_NOT_HERE = (
    "This issue is no longer kept current, since it is not in the repository that the setting `review_inbox` "
    "names for {pull}. Ask in that inbox or in the pull request, or change the setting."
)

_PROBLEM = "inbox:"


class InboxIssues(Queries):
    async def subject_of(self, thread: Thread, settings: Settings, github: GitHub) -> Subject | None:
        """Returns the pull request that an issue stands or has stood for, wherever the issue is by now."""
        may_be_one = thread.repo.name.lower() in settings.inboxes or marker_in(thread.body) is not None
        if thread.is_pull or not may_be_one or not thread.author.is_same(await github.me()):
            return None
        known = await self._subject_of(thread)
        pull = known.thread if known else await _recognise(thread, settings, github)
        if pull is None:
            return None
        inbox = settings.inbox_for(pull.repo)
        is_in_use = inbox is not None and await _is_called(thread.repo, inbox, github)
        subject = known or await self._take_up(pull, thread if is_in_use else None)
        return subject if is_in_use else replace(subject, why_not_here=_NOT_HERE.format(pull=pull.ref))

    @reads
    def _subject_of(self, db: Connection, thread: Thread) -> Subject | None:
        is_it = (inbox_issues.c.repo_id == thread.repo.id, inbox_issues.c.number == thread.number)
        thread_id = db.scalar(select(inbox_issues.c.thread_id).where(*is_it))
        return Subject(thread_id, find_thread(db, thread_id), KIND) if thread_id else None

    @writes
    def _take_up(self, db: Connection, pull: Thread, issue: Thread | None) -> Subject:
        """Makes `issue` the pull request's, if that has none."""
        thread_id = register_threads(db, [pull], self.database.secrets())[pull.repo.id, pull.number].id
        its_row = inbox_issues.c.thread_id == thread_id
        if issue and db.scalar(select(inbox_issues.c.number).where(its_row)) is None:
            show_in_inbox(db, thread_id)  # What it shows may no longer be held.
            update_rows(db, inbox_issues, its_row, repo_id=issue.repo.id, number=issue.number)
        return Subject(thread_id, find_thread(db, thread_id), KIND)

    @reads
    def showing_findings(self, db: Connection, inbox: Repo) -> dict[int, int]:
        """Maps the number of each issue that shows held findings to its pull request's thread."""
        shows = (inbox_issues.c.digest.is_not(None), inbox_issues.c.number.is_not(None))
        there = select(inbox_issues.c.number, inbox_issues.c.thread_id).where(
            inbox_issues.c.repo_id == inbox.id
        )
        return dict(db.execute(there.where(*shows)).all())

    @reads
    def behind(
        self, db: Connection, settings: Settings, name: str, *, even_if_just_failed: bool
    ) -> list[int]:
        """Returns the threads whose issue in this inbox does not show what is held."""
        digests = dict(db.execute(select(inbox_issues.c.thread_id, inbox_issues.c.digest)).all())
        holding = set(db.scalars(select(findings.c.thread_id).where(findings.c.state == FindingState.HELD)))
        shown, behind = {thread_id for thread_id, digest in digests.items() if digest}, []
        for thread_id in sorted(holding | shown):
            ledger = find_ledger(db, thread_id)
            repo = ledger.thread.repo
            is_here = settings.allows(repo.name) and settings.inbox_for(repo) == name
            is_behind = is_here and digests.get(thread_id) != shown_digest(ledger, name)
            if is_behind and (even_if_just_failed or not _has_just_failed(db, ledger)):
                behind.append(thread_id)
        return behind


async def subject_of(services: Services, thread: Thread) -> Subject | None:
    return await InboxIssues(services.database).subject_of(thread, services.live.current, services.github)


async def venue_of(services: Services, thread: Thread) -> Venue | None:
    """Claims an inbox's issue, in which people are judged by the pull request's repository."""
    subject = await subject_of(services, thread)
    if subject is None:
        return None
    is_private = (await services.github.repo(thread.repo.name)).private
    return Venue(home=subject.thread.repo, question_kind=KIND, why_closed=None if is_private else IS_PUBLIC)


async def _recognise(issue: Thread, settings: Settings, github: GitHub) -> Thread | None:
    """Knows an issue by its link and its marker: after a crash, a restore or a transfer, it has no row."""
    link = _LINK.search(issue.body)
    if link and marker_in(issue.body) and settings.is_listed(link[1]):
        with if_found():
            repo = await github.repo(link[1])
            pull = (await github.issue(ThreadRef(repo.name, int(link[2])))).thread(repo)
            if marker_in(issue.body) == marker_for(inbox_key(pull)):
                return pull
    return None


async def _is_called(repo: Repo, name: str, github: GitHub) -> bool:
    """Says whether a repository has this name, or had it before it was renamed."""
    if repo.name.lower() == name:
        return True
    with if_found():
        return (await github.repo(name)).id == repo.id
    return False


def _has_just_failed(db: Connection, ledger: Ledger) -> bool:
    last = latest_upkeep(db, inbox_key(ledger.thread), ledger.thread_id)
    return bool(last and last.state is EffectState.FAILED and now() - last.created_at < _RETRY_AFTER)


async def find_inbox(name: str, github: GitHub, settings: Settings) -> Repo:
    """Returns an inbox's repository. Raises, with the remedy, if that cannot be used."""
    try:
        inbox = await github.repo(name)
    except GitHubError as error:
        if error.retryable:
            raise
        raise UsageError(f"{name} cannot be read. {error} Or name another in review_inbox.") from None
    if has_left_its_owner(inbox, name, settings):
        raise UsageError(f"{name} was transferred to {inbox.name}. Put that or another in review_inbox.")
    if not inbox.private:
        raise UsageError(
            f"{name} is public, so it gets no findings, and anyone can read those that its issues show or "
            "have shown. Make it private, or delete those issues and name another in review_inbox."
        )
    if not inbox.has_issues:
        raise UsageError(f"{name} has its issues switched off. Switch them on in its settings.")
    if inbox.archived:
        raise UsageError(f"{name} is archived. Unarchive it, or name another in review_inbox.")
    return inbox


async def catch_up(database: Database, github: GitHub, settings: Settings) -> None:
    """Has those issues written that are gone, or are behind since their inbox is new or could not be used.

    `status` shows an inbox that still cannot be used.
    """
    keys = {name: f"{_PROBLEM}{name}:" for name in settings.inboxes}
    await Problems(database).keep_only(_PROBLEM, keys.values())
    for name, key in keys.items():
        with suppress(GitHubError):  # The next round looks again.
            await _catch_up_in(name, key, database, github, settings)


async def _catch_up_in(name: str, key: str, database: Database, github: GitHub, settings: Settings) -> None:
    problems, issues = Problems(database), InboxIssues(database)
    try:
        inbox = await find_inbox(name, github, settings)
    except UsageError as error:
        await problems.set(key, "the review inbox", str(error))
        return
    if is_mended := bool(await problems.find(key)):
        await problems.clear(key)
    behind = await issues.behind(settings, name, even_if_just_failed=is_mended)
    showing = await issues.showing_findings(inbox)
    gone = [showing[number] for number in await _gone(github, inbox, showing.keys())]
    for thread_id in dict.fromkeys([*behind, *gone]):
        await database.write(partial(show_in_inbox, thread_id=thread_id))


async def _gone(github: GitHub, inbox: Repo, numbers: Collection[int]) -> list[int]:
    """Returns the issues that were deleted or transferred. An old one is missed until its findings change."""
    if not numbers:
        return []
    latest = await latest_issues(github, inbox.name)
    listed = {issue.number for issue in latest.items}
    oldest = min(listed, default=0) if latest.truncated else 0
    return [number for number in numbers if number > oldest and number not in listed]
