"""Reads and writes reviews.

Gitea has no review threads. It shows the comments on one line together, so those are a lane here, and a
reply is a new review with one comment on that line.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from weakref import WeakValueDictionary

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.messages import Comment, Hunk, Kind
from ghconv.domain.people import GHOST
from ghconv.domain.pulls import InlineComment
from ghconv.domain.threads import ThreadRef
from ghconv.github.gitea.client import cannot
from ghconv.github.gitea.payloads import CommentJson, writer
from ghconv.github.gitea.references import harmless_comment
from ghconv.github.gitea.timeline import ReviewJson, TimelineEndpoints
from ghconv.github.payloads import Id, Payload, Time, UserJson
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.rows import Rows
from ghconv.text.marker import marker_in

_SUGGESTION = re.compile(r"^(`{3,})suggestion$", re.MULTILINE)


class _MadeJson(Payload):
    created_at: Time


class _LineCommentJson(CommentJson, kw_only=True):
    pull_request_review_id: Id
    path: str
    position: int = 0
    """It is the line on the new side, and `original_position` that on the old one."""
    original_position: int = 0
    diff_hunk: str = ""
    resolver: UserJson | None = None

    @property
    def place(self) -> tuple[str, int, int]:
        return self.path, self.position, self.original_position

    def in_lane(self, lane: int) -> Comment:
        """Links to the page of files, since its link to the main page would pass for a main comment's."""
        comment, hunk = self.value(), Hunk(self.path, self.position or self.original_position, self.diff_hunk)
        url = comment.url.replace("#", "/files#")
        return replace(comment, kind=Kind.REVIEW_COMMENT, lane=lane, hunk=hunk, url=url)


class ReviewEndpoints(TimelineEndpoints):
    async def reviews(self, ref: ThreadRef) -> Rows[Comment]:
        found = await self._submitted(ref)
        return found.converted(lambda each: each[1])

    async def review_comments(self, ref: ThreadRef, review_id: int | None) -> Rows[Comment]:
        found = await self._line_comments(ref)
        wanted = (comment for row, comment in found if review_id in (None, row.pull_request_review_id))
        return Rows(wanted, found.odd)

    async def resolved_lanes(self, ref: ThreadRef) -> frozenset[int]:
        found = await self._line_comments(ref)
        return frozenset(comment.lane for row, comment in found if row.resolver and comment.lane)

    async def resolve_lane(self, ref: ThreadRef, lane: int) -> None:
        raise cannot("resolve a conversation", "A person can, on the pull request's page.")

    async def create_review(
        self, ref: ThreadRef, sha: str, body: str, comments: Sequence[InlineComment]
    ) -> Comment:
        placed = [
            {"path": each.path, "new_position": each.line, "body": await harmless_comment(_spelt_out(each))}
            for each in comments
        ]
        given = {"commit_id": sha, "body": await harmless_comment(body), "comments": placed}
        return (await self._submit(ref, given)).value()

    async def reply_in_lane(self, ref: ThreadRef, body: str, lane: int) -> Comment:
        first = next((row for row, _ in await self._line_comments(ref) if row.id == lane), None)
        if first is None:
            raise GitHubError(Code.NOT_FOUND, f"{ref} has no review thread that begins with comment {lane}.")
        place = dict(zip(("path", "new_position", "old_position"), first.place, strict=True))
        review = await self._submit(ref, {"comments": [{**place, "body": await harmless_comment(body)}]})
        try:
            return (await self._comments_of(ref, review))[-1].in_lane(lane)
        except (GitHubError, IndexError):
            # An error that is final would have the reply, which is posted, sent to the main comments too.
            raise GitHubError(Code.UNAVAILABLE, "The reply was posted, but cannot be read back.") from None

    async def _submitted(self, ref: ThreadRef) -> Rows[tuple[ReviewJson, Comment]]:
        """Takes each review from the timeline. The list has its text before any edit, and no true time."""
        listed = await self.review_rows(ref)
        rows = [row for row in listed if row.is_submitted]
        entries = await self.timeline(ref, listed) if rows else ()
        shown = {entry.review_id: entry.value() for entry in entries if entry.type == "review"}
        texts = (replace(shown.get(row.id) or row.value(), kind=Kind.REVIEW, id=row.id) for row in rows)
        comments = [await self._with_true_author(ref, text) for text in texts]
        return Rows(zip(rows, comments, strict=True), listed.odd)

    async def _with_true_author(self, ref: ThreadRef, text: Comment) -> Comment:
        """What is older than its repository was migrated, and can bear the account of whoever did that."""
        if ref.repo not in self._made_at:
            self._made_at[ref.repo] = (await self._client.get(_MadeJson, repo_path(ref.repo))).created_at
        return replace(text, author=GHOST) if text.created_at < self._made_at[ref.repo] else text

    @cached_property
    def _made_at(self) -> dict[str, datetime]:
        return {}

    async def _line_comments(self, ref: ThreadRef) -> Rows[tuple[_LineCommentJson, Comment]]:
        """Returns the published ones, oldest first. Each counts from when its review was submitted."""
        submitted = await self._submitted(ref)
        dated = Rows[tuple[datetime, _LineCommentJson]](odd=submitted.odd)
        for listed, review in submitted:
            if listed.comments_count:
                rows = await self._comments_of(ref, listed)
                dated.add_page(
                    Rows(((max(row.created_at, review.created_at), row) for row in rows), rows.odd)
                )
        dated.sort(key=lambda each: (each[0], each[1].id))
        lanes = {row.place: row.id for _, row in reversed(dated)}
        placed = ((row, replace(row.in_lane(lanes[row.place]), created_at=at)) for at, row in dated)
        return Rows([(row, await self._with_true_author(ref, text)) for row, text in placed], dated.odd)

    async def _submit(self, ref: ThreadRef, review: Mapping[str, object]) -> ReviewJson:
        """An account has one draft in each pull request, so only reviews of the same one must take turns."""
        async with self._review_locks.setdefault((ref.repo.lower(), ref.number), asyncio.Lock()):
            await self._clear_draft(ref)
            endpoint = repo_path(ref.repo, "pulls", ref.number, "reviews")
            return await self._client.send(ReviewJson, "POST", endpoint, {**review, "event": "COMMENT"})

    async def _clear_draft(self, ref: ThreadRef) -> None:
        """Gitea adds a review's comments to the account's draft one by one, and then publishes all of that.

        So a request of ours that was cut off leaves a draft, and a person's own draft must not go out.
        """
        me = await self.me()
        reviews = await self.review_rows(ref)
        reviews.require_readable(f"an unfinished review in {ref}", holding="PENDING")
        for draft in reviews:
            if draft.state == "PENDING" and writer(draft.user).is_same(me):
                comments = await self._comments_of(ref, draft)
                comments.require_readable(f"an unfinished review in {ref}")
                texts = [draft.body, *(row.body for row in comments)]
                if not all(marker_in(text) for text in texts if text):
                    problem = f"The token's owner has an unfinished review in {ref}."
                    raise GitHubError(Code.VALIDATION, f"{problem} They must submit or discard it first.")
                await self._client.request("DELETE", _review_path(ref, draft))

    @cached_property
    def _review_locks(self) -> WeakValueDictionary[tuple[str, int], asyncio.Lock]:
        return WeakValueDictionary()

    async def _comments_of(self, ref: ThreadRef, review: ReviewJson) -> Rows[_LineCommentJson]:
        return await self._client.first_rows(_LineCommentJson, f"{_review_path(ref, review)}/comments")


def _spelt_out(comment: InlineComment) -> str:
    """Gitea puts a comment on one line and has no button for a suggestion, so the text must say more."""
    lines = f"lines {comment.start_line} to {comment.line}" if comment.start_line else f"line {comment.line}"
    body, count = _SUGGESTION.subn(rf"Suggested in place of {lines}:\n\n\1", comment.body)
    return f"This is about {lines}.\n\n{body}" if comment.start_line and not count else body


def _review_path(ref: ThreadRef, review: ReviewJson) -> str:
    return repo_path(ref.repo, "pulls", ref.number, "reviews", review.id)
