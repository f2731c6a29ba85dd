"""Turns one repository's lists of recent activity into the messages that webhooks would have brought."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.db.cache import Cache
from ghconv.db.database import Database
from ghconv.db.facts import Facts
from ghconv.db.problems import Problems
from ghconv.domain.checks import FailedRun
from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.feeds import RUN_FEEDS, Changes, Feed
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment, Kind, Message, Pushed, said_in
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.event_loop import yielding
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.intake.admission import admitted
from ghconv.intake.cursors import Cursor
from ghconv.intake.sweep_limits import Throttle, is_quiet
from ghconv.settings import Settings

OVERLAP = timedelta(minutes=2)  # An item can show in a list a little later than its time says.
RECHECK = timedelta(hours=1)
_ODD = "Polling could not read it, so a request in it may be unanswered. Ask again, and report the log."
_BROKEN = "The server fails when it is asked for this. Polling tries again, and hears the other threads."
_SHOWN_FOR = timedelta(days=7)
_LONGEST_GAP = timedelta(days=2)  # A rule gives up work that has waited longer.


class RepoFeeds:
    """Reads one repository's lists in one sweep. `cursor` and `versions` are to be kept afterwards."""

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
        """The new ETag of each list that was read."""
        self.listed: list[Message] = []
        """Every text that the lists showed, as it stands now. Some may have been edited."""
        self.unread: list[str] = []
        """The name of each row that could hold a request and could not be read."""
        self.broken: set[int] = set()
        """The numbers of the threads that a list has passed over for now."""

    async def has_news(self) -> bool:
        """Reads the lists of pull requests and issues, in one of which any activity moves its thread."""
        self.pulls = (await self._read(Feed.PULLS)).issues
        self._issues = (await self._read(Feed.ISSUES)).issues
        return bool(self.pulls or self._issues)

    @property
    def needs_reading(self) -> bool:
        """Says whether the other lists must be read even if those two show nothing new."""
        return self._recheck or not is_quiet(self._before)

    async def messages(self, repo: Repo, settings: Settings) -> list[Message]:
        """Returns the messages since the cursor's start that the cache has not seen, oldest first."""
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
        acts = filter(None, (event.message(self._repo) for event in events))
        found = [*found, *admitted(acts, settings)]

        # A transferred issue's comments come with new ids, though they were answered where it was.
        arrived = {e.issue.number: e.created_at for e in reversed(events) if e.name == "transferred"}
        unique = {}
        async for message in yielding(found):
            if self._is_new(message):
                arrived_at = arrived.get(message.thread.number, message.created_at)
                unique[message.key] = replace(message, transferred=message.created_at < arrived_at)
        return sorted(unique.values(), key=_as_written)

    async def failed_runs(self, read_at: datetime) -> list[Message]:
        """Returns the new failures of CI. They move no thread, so no other list tells that there are any.

        `read_at` is when the runs were last read.
        """
        since, runs, versions = read_at - RECHECK, list[FailedRun](), dict[str, str]()
        for feed in RUN_FEEDS:
            await self._throttle.take()
            name = f"{self._repo.id}:{feed}"
            changes = await self._github.changes(self._repo.name, feed, since, self._cache.etag(name))
            runs += reversed(changes.runs)
            if changes.version:
                versions[name] = changes.version
        self.versions |= versions  # If a later list fails, the runs of an earlier one are not stored.
        return list(filter(self._is_new, (run.message(self._repo) for run in runs)))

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


def _as_written(message: Message) -> tuple[datetime, bool, bool, int]:
    return message.created_at, message.kind is not Kind.OPENED, message.kind.is_lifecycle, message.id


def pushes(repo: Repo, pulls: Iterable[Issue], known: Mapping[int, str], known_at: datetime) -> list[Message]:
    """Returns a push for each open pull request whose head is not where it was known to be.

    A list does not say who pushed, and a head that is seen for the first time is not known to have moved.
    A head can move before its pull request's time does, so no push counts as older than `known_at`.
    """
    return [
        Pushed(pull.head_sha).message(pull.thread(repo), GHOST, max(pull.updated_at, known_at), pull.url)
        for pull in pulls
        if pull.state == "open" and pull.head_sha and known.get(pull.number, pull.head_sha) != pull.head_sha
    ]


class RunGaps:
    """Remembers since when a repository's workflow runs could not be read, so that a sweep can catch up.

    The cursor cannot tell, since it moves on with the other lists while GitHub refuses this one.
    """

    def __init__(self, database: Database) -> None:
        self._facts = Facts(database)

    async def last_read_at(self, cursor: Cursor) -> datetime:
        began = await self._facts.get(_gap_name(cursor))
        if began is None:
            return cursor.checked_at
        return max(datetime.fromisoformat(began), cursor.checked_at - _LONGEST_GAP)

    async def begin(self, cursor: Cursor) -> None:
        await self._facts.first(_gap_name(cursor), cursor.checked_at.isoformat())

    async def end(self, cursor: Cursor) -> None:
        """Ends the gap, if there is one. Call it only once the runs that were found are stored."""
        if await self._facts.get(_gap_name(cursor)):
            await self._facts.set(_gap_name(cursor), None)


def _gap_name(cursor: Cursor) -> str:
    return f"runs unread in {cursor.repo.id}"


class UnreadRows:
    """Has `status` show what polling could not read."""

    def __init__(self, database: Database) -> None:
        self._problems = Problems(database)

    async def report(self, repo: Repo, rows: Collection[str]) -> None:
        """Shows rows that were left out for good."""
        for row in rows:
            await self._problems.set(f"row:{repo.id}:{row}", f"{repo.name} ({row})", _ODD, _SHOWN_FOR)

    async def report_broken(self, repo: Repo, numbers: Collection[int]) -> None:
        """Shows the threads that are tried again, until a reading of the repository has none."""
        key = f"broken:{repo.id}:"
        if numbers:
            subject = ", ".join(f"{repo.name}#{number}" for number in sorted(numbers))
            await self._problems.set(key, subject, _BROKEN, _SHOWN_FOR)
        elif await self._problems.find(key):
            await self._problems.clear(key)
