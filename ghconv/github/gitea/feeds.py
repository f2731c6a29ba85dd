"""Builds GitHub's lists of recent activity from what Gitea has.

Gitea has no ETags, and lists review comments and events only thread by thread. So a feed's version holds the
time at which each row was last seen, and only the threads that have changed since are read.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import if_found
from ghconv.domain.feeds import Changes, Feed
from ghconv.domain.issues import Issue
from ghconv.domain.threads import ThreadRef
from ghconv.github.gitea.issues import IssueEndpoints
from ghconv.github.gitea.payloads import CommentJson, IssueJson
from ghconv.github.gitea.pulls import PullEndpoints
from ghconv.github.gitea.reviews import ReviewEndpoints
from ghconv.github.rest.client import repo_path

_SETTLED_AFTER = timedelta(seconds=5)  # Times are in whole seconds, so a row can change and look the same.


class FeedEndpoints(IssueEndpoints, PullEndpoints, ReviewEndpoints):
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes:
        settled = now() + self.clock_skew() - _SETTLED_AFTER
        with if_found():
            if feed is Feed.COMMENTS:
                rows = {row.id: row for row in await self._comments_since(repo, since)}
                ids, news = _unseen({id: _time(row) for id, row in rows.items()}, version, settled)
                return replace(
                    news, comments=tuple((rows[id].thread_number or 0, rows[id].value()) for id in ids)
                )
            threads = await self._threads_since(repo, feed, since)
            times = {number: issue.updated_at for number, issue in threads.items()}
            if feed is Feed.ISSUES:  # An edit to a comment does not move its thread, but a sweep must notice.
                for row in await self._comments_since(repo, since):
                    number = row.thread_number or 0
                    times[number] = max(_time(row), times.get(number, since))
            numbers, news = _unseen(times, version, settled)
            for number in numbers:
                with if_found():  # Or it was deleted since the list was read.
                    issue = threads.get(number) or await self.issue(ThreadRef(repo, number))
                    news = await self._with_thread(news, repo, feed, issue, since)
            return news
        await self._client.request("GET", repo_path(repo))  # The same 404 comes if we cannot see it.
        return Changes(switched_off=True)

    async def _with_thread(
        self, news: Changes, repo: str, feed: Feed, issue: Issue, since: datetime
    ) -> Changes:
        ref = ThreadRef(repo, issue.number)
        if feed is Feed.EVENTS:
            return replace(news, events=(*news.events, *await self.acts(repo, issue, since)))
        if feed is Feed.REVIEW_COMMENTS:
            comments = await self.review_comments(ref, None)
            recent = ((ref.number, c) for c in comments if max(c.created_at, c.changed_at or since) >= since)
            return replace(news, comments=(*news.comments, *recent))
        if feed is Feed.PULLS:  # Only its own record has its head.
            issue = replace(issue, head_sha=(await self.pull_row(ref)).head.sha)
        return replace(news, issues=(*news.issues, issue))

    async def _threads_since(self, repo: str, feed: Feed, since: datetime) -> dict[int, Issue]:
        only_pulls = {"type": "pulls"} if feed in (Feed.PULLS, Feed.REVIEW_COMMENTS) else {}
        params = {"state": "all", "since": stamp(since), **only_pulls}
        rows = self._client.each(IssueJson, repo_path(repo, "issues"), params)
        return {row.number: row.value() async for row in rows}

    async def _comments_since(self, repo: str, since: datetime) -> list[CommentJson]:
        rows = self._client.each(CommentJson, repo_path(repo, "issues", "comments"), {"since": stamp(since)})
        return [row async for row in rows if row.thread_number]


def _time(comment: CommentJson) -> datetime:
    return comment.changed_at or comment.created_at


def _unseen(
    times: Mapping[int, datetime], version: str | None, settled: datetime
) -> tuple[list[int], Changes]:
    """Returns the rows that the version lacks, and `Changes` with no rows yet but with the next version."""
    seen = json.loads(version) if version else {}
    stamps = {str(key): stamp(at) for key, at in times.items() if at < settled}
    unseen = [
        key for key, at in times.items() if not isinstance(seen, dict) or seen.get(str(key)) != stamp(at)
    ]
    return unseen, Changes(newest=max(times.values(), default=None), version=json.dumps(stamps))
