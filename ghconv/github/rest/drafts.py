"""Keeps a person's unsubmitted review comments out of a thread, though their token can read them."""

from collections.abc import Sequence

from ghconv.github.payloads import ReviewCommentJson, ReviewJson, person
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.markdown.marker import marker_in


class DraftEndpoints(Endpoints):
    async def without_drafts(self, repo: str, rows: Sequence[ReviewCommentJson]) -> list[ReviewCommentJson]:
        """A draft looks like any other comment, and only the state of its review tells them apart.

        Reviews are read only where the token's account has written something that ghconv did not.
        """
        unmarked = [row for row in rows if marker_in(row.body or "") is None]
        if not unmarked:
            return list(rows)
        client, me = await self.client(repo), await self.me()
        numbers = {row.thread_number for row in unmarked if person(row.user).is_same(me)}
        pending = {
            review.id
            for number in filter(None, numbers)
            for review in await client.all(ReviewJson, repo_path(repo, "pulls", number, "reviews"))
            if review.submitted_at is None
        }
        return [row for row in rows if row.pull_request_review_id not in pending]
