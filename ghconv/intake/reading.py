"""Turns one repository's lists of recent activity into the messages that webhooks would have brought."""

from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.cache import Cache
from ghconv.domain.cursors import Cursor
from ghconv.domain.errors import if_found
from ghconv.domain.feeds import Changes, Feed
from ghconv.domain.issues import IssueEvent
from ghconv.domain.messages import Comment, Kind, Message, said_in
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.github import GitHub
from ghconv.rules.verdict import is_review_label

OVERLAP = timedelta(minutes=2)  # An item can show in a list a little later than its time says.
RECHECK = timedelta(hours=1)


class RepoReading:
    def __init__(
        self, github: GitHub, cache: Cache, repo: Repo, cursor: Cursor, now: datetime, review_label: str
    ) -> None:
        self._github = github
        self._cache = cache
        self._repo = repo
        self._before = cursor
        self._review_label = review_label
        self._threads: dict[int, Thread | None] = {}
        # Each hour, read again without ETags all that changed since the last time: a deletion while
        # we turned the pages, or an item that showed very late, can slip past the cursors.
        self._recheck = now - cursor.rechecked_at >= RECHECK
        self.cursor = replace(cursor, rechecked_at=now) if self._recheck else cursor
        self.versions: dict[str, str] = {}

    async def messages(self) -> list[Message]:
        """Those since the start that the seen-set lacks, oldest first."""
        pulls = (await self._read(Feed.PULLS)).issues
        issues = [*pulls, *(await self._read(Feed.ISSUES)).issues]
        self._threads |= {issue.number: issue.thread(self._repo) for issue in issues}
        comments = [
            *(await self._read(Feed.COMMENTS)).comments,
            *(await self._read(Feed.REVIEW_COMMENTS)).comments,
        ]
        for pull in pulls:
            comments += [(pull.number, comment) for comment in await self._new_reviews(pull.number)]
        events = await self._events()

        found = [issue.opening(self._repo) for issue in issues]
        found += [event.message(self._repo) for event in events if self._matters(event)]
        for number, comment in comments:
            if self._is_new(comment) and (thread := await self._thread(number)):
                found.append(said_in(thread, comment))

        # A transferred issue's comments come with new ids, though they were answered where it was.
        arrived = {
            event.issue.number: event.created_at for event in reversed(events) if event.name == "transferred"
        }
        unique = {
            message.key: replace(
                message,
                transferred=message.created_at < arrived.get(message.thread.number, message.created_at),
            )
            for message in found
            if self._is_new(message)
        }
        return sorted(
            unique.values(),
            key=lambda m: (m.created_at, m.kind is not Kind.OPENED, m.kind.is_lifecycle, m.id),
        )

    def _matters(self, event: IssueEvent) -> bool:
        asks = event.labels_an_open_pull and is_review_label(event.label, self._review_label)
        return asks or event.name in (Kind.CLOSED, Kind.REOPENED)

    def _is_new(self, comment: Comment) -> bool:
        return comment.created_at >= self._before.started_at and not self._cache.seen(comment.key)

    async def _read(self, feed: Feed) -> Changes:
        before, name = self._before, f"{self._repo.id}:{feed}"
        position = before.positions.get(feed, before.started_at)
        since, version = position - OVERLAP, self._cache.etag(name)
        if self._recheck:
            since, version = min(since, before.rechecked_at - RECHECK), None
        changes = await self._github.changes(self._repo.name, feed, since, version)
        # The cursor follows GitHub's times and not our clock, so an idle list keeps its URL and ETag.
        if changes.newest and changes.newest > position:
            self.cursor = replace(self.cursor, positions={**self.cursor.positions, feed: changes.newest})
        if changes.version:
            self.versions[name] = changes.version
        return changes

    async def _events(self) -> tuple[IssueEvent, ...]:
        with if_found():  # Not every server lists them.
            return (await self._read(Feed.EVENTS)).events
        return ()

    async def _new_reviews(self, number: int) -> list[Comment]:
        """With their comments, which keep the time when they were drafted but count from the review's."""
        ref, found = ThreadRef(self._repo.name, number), []
        for review in filter(self._is_new, await self._github.reviews(ref)):
            drafted = await self._github.review_comments(ref, review.id)
            found += [review, *(replace(comment, created_at=review.created_at) for comment in drafted)]
        return found

    async def _thread(self, number: int) -> Thread | None:
        if number not in self._threads:
            self._threads[number] = None
            with if_found():  # Or it was deleted since the list was read.
                issue = await self._github.issue(ThreadRef(self._repo.name, number))
                self._threads[number] = issue.thread(self._repo)
        return self._threads[number]
