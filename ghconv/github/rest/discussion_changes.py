"""Finds which discussions of many repositories have changed, for few points of GraphQL's quota.

A query costs a point for each hundred lists that it could open, and at least one. The length of an innermost
list is free. So one query serves many repositories, and none asks for more comments than it must.
https://docs.github.com/graphql/overview/rate-limits-and-query-limits-for-the-graphql-api
"""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ghconv.domain.discussions import DiscussionChanges, Watch
from ghconv.domain.feeds import Quota
from ghconv.github.payloads import Time
from ghconv.github.rest.client import Client, convert
from ghconv.github.rest.graphql import PAGE_INFO, Node, NodePage, failure_of, is_about_one_row

_LATEST = 25
"""Each look seeks replies in at most this many recent discussions of a repository."""
_MOST_OLDER = 1000
_FIRST_LANES = 3  # Most discussions have no more. The answer tells how many the others have.
_MOST_LANES = 200
_AT_ONCE = 50
_TIMES = "createdAt lastEditedAt"


class _Listed(Node):
    number: int
    updated_at: Time


class _Text(Node):
    created_at: Time
    last_edited_at: Time | None

    def is_since(self, since: datetime) -> bool:
        return (self.last_edited_at or self.created_at) >= since


class _Lane(_Text):
    replies: NodePage


class _RateLimit(Node):
    cost: int
    limit: int
    remaining: int
    reset_at: Time


class _LanePage(NamedTuple):
    """Names a page of one discussion's lanes."""

    watch: Watch
    number: int
    since: datetime
    size: int = _FIRST_LANES
    after: str | None = None
    seen: int = 0

    @property
    def selection(self) -> str:
        page = f"comments(first: {self.size}, after: {json.dumps(self.after)})"
        lanes = f"{page} {{ {PAGE_INFO} nodes {{ {_TIMES} replies(last: 20) {{ nodes {{ {_TIMES} }} }} }} }}"
        return _in_repo(self.watch, f"discussion(number: {self.number}) {{ {lanes} }}")


class DiscussionLook:
    """Holds what one batch of repositories has shown so far, and what that has cost."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._changed: dict[str, set[int]] = {}
        self._switched_off: list[str] = []
        self._odd: dict[str, list[int | None]] = {}
        self._points = 0
        self._quota: Quota | None = None

    async def find_changes(self, watches: Sequence[Watch]) -> DiscussionChanges:
        lane_pages: list[_LanePage] = []
        for watch, repo in zip(watches, await self._ask([_listing(w, None) for w in watches]), strict=True):
            if repo and not repo.get("hasDiscussionsEnabled"):
                self._switched_off.append(watch.repo)
            elif repo:
                lane_pages += await self._read_list(watch, convert(NodePage, repo.get("discussions")))
        while batch := lane_pages[:_AT_ONCE]:
            answers = zip(batch, await self._ask([lane_page.selection for lane_page in batch]), strict=True)
            next_pages = [self._read_lanes(lane_page, repo) for lane_page, repo in answers]
            lane_pages = [*lane_pages[_AT_ONCE:], *filter(None, next_pages)]
        return DiscussionChanges(
            changed=self._changed,
            switched_off=self._switched_off,
            odd=self._odd,
            points=self._points,
            quota=self._quota,
        )

    async def _read_list(self, watch: Watch, page: NodePage) -> list[_LanePage]:
        """Notes the discussions that GitHub counts as updated, and returns the others to look into."""
        rows = page.rows(_Listed)
        recent = {row.number for row in rows if row.updated_at >= watch.recent_since}
        while page.next_page and _reads_on(watch, rows):
            (repo,) = await self._ask([_listing(watch, page.next_page)])
            page = convert(NodePage, repo.get("discussions"))
            rows.add_page(page.rows(_Listed))
        self._odd[watch.repo] = [_number_in(row) for row in rows.odd]
        changed = self._changed[watch.repo] = {row.number for row in rows if row.updated_at >= watch.since}
        since = dict.fromkeys(recent.union(watch.numbers), watch.since)
        if watch.older_since:
            since = {row.number: watch.older_since for row in rows} | since
        return [_LanePage(watch, number, since[number]) for number in sorted(since.keys() - changed)]

    def _read_lanes(self, lane_page: _LanePage, repo: dict[str, Any]) -> _LanePage | None:
        """Notes a discussion that has a new or edited text, or else returns its next page if it has one."""
        if not repo.get("discussion"):  # It was deleted.
            return None
        page, watch = convert(NodePage, repo["discussion"].get("comments")), lane_page.watch
        lanes = page.rows(_Lane)
        texts = (text for lane in lanes for text in (lane, *lane.replies.rows(_Text)))
        if lanes.odd or any(text.is_since(lane_page.since) for text in texts):
            self._changed[watch.repo].add(lane_page.number)
            return None
        seen = lane_page.seen + lane_page.size
        size = min(max(page.total_count - seen, 1), 100)
        since: datetime | None = lane_page.since
        if seen >= _MOST_LANES and lane_page.number not in watch.numbers:
            since = watch.older_since  # Anyone can make a discussion long, so its end counts as an old one.
        if not (page.next_page and since):
            return None
        return _LanePage(watch, lane_page.number, since, size, page.next_page, seen)

    async def _ask(self, selections: Sequence[str]) -> list[dict[str, Any]]:
        """Returns each selection's repository, which is empty if it is gone or is refused to us."""
        fields = " ".join(f"r{index}: {selection}" for index, selection in enumerate(selections))
        query = f"query {{ rateLimit {{ cost limit remaining resetAt }} {fields} }}"
        data, errors = await self._client.graphql_answer(query, {})
        for error in errors:
            is_refused = error.get("path") and error.get("type") in ("FORBIDDEN", "NOT_FOUND")
            if not (is_refused or is_about_one_row(error)):
                raise failure_of(error)
        if data.get("rateLimit"):
            limit = convert(_RateLimit, data["rateLimit"])
            self._quota = Quota(limit.limit, limit.remaining, limit.reset_at)
            self._points += limit.cost
        else:  # An Enterprise Server can have its limits switched off.
            self._points += 1
        return [data.get(f"r{index}") or {} for index in range(len(selections))]


def _number_in(row: bytes) -> int | None:
    number = json.loads(row).get("number")
    return number if isinstance(number, int) else None


def _reads_on(watch: Watch, rows: Sequence[_Listed]) -> bool:
    """Says whether the next page of a repository's discussions is needed."""
    if watch.older_since and len(rows) < _MOST_OLDER:
        return True
    return bool(rows) and rows[-1].updated_at >= watch.since


def _listing(watch: Watch, after: str | None) -> str:
    order = "orderBy: {field: UPDATED_AT, direction: DESC}"
    page = f"discussions(first: {_LATEST}, after: {json.dumps(after)}, {order})"
    return _in_repo(watch, f"hasDiscussionsEnabled {page} {{ {PAGE_INFO} nodes {{ number updatedAt }} }}")


def _in_repo(watch: Watch, selection: str) -> str:
    owner, name = map(json.dumps, watch.repo.split("/"))
    return f"repository(owner: {owner}, name: {name}) {{ {selection} }}"
