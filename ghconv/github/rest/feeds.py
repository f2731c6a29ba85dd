"""A repository's lists of recent activity, read newest first down to a given time."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeAlias

from ghconv.domain.clock import stamp
from ghconv.domain.feeds import Changes, Feed
from ghconv.github.payloads import CommentJson, IssueEventJson, IssueJson, ReviewCommentJson
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.parsing import many

_Row: TypeAlias = IssueJson | CommentJson | IssueEventJson

# With the newest first, an edit made while we turn the pages repeats a row. The other way, it skips one.
_NEWEST_FIRST = {"sort": "updated", "direction": "desc"}
# The shape of its rows, its parameters, and whether it takes `since`.
_FEEDS: dict[Feed, tuple[type[_Row], Params, bool]] = {
    Feed.PULLS: (IssueJson, {"state": "all", **_NEWEST_FIRST}, False),
    Feed.ISSUES: (IssueJson, {"state": "all", **_NEWEST_FIRST}, True),
    Feed.COMMENTS: (CommentJson, _NEWEST_FIRST, True),
    Feed.REVIEW_COMMENTS: (ReviewCommentJson, _NEWEST_FIRST, True),
    Feed.EVENTS: (IssueEventJson, {}, False),
}


class FeedEndpoints(Endpoints):
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes:
        client, (shape, params, takes_since) = await self.client(repo), _FEEDS[feed]
        params = {**params, **({"since": stamp(since)} if takes_since else {}), "per_page": 100}
        url = client.url(repo_path(repo, *feed.split("/")), params)
        saved_url, etag, saved_digest = json.loads(version) if version else (None, None, None)
        first = await client.page(url, etag if saved_url == url else None)
        if first is None:
            return Changes()
        rows: list[_Row] = many(shape, first.content)
        newest = max(map(_time, rows), default=None)
        if not rows or _time(rows[-1]) >= since:
            async for page in client.pages(first.next_url):
                rows += many(shape, page)
                if rows and _time(rows[-1]) < since:
                    break
        changes = _values(feed, rows := [row for row in rows if _time(row) >= since])
        # An ETag is lost with its token, so it cannot be all that tells us that nothing has changed.
        digest = hashlib.sha256(repr(rows).encode()).hexdigest()[:16]
        news = Changes() if digest == saved_digest else changes
        return replace(news, newest=newest, version=json.dumps([url, first.etag, digest]))


def _time(row: _Row) -> datetime:
    return row.created_at if isinstance(row, IssueEventJson) else row.updated_at or row.created_at


def _values(feed: Feed, rows: Sequence[_Row]) -> Changes:
    return Changes(
        issues=tuple(row.value(is_pull=feed is Feed.PULLS) for row in rows if isinstance(row, IssueJson)),
        comments=tuple(
            (int(number), row.value())
            for row in rows
            # The number of a comment's thread is only to be had from a URL.
            if isinstance(row, CommentJson) and (number := row.thread_url.rpartition("/")[2]).isdecimal()
        ),
        events=tuple(event for row in rows if isinstance(row, IssueEventJson) and (event := row.value())),
    )
