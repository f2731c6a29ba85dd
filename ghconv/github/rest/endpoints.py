from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from ghconv.domain.messages import Comment, Kind
from ghconv.domain.people import Person
from ghconv.github.payloads import (
    Id,
    IssueJson,
    PullLinkJson,
    ReviewCommentJson,
    ReviewJson,
    WrittenJson,
    decode,
    person,
)
from ghconv.github.rest.client import Client, repo_path
from ghconv.github.rest.rows import id_in
from ghconv.markdown.marker import marker_in

_UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)


class _PostJson(WrittenJson, kw_only=True):
    """A comment, a review or an issue, with only what it takes to know it for ours."""

    in_reply_to_id: Id | None = None
    number: int = 0
    title: str | None = None
    pull_request: PullLinkJson | None = None


class Endpoints:
    """Implements one part of the API. The provider that mixes it in says which credential reaches what."""

    async def client(self, where: str | None) -> Client:
        """Returns the client for `owner/name`, for an owner, or for nothing in particular."""
        raise NotImplementedError

    async def me(self) -> Person:
        raise NotImplementedError

    async def without_drafts(self, repo: str, rows: Sequence[ReviewCommentJson]) -> list[ReviewCommentJson]:
        """Leaves out a person's unsubmitted review comments, which their own token can read.

        A draft looks like any other comment, and only the state of its review tells them apart.
        Reviews are read only where the token's account has written something that ghconv did not.
        """
        unmarked = [row for row in rows if marker_in(row.body or "") is None]
        if not unmarked:
            return list(rows)
        client, me = await self.client(repo), await self.me()
        numbers = {row.thread_number for row in unmarked if person(row.user).is_same(me)}
        drafts: set[int | None] = set()
        for number in filter(None, numbers):
            reviews = await client.all(ReviewJson, repo_path(repo, "pulls", number, "reviews"))
            drafts.update(review.id for review in reviews if review.submitted_at is None)
            drafts.update(filter(None, map(id_in, reviews.odd)))  # One that cannot be read may be a draft.
        return [
            row
            for row in rows
            if row.pull_request_review_id not in drafts or not person(row.user).is_same(me)
        ]


def marked_posts(odd_rows: Sequence[bytes], kind: Kind) -> list[Comment]:
    posts = []
    for post in _marked(odd_rows):
        lane = (post.in_reply_to_id or post.id) if kind is Kind.REVIEW_COMMENT else None
        posts.append(post.comment(kind, created_at=_UNKNOWN_TIME, lane=lane))
    return posts


def marked_issues(odd_rows: Sequence[bytes]) -> list[IssueJson]:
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
        for post in _marked(odd_rows)
    ]


def _marked(odd_rows: Sequence[bytes]) -> Iterator[_PostJson]:
    """Reads what it can of the odd rows that have a marker, since a post that is not found is sent again."""
    for row in odd_rows:
        with suppress(msgspec.DecodeError):
            post = decode(_PostJson, row)
            if marker_in(post.body or ""):
                yield post
