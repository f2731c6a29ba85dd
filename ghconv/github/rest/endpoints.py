from collections.abc import Sequence

from ghconv.domain.people import Person
from ghconv.github.payloads import (
    ReviewCommentJson,
    ReviewJson,
    person,
)
from ghconv.github.rest.client import Client, repo_path
from ghconv.github.rest.rows import id_in
from ghconv.text.marker import marker_in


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
