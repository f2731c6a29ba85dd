"""Reads what it can of odd rows, where leaving one out would hide a person's words or repeat a post."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from ghconv.domain.messages import Comment, Kind
from ghconv.github.payloads import Id, IssueJson, PullLinkJson, WrittenJson, decode
from ghconv.text.marker import marker_in

_UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)


class _PostJson(WrittenJson, kw_only=True):
    """A comment, a review or an issue, with little more than its author and its text."""

    in_reply_to_id: Id | None = None
    number: int = 0
    title: str | None = None
    pull_request: PullLinkJson | None = None

    @property
    def is_marked(self) -> bool:
        return marker_in(self.body or "") is not None


def salvaged_comments(odd_rows: Sequence[bytes]) -> list[Comment]:
    """Returns main comments. Each counts as edited, since nothing shows that it was not."""
    return [
        post.comment(Kind.COMMENT, created_at=_UNKNOWN_TIME, changed_at=_UNKNOWN_TIME)
        for post in _posts(odd_rows)
        if post.body
    ]


def marked_posts(odd_rows: Sequence[bytes], kind: Kind) -> list[Comment]:
    """Returns the reviews or review comments that have a marker. Any other may be someone's draft."""
    posts = []
    for post in _posts(odd_rows):
        if post.is_marked:
            lane = (post.in_reply_to_id or post.id) if kind is Kind.REVIEW_COMMENT else None
            posts.append(post.comment(kind, created_at=_UNKNOWN_TIME, lane=lane))
    return posts


def marked_issues(odd_rows: Sequence[bytes]) -> list[IssueJson]:
    """Returns the issues that have a marker, since one of ours that is not found is opened again."""
    return [
        IssueJson(
            number=post.number,
            title=post.title,
            body=post.body,
            user=post.user,
            html_url=post.html_url,
            pull_request=post.pull_request,
            created_at=_UNKNOWN_TIME,
        )
        for post in _posts(odd_rows)
        if post.is_marked
    ]


def _posts(odd_rows: Sequence[bytes]) -> Iterator[_PostJson]:
    for row in odd_rows:
        with suppress(msgspec.DecodeError):
            yield decode(_PostJson, row)
