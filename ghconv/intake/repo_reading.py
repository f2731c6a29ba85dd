"""Turns one repository's lists of recent activity into the messages that webhooks would have brought."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.db.cache import Cache
from ghconv.domain.checks import FailedRun
from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.feeds import RUN_FEEDS, Changes, Feed
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment, Kind, Message, said_in
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.intake.cursors import Cursor
from ghconv.intake.receiving import as_stored, reason_to_drop
from ghconv.intake.sweep_order import Throttle, is_quiet
from ghconv.offloading import yielding
from ghconv.settings import Settings

OVERLAP = timedelta(minutes=2)  # An item can show in a list a little later than its time says.
RECHECK = timedelta(hours=1)


class RepoReading:
    def __init__(
        self, github: GitHub, cache: Cache, throttle: Throttle, cursor: Cursor, at: datetime
    ) -> None:
        self._github = github
        self._cache = cache
        self._throttle = throttle
        self._now = at
        self._before = self.cursor = cursor
        self._threads: dict[int, Thread | None] = {}
        self.pulls: tuple[Issue, ...] = ()
        self._issues: tuple[Issue, ...] = ()
        # An hour on, read again without ETags all that changed: a deletion while we turned the pages, or an
        # item that showed very late, can slip past the cursors.
        was_active = cursor.active_at is not None and cursor.active_at >= cursor.rechecked_at - RECHECK
        self._recheck = was_active and at - cursor.rechecked_at >= RECHECK
        self.versions: dict[str, str] = {}
        self.listed: list[Message] = []
        """It holds every text that the lists showed, as it stands now. Some may have been edited."""
        self.unread: list[str] = []
        """It names each row that could hold a request and could not be read."""
        self.broken: set[int] = set()
        """It holds the numbers of the threads that a list has passed over for now."""

    async def has_news(self) -> bool:
        """Reads the lists of pull requests and issues, in one of which any activity moves its thread."""
        self.pulls = (await self._read(Feed.PULLS)).issues
        self._issues = (await self._read(Feed.ISSUES)).issues
        return bool(self.pulls or self._issues)

    @property
    def needs_reading(self) -> bool:
        return self._recheck or not is_quiet(self._before)

    async def messages(self, repo: Repo, settings: Settings) -> list[Message]:
        """Returns the messages since the start that the seen-set lacks, oldest first."""
        rechecked_at = self._now if self._recheck else self.cursor.rechecked_at
        self.cursor = replace(self.cursor, repo=repo, read_at=self._now, rechecked_at=rechecked_at)
        pulls, issues = self.pulls, [*self.pulls, *self._issues]
        self._threads |= {issue.number: issue.thread(self._repo) for issue in issues}
        comments = [*(await self._read(Feed.COMMENTS)).comments]
        comments += (await self._read(Feed.REVIEW_COMMENTS)).comments
        for pull in pulls:
            with self._about_one_thread(pull.number):
                comments += [(pull.number, comment) for comment in await self._reviews(pull.number, settings)]
        events = await self._events()

        found = self.listed = [issue.opening(self._repo) for issue in issues]
        async for number, comment in yielding(comments):
            wanted = number in self._threads or comment.changed_at or self._is_new(comment)
            if wanted and (thread := await self._thread(number)):
                found.append(said_in(thread, comment))
        acts = (as_stored(message, settings) for event in events if (message := event.message(self._repo)))
        found = [*found, *(message for message in acts if not reason_to_drop(message, settings))]

        # A transferred issue's comments come with new ids, though they were answered where it was.
        arrived = {e.issue.number: e.created_at for e in reversed(events) if e.name == "transferred"}
        unique = {}
        async for message in yielding(found):
            if self._is_new(message):
                arrived_at = arrived.get(message.thread.number, message.created_at)
                unique[message.key] = replace(message, transferred=message.created_at < arrived_at)
        return sorted(unique.values(), key=_order)

    async def failed_runs(self) -> list[Message]:
        """A run that fails moves no thread, so these lists are read even when the others show nothing new."""
        since, runs, versions = self._before.checked_at - RECHECK, list[FailedRun](), dict[str, str]()
        for feed in RUN_FEEDS:
            await self._throttle.take()
            name = f"{self._repo.id}:{feed}"
            changes = await self._github.changes(self._repo.name, feed, since, self._cache.etag(name))
            runs += reversed(changes.runs)
            versions |= {name: changes.version} if changes.version else {}
        self.versions |= versions  # If a later list fails, the runs of an earlier one are not stored.
        return [message for run in runs if self._is_new(message := run.message(self._repo))]

    @property
    def _repo(self) -> Repo:
        return self.cursor.repo

    def _is_new(self, comment: Comment) -> bool:
        return comment.created_at >= self._before.started_at and not self._cache.seen(comment.key)

    async def _read(self, feed: Feed) -> Changes:
        before, name = self._before, f"{self._repo.id}:{feed}"
        position = before.positions.get(feed, before.started_at)
        since, version = position - OVERLAP, self._cache.etag(name)
        if self._recheck:
            since, version = min(since, before.rechecked_at - RECHECK), None
        await self._throttle.take()
        changes = await self._github.changes(self._repo.name, feed, since, version)
        self.broken.update(changes.broken)
        if feed is not Feed.EVENTS:
            self.unread += [f"{feed}, id {row_id or 'unknown'}" for row_id in changes.unread]
        # The cursor follows GitHub's times and not our clock, so an idle list keeps its URL and ETag.
        if changes.newest and changes.newest > position:
            self.cursor = replace(self.cursor, positions={**self.cursor.positions, feed: changes.newest})
        # A second review within the same second leaves its pull request looking as it did.
        is_fresh = changes.newest and self._now - changes.newest < timedelta(seconds=2)
        if changes.version and not (feed is Feed.PULLS and is_fresh):
            self.versions[name] = changes.version
        return changes

    async def _events(self) -> tuple[IssueEvent, ...]:
        with if_found():  # Not every server lists them.
            return (await self._read(Feed.EVENTS)).events
        return ()

    async def _reviews(self, number: int, settings: Settings) -> list[Comment]:
        """Lists the reviews, and the comments of new ones, dated by the review and not by their drafting."""
        ref = ThreadRef(self._repo.name, number)
        await self._throttle.take()
        found = list(reviews := await self._github.reviews(ref))
        if not forge_at(settings.api_url).lists_drafts_by_their_age:
            return found
        for review in filter(self._is_new, reviews):
            await self._throttle.take()
            drafted = await self._github.review_comments(ref, review.id)
            found += [replace(comment, created_at=review.created_at) for comment in drafted]
        return found

    async def _thread(self, number: int) -> Thread | None:
        if number not in self._threads:
            self._threads[number] = None
            await self._throttle.take()
            with self._about_one_thread(number):
                issue = await self._github.issue(ThreadRef(self._repo.name, number))
                self._threads[number] = issue.thread(self._repo)
        return self._threads[number]

    @contextmanager
    def _about_one_thread(self, number: int) -> Iterator[None]:
        """Lets the sweep go on if this thread alone is gone, or cannot be read however often it is tried."""
        try:
            with if_found():
                yield
        except GitHubError as error:
            if error.code is not Code.VALIDATION:
                raise
            self.unread.append(f"thread {number}")


def _order(message: Message) -> tuple[datetime, bool, bool, int]:
    return message.created_at, message.kind is not Kind.OPENED, message.kind.is_lifecycle, message.id
