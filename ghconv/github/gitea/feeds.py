"""Builds GitHub's lists of recent activity from what Gitea has.

Gitea has no ETags, and lists review comments and events only thread by thread. So a feed's version holds the
time at which each row was last seen, and only the threads that have changed since are read.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.feeds import Changes, Feed
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Comment
from ghconv.domain.threads import ThreadRef
from ghconv.github.gitea.issues import GiteaIssues
from ghconv.github.gitea.payloads import CommentJson, IssueJson
from ghconv.github.gitea.pulls import GiteaPulls
from ghconv.github.gitea.reviews import GiteaReviews
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.rows import Rows, id_in

_FAULT = 500  # Gitea's status for a pull request whose branch it cannot read, for one.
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


class GiteaFeeds(GiteaIssues, GiteaPulls, GiteaReviews):
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes:
        seen = _Seen(version, settled=now() + self.clock_skew() - _SETTLED_AFTER)
        with if_found():
            if feed is Feed.COMMENTS:
                return await self._new_comments(repo, since, seen)
            return await self._news_of_threads(repo, feed, since, seen)
        await self.require_repo(repo)
        return Changes(switched_off=True)

    async def _new_comments(self, repo: str, since: datetime, seen: _Seen) -> Changes:
        rows = await self._comments_since(repo, since)
        listed = {comment.id: (number, comment) for number, comment in rows}
        times = {comment.id: _time(comment) for _, comment in listed.values()}
        comments = tuple(listed[key] for key in seen.lacks(times))
        return replace(seen.after(times), comments=comments, unread=tuple(map(id_in, rows.odd)))

    async def _news_of_threads(self, repo: str, feed: Feed, since: datetime, seen: _Seen) -> Changes:
        rows = await self._threads_since(repo, feed, since)
        threads = {issue.number: issue for issue in rows}
        times = {number: issue.updated_at for number, issue in threads.items()}
        if feed is Feed.ISSUES:  # An edit to a comment does not move its thread, but a sweep must notice.
            for number, comment in await self._comments_since(repo, since):
                times[number] = max(_time(comment), times.get(number, since))
        news, broken = Changes(), []
        for number in seen.lacks(times):
            try:
                with if_found():  # It may have been deleted since the list was read.
                    issue = threads.get(number) or await self.issue(ThreadRef(repo, number))
                    news = await self._with_thread(news, repo, feed, issue, since)
            except GitHubError as error:
                if error.code is not Code.VALIDATION and error.status != _FAULT:
                    raise
                broken.append(number)
        # The feed goes no further than a broken thread, so that the next sweep tries that one again.
        after = seen.after({number: at for number, at in times.items() if number not in broken})
        newest = min((times[number] for number in broken), default=after.newest)
        return replace(
            news,
            newest=newest,
            version=after.version,
            unread=tuple(map(id_in, rows.odd)),
            broken=tuple(broken),
        )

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

    async def _threads_since(self, repo: str, feed: Feed, since: datetime) -> Rows[Issue]:
        only_pulls = {"type": "pulls"} if feed in (Feed.PULLS, Feed.REVIEW_COMMENTS) else {}
        params = {"state": "all", "since": stamp(since), **only_pulls}
        rows = await self._client.all(IssueJson, repo_path(repo, "issues"), params)
        return rows.converted(IssueJson.value)

    async def _comments_since(self, repo: str, since: datetime) -> Rows[tuple[int, Comment]]:
        """Lists the comments since a time, each with the number of its thread."""
        endpoint = repo_path(repo, "issues", "comments")
        rows = await self._client.all(CommentJson, endpoint, {"since": stamp(since)})
        return Rows(((row.thread_number, row.value()) for row in rows if row.thread_number), rows.odd)


def _time(comment: Comment) -> datetime:
    return max(comment.created_at, comment.changed_at or comment.created_at)
