"""Reads and writes reviews, and reads a thread's timeline, where Gitea tells who did what and when.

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

from ghconv.domain.clock import stamp
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment, Hunk, Kind
from ghconv.domain.people import GHOST
from ghconv.domain.pulls import InlineComment
from ghconv.domain.threads import ThreadRef
from ghconv.github import payloads as github
from ghconv.github.gitea.client import PAGE_SIZE, GiteaEndpoints, cannot
from ghconv.github.gitea.payloads import DRAFT_PREFIX, CommentJson, writer
from ghconv.github.keywords import harmless_comment
from ghconv.github.payloads import Id, LabelJson, Payload, Time, UserJson, subject_of
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.pulls import no_such_lane
from ghconv.github.rest.rows import Rows
from ghconv.text.marker import marker_in

_LIFECYCLE = {"close": Kind.CLOSED, "merge_pull": Kind.CLOSED, "reopen": Kind.REOPENED}
_SUGGESTION = re.compile(r"^(`{3,})suggestion$", re.MULTILINE)


class ReviewJson(github.ReviewJson, kw_only=True):
    state: str
    comments_count: int = 0
    submitted_at: Time
    """Despite its name, this is when the review's draft was begun."""

    @property
    def is_submitted(self) -> bool:
        """Says whether it is a published review. The list also has drafts, and requests for a review."""
        return self.state in ("COMMENT", "APPROVED", "REQUEST_CHANGES")

    def value(self) -> Comment:
        return replace(self.submitted(self.submitted_at), author=writer(self.user))


class _TimelineJson(CommentJson, kw_only=True):
    type: str
    review_id: Id = 0
    label: LabelJson | None = None
    assignee: UserJson | None = None
    removed_assignee: bool = False
    old_title: str = ""
    new_title: str = ""

    def act_on(self, issue: Issue) -> Kind | None:
        if self.type == "label" and self.label and self.body == "1":  # A removal has an empty body.
            return Kind.LABELED
        if self.type == "assignees" and not self.removed_assignee:
            return Kind.ASSIGNED
        if self.type == "change_title" and issue.is_pull and ends_a_draft(self.old_title, self.new_title):
            return Kind.READY
        return _LIFECYCLE.get(self.type)


class GiteaTimeline(GiteaEndpoints):
    async def review_rows(self, ref: ThreadRef) -> Rows[ReviewJson]:
        return await self._client.all(ReviewJson, repo_path(ref.repo, "pulls", ref.number, "reviews"))

    async def timeline(
        self, ref: ThreadRef, reviews: Sequence[ReviewJson], since: datetime | None = None
    ) -> list[_TimelineJson]:
        """Reads every page. One can be empty though more follow, as Gitea takes review comments out."""
        endpoint, entries = repo_path(ref.repo, "issues", ref.number, "timeline"), list[_TimelineJson]()
        gaps = sum(review.comments_count for review in reviews) // PAGE_SIZE
        params: Params = {"since": stamp(since)} if since else {}
        async for page in self._client.row_pages(_TimelineJson, endpoint, params, gaps=gaps):
            entries += page
        return entries

    async def acts(self, repo: str, issue: Issue, since: datetime) -> list[IssueEvent]:
        """Lists the closings, labels and so on, under the names that GitHub's list of events gives them."""
        ref = ThreadRef(repo, issue.number)
        entries = await self.timeline(ref, await self.review_rows(ref) if issue.is_pull else (), since)
        found = []
        for entry in entries:
            if entry.created_at >= since and (act := entry.act_on(issue)):
                subject = subject_of(entry.label, entry.assignee)
                found.append(IssueEvent(act, issue, writer(entry.user), entry.created_at, subject))
        return found


def ends_a_draft(old_title: str, new_title: str) -> bool:
    return bool(DRAFT_PREFIX.match(old_title)) and not DRAFT_PREFIX.match(new_title)


class _MadeJson(Payload):
    created_at: Time


class _LineCommentJson(CommentJson, kw_only=True):
    pull_request_review_id: Id
    path: str
    position: int = 0
    """This is the line on the new side, and `original_position` is the line on the old one."""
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


class GiteaReviews(GiteaTimeline):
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
            raise no_such_lane(ref, lane)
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
        texts = (
            replace(shown.get(row.id) or row.value(), kind=Kind.REVIEW, id=row.id, is_approval=row.approves)
            for row in rows
        )
        comments = [await self._with_true_author(ref, text) for text in texts]
        return Rows(zip(rows, comments, strict=True), listed.odd)

    async def _with_true_author(self, ref: ThreadRef, text: Comment) -> Comment:
        """Credits GHOST with a text older than its repository. It was migrated, under anyone's account."""
        if ref.repo not in self._made_at:
            self._made_at[ref.repo] = (await self._client.get(_MadeJson, repo_path(ref.repo))).created_at
        return replace(text, author=GHOST) if text.created_at < self._made_at[ref.repo] else text

    @cached_property
    def _made_at(self) -> dict[str, datetime]:
        return {}

    async def _line_comments(self, ref: ThreadRef) -> Rows[tuple[_LineCommentJson, Comment]]:
        """Lists the published review comments, oldest first. Each dates from its review's submission."""
        submitted = await self._submitted(ref)
        dated = Rows[tuple[datetime, _LineCommentJson]](odd=submitted.odd)
        for listed, review in submitted:
            if listed.comments_count:
                rows = await self._comments_of(ref, listed)
                dated += [(max(row.created_at, review.created_at), row) for row in rows]
                dated.odd += rows.odd
        dated.sort(key=lambda each: (each[0], each[1].id))
        lanes = {row.place: row.id for _, row in reversed(dated)}
        placed = ((row, replace(row.in_lane(lanes[row.place]), created_at=at)) for at, row in dated)
        return Rows([(row, await self._with_true_author(ref, text)) for row, text in placed], dated.odd)

    async def _submit(self, ref: ThreadRef, review: Mapping[str, object]) -> ReviewJson:
        """Submits a review. Those of one pull request take turns, since they share the account's draft."""
        async with self._review_locks.setdefault((ref.repo.lower(), ref.number), asyncio.Lock()):
            await self._clear_draft(ref)
            endpoint = repo_path(ref.repo, "pulls", ref.number, "reviews")
            return await self._client.send(ReviewJson, "POST", endpoint, {**review, "event": "COMMENT"})

    async def _clear_draft(self, ref: ThreadRef) -> None:
        """Deletes a draft that a cut-off request of ours has left, and raises for a person's own draft.

        Gitea adds a review's comments to the account's draft one by one, and then publishes all of that.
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
    """Names the lines in a comment's text, as Gitea shows only one and has no button for a suggestion."""
    lines = f"lines {comment.start_line} to {comment.line}" if comment.start_line else f"line {comment.line}"
    body, count = _SUGGESTION.subn(rf"Suggested in place of {lines}:\n\n\1", comment.body)
    return f"This is about {lines}.\n\n{body}" if comment.start_line and not count else body


def _review_path(ref: ThreadRef, review: ReviewJson) -> str:
    return repo_path(ref.repo, "pulls", ref.number, "reviews", review.id)
