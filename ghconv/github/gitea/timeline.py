"""Reads a thread's timeline, which is where Gitea tells who did what, and when."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ghconv.domain.clock import stamp
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment, Kind
from ghconv.domain.threads import ThreadRef
from ghconv.github import payloads as github
from ghconv.github.gitea.client import PAGE_SIZE, GiteaEndpoints
from ghconv.github.gitea.payloads import DRAFT_PREFIX, CommentJson, writer
from ghconv.github.payloads import Id, LabelJson, Time, UserJson, subject_of
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.rows import Rows

_LIFECYCLE = {"close": Kind.CLOSED, "merge_pull": Kind.CLOSED, "reopen": Kind.REOPENED}


class ReviewJson(github.ReviewJson, kw_only=True):
    state: str
    comments_count: int = 0
    submitted_at: Time
    """It is when its draft was begun."""

    @property
    def is_submitted(self) -> bool:
        """The list also has drafts, and requests for a review."""
        return self.state in ("COMMENT", "APPROVED", "REQUEST_CHANGES")

    def value(self) -> Comment:
        return replace(self.submitted(self.submitted_at), author=writer(self.user))


class EntryJson(CommentJson, kw_only=True):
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


class TimelineEndpoints(GiteaEndpoints):
    async def review_rows(self, ref: ThreadRef) -> Rows[ReviewJson]:
        return await self._client.all(ReviewJson, repo_path(ref.repo, "pulls", ref.number, "reviews"))

    async def timeline(
        self, ref: ThreadRef, reviews: Sequence[ReviewJson], since: datetime | None = None
    ) -> list[EntryJson]:
        """Gitea takes the reviews' comments out of each page, so a page can be empty though more follow."""
        endpoint, entries = repo_path(ref.repo, "issues", ref.number, "timeline"), list[EntryJson]()
        gaps = sum(review.comments_count for review in reviews) // PAGE_SIZE
        params: Params = {"since": stamp(since)} if since else {}
        async for page in self._client.row_pages(EntryJson, endpoint, params, gaps=gaps):
            entries += page
        return entries

    async def acts(self, repo: str, issue: Issue, since: datetime) -> list[IssueEvent]:
        """Lists the closings, labels and so on, under the names that GitHub's list of events gives them."""
        ref = ThreadRef(repo, issue.number)
        entries = await self.timeline(ref, await self.review_rows(ref) if issue.is_pull else (), since)
        return [
            IssueEvent(
                act, issue, writer(entry.user), entry.created_at, subject_of(entry.label, entry.assignee)
            )
            for entry in entries
            if entry.created_at >= since and (act := entry.act_on(issue))
        ]


def ends_a_draft(old_title: str, new_title: str) -> bool:
    return bool(DRAFT_PREFIX.match(old_title)) and not DRAFT_PREFIX.match(new_title)
