"""A repository's lists of recent activity, read newest first down to a given time."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from ghconv.domain.clock import stamp
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment
from ghconv.github.api import repo_path
from ghconv.github.client import Client, Params
from ghconv.github.parsing import many
from ghconv.github.payloads import CommentJson, IssueEventJson, IssueJson, ReviewCommentJson

T = TypeVar("T")

# With the newest first, an edit made while we turn the pages repeats a row. The other way, it skips one.
_NEWEST_FIRST = {"sort": "updated", "direction": "desc"}


@dataclass(frozen=True)
class Feed(Generic[T]):
    name: str
    params: Params
    takes_since: bool
    parse: Callable[[bytes], list[tuple[datetime, T | None]]]


@dataclass(frozen=True)
class Changes(Generic[T]):
    items: list[T]
    newest: datetime | None = None
    version: str | None = None
    """Give it to the next read, once the items are stored. If nothing has changed, that read is free."""


def _issues(content: bytes, *, is_pull: bool = False) -> list[tuple[datetime, Issue | None]]:
    issues = (row.value(is_pull=is_pull) for row in many(IssueJson, content))
    return [(issue.updated_at, issue) for issue in issues]


def _comments(shape: type[CommentJson], content: bytes) -> list[tuple[datetime, tuple[int, Comment] | None]]:
    """Each with the number of its thread, which is only to be had from a URL."""
    return [
        (row.updated_at or row.created_at, (int(number), row.value()) if number.isdecimal() else None)
        for row in many(shape, content)
        for number in [row.thread_url.rpartition("/")[2]]
    ]


def _events(content: bytes) -> list[tuple[datetime, IssueEvent | None]]:
    return [(row.created_at, row.value()) for row in many(IssueEventJson, content)]


ISSUES = Feed("issues", {"state": "all", **_NEWEST_FIRST}, True, _issues)
PULLS = Feed("pulls", {"state": "all", **_NEWEST_FIRST}, False, lambda page: _issues(page, is_pull=True))
COMMENTS = Feed("issues/comments", _NEWEST_FIRST, True, lambda page: _comments(CommentJson, page))
REVIEW_COMMENTS = Feed("pulls/comments", _NEWEST_FIRST, True, lambda page: _comments(ReviewCommentJson, page))
EVENTS = Feed("issues/events", {}, False, _events)


async def read_feed(
    client: Client, repo: str, feed: Feed[T], since: datetime, version: str | None
) -> Changes[T]:
    params = {**feed.params, **({"since": stamp(since)} if feed.takes_since else {}), "per_page": 100}
    url = client.url(repo_path(repo, *feed.name.split("/")), params)
    saved_url, etag = json.loads(version) if version else (None, None)
    first = await client.page(url, etag if saved_url == url else None)
    if first is None:
        return Changes([])
    rows = feed.parse(first.content)
    newest = max((at for at, _ in rows), default=None)
    if not rows or rows[-1][0] >= since:
        async for page in client.pages(first.next_url):
            rows += feed.parse(page)
            if rows and rows[-1][0] < since:
                break
    items = [item for at, item in rows if item is not None and at >= since]
    return Changes(items, newest, json.dumps([url, first.etag]))
