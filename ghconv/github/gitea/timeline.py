"""Reads a thread's timeline, which is where Gitea tells who did what, and when."""

from datetime import datetime

from ghconv.domain.clock import stamp
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Kind
from ghconv.domain.threads import ThreadRef
from ghconv.github.gitea.client import GiteaEndpoints
from ghconv.github.gitea.payloads import DRAFT_PREFIX, CommentJson, writer
from ghconv.github.payloads import Id, LabelJson, UserJson, subject_of
from ghconv.github.rest.client import repo_path

_LIFECYCLE = {"close": Kind.CLOSED, "merge_pull": Kind.CLOSED, "reopen": Kind.REOPENED}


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
    async def timeline(self, ref: ThreadRef, since: datetime | None = None) -> list[EntryJson]:
        endpoint, params = (
            repo_path(ref.repo, "issues", ref.number, "timeline"),
            since and {"since": stamp(since)},
        )
        return [entry async for entry in self._client.each(EntryJson, endpoint, params or None)]

    async def acts(self, repo: str, issue: Issue, since: datetime) -> list[IssueEvent]:
        """Lists the closings, labels and so on, under the names that GitHub's list of events gives them."""
        return [
            IssueEvent(
                act, issue, writer(entry.user), entry.created_at, subject_of(entry.label, entry.assignee)
            )
            for entry in await self.timeline(ThreadRef(repo, issue.number), since)
            if entry.created_at >= since and (act := entry.act_on(issue))
        ]


def ends_a_draft(old_title: str, new_title: str) -> bool:
    return bool(DRAFT_PREFIX.match(old_title)) and not DRAFT_PREFIX.match(new_title)
