"""Builds GitHub's lists of recent activity from what Gitea has.

Gitea has no ETags, and lists review comments and events only thread by thread. So a feed's version holds the
time at which each row was last seen, and only the threads that have changed since are read.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import if_found
from ghconv.domain.feeds import Changes, Feed
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Comment
from ghconv.domain.threads import ThreadRef
from ghconv.github.gitea.issues import IssueEndpoints
from ghconv.github.gitea.payloads import CommentJson, IssueJson
from ghconv.github.gitea.pulls import PullEndpoints
from ghconv.github.gitea.reviews import ReviewEndpoints
from ghconv.github.rest.client import repo_path

_SETTLED_AFTER = timedelta(seconds=5)  # Times are in whole seconds, so a row can change and look the same.


class _Seen:
    """Holds a feed's version. Its methods take the time at which each row of the feed last changed."""

    def __init__(self, version: str | None, settled: datetime) -> None:
        self._rows, self._settled = set((version or "").split()), settled

    def lacks(self, times: Mapping[int, datetime]) -> list[int]:
        return [key for key, at in times.items() if f"{key}@{stamp(at)}" not in self._rows]

    def after(self, times: Mapping[int, datetime]) -> Changes:
        """Returns `Changes` that have the next version, and no rows yet."""
        rows = " ".join(f"{key}@{stamp(at)}" for key, at in times.items() if at < self._settled)
        return Changes(newest=max(times.values(), default=None), version=rows or None)


class FeedEndpoints(IssueEndpoints, PullEndpoints, ReviewEndpoints):
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes:
        seen = _Seen(version, settled=now() + self.clock_skew() - _SETTLED_AFTER)
        with if_found():
            if feed is Feed.COMMENTS:
                return await self._new_comments(repo, since, seen)
            return await self._news_of_threads(repo, feed, since, seen)
        await self._client.request("GET", repo_path(repo))  # The same 404 comes if we cannot see it.
        return Changes(switched_off=True)

    async def _new_comments(self, repo: str, since: datetime, seen: _Seen) -> Changes:
        listed = {
            comment.id: (number, comment) for number, comment in await self._comments_since(repo, since)
        }
        times = {comment.id: _time(comment) for _, comment in listed.values()}
        return replace(seen.after(times), comments=tuple(listed[key] for key in seen.lacks(times)))

    async def _news_of_threads(self, repo: str, feed: Feed, since: datetime, seen: _Seen) -> Changes:
        threads = await self._threads_since(repo, feed, since)
        times = {number: issue.updated_at for number, issue in threads.items()}
        if feed is Feed.ISSUES:  # An edit to a comment does not move its thread, but a sweep must notice.
            for number, comment in await self._comments_since(repo, since):
                times[number] = max(_time(comment), times.get(number, since))
        news = seen.after(times)
        for number in seen.lacks(times):
            with if_found():  # Or it was deleted since the list was read.
                issue = threads.get(number) or await self.issue(ThreadRef(repo, number))
                news = await self._with_thread(news, repo, feed, issue, since)
        return news

    async def _with_thread(
        self, news: Changes, repo: str, feed: Feed, issue: Issue, since: datetime
    ) -> Changes:
        """Adds what this feed shows of one thread."""
        ref = ThreadRef(repo, issue.number)
        if feed is Feed.EVENTS:
            return replace(news, events=(*news.events, *await self.acts(repo, issue, since)))
        if feed is Feed.REVIEW_COMMENTS:
            recent = [(ref.number, c) for c in await self.review_comments(ref, None) if _time(c) >= since]
            return replace(news, comments=(*news.comments, *recent))
        if feed is Feed.PULLS:  # Only its own record has its head.
            issue = replace(issue, head_sha=(await self.pull_row(ref)).head.sha)
        return replace(news, issues=(*news.issues, issue))

    async def _threads_since(self, repo: str, feed: Feed, since: datetime) -> dict[int, Issue]:
        only_pulls = {"type": "pulls"} if feed in (Feed.PULLS, Feed.REVIEW_COMMENTS) else {}
        params = {"state": "all", "since": stamp(since), **only_pulls}
        rows = self._client.each(IssueJson, repo_path(repo, "issues"), params)
        return {row.number: row.value() async for row in rows}

    async def _comments_since(self, repo: str, since: datetime) -> list[tuple[int, Comment]]:
        """Returns each with the number of its thread."""
        rows = self._client.each(CommentJson, repo_path(repo, "issues", "comments"), {"since": stamp(since)})
        return [(row.thread_number, row.value()) async for row in rows if row.thread_number]


def _time(comment: Comment) -> datetime:
    return max(comment.created_at, comment.changed_at or comment.created_at)
