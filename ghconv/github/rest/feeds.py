"""Reads a repository's lists of recent activity, newest first, down to a given time."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeAlias

import msgspec

from ghconv.domain.clock import stamp
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.feeds import COULD_NOT_START, Changes, Feed
from ghconv.event_loop import off_loop
from ghconv.github.payloads import (
    CommentJson,
    IssueEventJson,
    IssueJson,
    RepoJson,
    ReviewCommentJson,
    WorkflowRunJson,
)
from ghconv.github.rest.client import Client, Params, RawPage, parse, parse_rows, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.rows import Rows, id_in

_Row: TypeAlias = IssueJson | CommentJson | IssueEventJson

# With the newest first, an edit made while we turn the pages repeats a row. The other way, it skips one.
_NEWEST_FIRST = {"sort": "updated", "direction": "desc"}
# For each feed, this has the shape of its rows, its parameters, and whether it takes `since`.
_FEEDS: dict[Feed, tuple[type[_Row], Params, bool]] = {
    Feed.PULLS: (IssueJson, {"state": "all", **_NEWEST_FIRST}, False),
    Feed.ISSUES: (IssueJson, {"state": "all", **_NEWEST_FIRST}, True),
    Feed.COMMENTS: (CommentJson, _NEWEST_FIRST, True),
    Feed.REVIEW_COMMENTS: (ReviewCommentJson, _NEWEST_FIRST, True),
    Feed.EVENTS: (IssueEventJson, {}, False),
}
LONGEST_RUN = timedelta(days=1)


class FeedEndpoints(Endpoints):
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes:
        """Reads what is new in a list. A version holds an address, its ETag, and a digest of its rows.

        A refusal costs quota and a 304 does not. So while a list is switched off, its version is that of
        the repository's own record, which changes when the list is switched on.
        """
        client = await self.client(repo)
        _, params, takes_since = _FEEDS[feed]
        params = {**params, **({"since": stamp(since)} if takes_since else {}), "per_page": 100}
        url, record_url = client.url(repo_path(repo, *feed.split("/")), params), client.url(repo_path(repo))
        saved_url, etag, saved_digest = json.loads(version) if version else (None, None, None)
        if saved_url == record_url:
            record = await client.page(record_url, etag)
            if record is None or _is_off(feed, record):
                return _switched_off(feed, record_url, record)
        try:
            first = await client.page(url, etag if saved_url == url else None)
        except GitHubError as error:
            if error.retryable or error.code not in (Code.NOT_FOUND, Code.AUTH):
                raise
            # The same 404 comes for a repository that cannot be seen, and then this read fails too.
            record = await client.page(record_url)
            if error.code is Code.AUTH and not (record and _is_off(feed, record)):
                raise
            return _switched_off(feed, record_url, record)
        return await self._news(repo, feed, since, url, first, saved_digest) if first else Changes()

    async def failed_runs(self, repo: str, conclusion: str, since: datetime, version: str | None) -> Changes:
        """Lists failed runs. GitHub orders them by when they began, so the list is read well past `since`."""
        client, rows = await self.client(repo), list[WorkflowRunJson]()
        endpoint = repo_path(repo, "actions", "runs")
        status, begun_since = conclusion, since - LONGEST_RUN
        if conclusion == COULD_NOT_START:  # GitHub has no filter for it, but such a run ends as it begins.
            status, begun_since = "completed", since
        url = client.url(endpoint, {"status": status, "per_page": 100})
        page = first = await client.page(url, version)
        if first is None:
            return Changes()
        while page:
            rows += await off_loop(parse_rows, WorkflowRunJson, page.content, endpoint, "workflow_runs")
            goes_on = not rows or (rows[-1].created_at or since) >= begun_since
            page = await client.page(page.next_url) if goes_on and page.next_url else None
        failures = (row.failure() for row in rows if row.conclusion == conclusion)
        runs = tuple(run for run in failures if run and run.ended_at >= since)
        return Changes(runs=runs, version=first.etag)

    async def _news(
        self, repo: str, feed: Feed, since: datetime, url: str, first: RawPage, saved_digest: str | None
    ) -> Changes:
        listed = await _rows_down_to(since, await self.client(repo), repo, feed, first)
        newest, unread = max(map(_time, listed), default=None), tuple(map(id_in, listed.odd))
        rows = [row for row in listed if _time(row) >= since]
        if feed is Feed.REVIEW_COMMENTS:
            rows = [*await self.without_drafts(repo, [r for r in rows if isinstance(r, ReviewCommentJson)])]
        # An ETag is lost with its token, so it cannot be all that tells us that nothing has changed.
        digest = hashlib.sha256(msgspec.json.encode(rows)).hexdigest()[:16]
        news = Changes() if digest == saved_digest else await off_loop(_values, feed, rows)
        return replace(news, newest=newest, unread=unread, version=json.dumps([url, first.etag, digest]))


async def _rows_down_to(since: datetime, client: Client, repo: str, feed: Feed, first: RawPage) -> Rows[_Row]:
    shape, source = _FEEDS[feed][0], repo_path(repo, *feed.split("/"))
    rows: Rows[_Row] = parse_rows(shape, first.content, source)
    if not rows or _time(rows[-1]) >= since:
        async for page in client.pages(first.next_url):
            rows.add_page(parse_rows(shape, page, source))
            if rows and _time(rows[-1]) < since:
                break
    return rows


def _is_off(feed: Feed, record: RawPage) -> bool:
    """Says whether a list is switched off. Those of comments and events serve both kinds, so never are."""
    repo = parse(RepoJson, record.content)
    if feed in (Feed.PULLS, Feed.REVIEW_COMMENTS):
        return not repo.has_pull_requests
    return feed is Feed.ISSUES and not repo.has_issues


def _switched_off(feed: Feed, record_url: str, record: RawPage | None) -> Changes:
    """Reports a missing list. Unless the record says that it is off, the next read asks for it again."""
    version = json.dumps([record_url, record.etag, None]) if record and _is_off(feed, record) else None
    return Changes(switched_off=True, version=version)


def _time(row: _Row) -> datetime:
    return row.created_at if isinstance(row, IssueEventJson) else row.updated_at or row.created_at


def _values(feed: Feed, rows: Sequence[_Row]) -> Changes:
    return Changes(
        issues=tuple(row.value(is_pull=feed is Feed.PULLS) for row in rows if isinstance(row, IssueJson)),
        comments=tuple(
            (row.thread_number, row.value())
            for row in rows
            if isinstance(row, CommentJson) and row.thread_number
        ),
        events=tuple(event for row in rows if isinstance(row, IssueEventJson) and (event := row.value())),
    )
