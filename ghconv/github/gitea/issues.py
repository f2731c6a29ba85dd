"""Reads and writes Gitea's issues, labels and main comments."""

from collections.abc import Iterable, Sequence

from ghconv.domain.errors import GONE, Code, GitHubError, if_allowed, if_found
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter, Label
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment, Kind, Message, comment_at
from ghconv.domain.threads import ThreadRef, owner_of
from ghconv.github.gitea.client import GiteaEndpoints
from ghconv.github.gitea.payloads import DRAFT_PREFIX, CommentJson, IssueJson, LabelJson, titled
from ghconv.github.keywords import harmless_comment
from ghconv.github.payloads import IdJson
from ghconv.github.rest.client import parse_record, path, repo_path
from ghconv.github.rest.issues import first_issues
from ghconv.github.rest.rows import salvaged_comments


class GiteaIssues(GiteaEndpoints):
    async def issue(self, ref: ThreadRef) -> Issue:
        try:
            return (await self._client.get(IssueJson, repo_path(ref.repo, "issues", ref.number))).value()
        except GitHubError as error:
            if error.status == 404 and await self._sees_every_thread(ref.repo):
                why = f"{ref.repo} has no issue or pull request {ref.number}. It may have been deleted."
                raise GitHubError(Code.NOT_FOUND, why, status=GONE) from None
            raise

    async def _sees_every_thread(self, repo: str) -> bool:
        """Says whether a 404 can only mean a deleted thread. Gitea gives it too for one we may not read."""
        with if_found():
            for kind in ("issues", "pulls"):
                await self._client.first_rows(IdJson, repo_path(repo, "issues"), {"type": kind, "limit": 1})
            return True
        return False

    async def issues(self, repo: str, wanted: IssueFilter, max_results: int) -> Listing[Issue]:
        filters = {"state": wanted.state, "created_by": wanted.author, "assigned_by": wanted.assignee}
        params = {"type": "issues", **{key: value for key, value in filters.items() if value}}
        pages = self._client.row_pages(IssueJson, repo_path(repo, "issues"), params)
        # Gitea's own filter ignores a label that it does not know, and so lists too much.
        return await first_issues(pages, lambda issue: has_labels(issue, wanted.labels), max_results)

    async def create_issue(
        self, repo: str, title: str, body: str, labels: Sequence[str], assignees: Sequence[str]
    ) -> Issue:
        given = {"title": title, "body": body, "assignees": list(assignees)}
        ids = {"labels": await self._label_ids(repo, labels)}
        return (await self._client.send(IssueJson, "POST", repo_path(repo, "issues"), given | ids)).value()

    async def update_issue(self, ref: ThreadRef, edit: IssueEdit) -> Issue:
        """Updates an issue. It leaves out `state_reason`, which Gitea does not have."""
        at = (ref.repo, "issues", ref.number)
        if added := await self._label_ids(ref.repo, edit.add_labels):
            await self._client.request("POST", repo_path(*at, "labels"), {"labels": added})
        if edit.remove_labels:
            present = await self._client.all(LabelJson, repo_path(*at, "labels"))
            for label in _ids(present, edit.remove_labels):
                await self._client.request("DELETE", repo_path(*at, "labels", label))
        fields: dict[str, object] = {"title": edit.title, "body": edit.body, "state": edit.state}
        if edit.title:
            before = await self._client.get(IssueJson, repo_path(*at))
            if before.pull_request:
                fields["title"] = titled(edit.title, draft=bool(DRAFT_PREFIX.match(before.title or "")))
        if edit.add_assignees or edit.remove_assignees:  # Only the whole list can be set.
            logins = {login.lower() for login in (*(await self.issue(ref)).assignees, *edit.add_assignees)}
            fields["assignees"] = sorted(logins - {login.lower() for login in edit.remove_assignees})
        if changes := {key: value for key, value in fields.items() if value is not None}:
            await self._client.request("PATCH", repo_path(*at), changes)
        return await self.issue(ref)

    async def labels(self, repo: str) -> list[Label]:
        return [Label(row.name, row.description or "") for row in await self._labels(repo)]

    async def comments(self, ref: ThreadRef) -> list[Comment]:
        endpoint = repo_path(ref.repo, "issues", ref.number, "comments")  # It has no pages.
        rows = await self._client.first_rows(CommentJson, endpoint)
        return [*(row.value() for row in rows), *salvaged_comments(rows.odd)]

    async def main_comment(self, repo: str, comment_id: int) -> Comment | None:
        """Returns `None` if it is gone, or if the id is that of a review's text or of a review comment."""
        with if_found():
            content = await self._client.request("GET", repo_path(repo, "issues", "comments", comment_id))
            return parse_record(CommentJson, content, "a comment").value() if content else None
        return None

    async def add_main_comment(self, ref: ThreadRef, body: str) -> Comment:
        harmless = await harmless_comment(body)
        if harmless != body and (await self.issue(ref)).is_pull:
            body = harmless
        endpoint = repo_path(ref.repo, "issues", ref.number, "comments")
        return (await self._client.send(CommentJson, "POST", endpoint, {"body": body})).value()

    async def edit_comment(self, repo: str, comment_id: int, body: str) -> Comment:
        endpoint, given = repo_path(repo, "issues", "comments", comment_id), await harmless_comment(body)
        return (await self._client.send(CommentJson, "PATCH", endpoint, {"body": given})).value()

    async def delete_comment(self, repo: str, comment_id: int) -> None:
        await self._client.request("DELETE", repo_path(repo, "issues", "comments", comment_id))

    async def add_eyes(self, message: Message) -> None:
        """Reacts to the comment that a message's address points at. For a review, that has another id."""
        comment = None if message.kind is Kind.OPENED else comment_at(message.url)
        subject = ("comments", comment[1]) if comment else (message.thread.number,)
        endpoint = repo_path(message.thread.repo.name, "issues", *subject, "reactions")
        await self._client.request("POST", endpoint, {"content": "eyes"})

    async def _labels(self, repo: str) -> list[LabelJson]:
        """Lists the repository's labels, and its organisation's, which can be used in it too."""
        shared = await if_allowed(self._client.all(LabelJson, path("orgs", owner_of(repo), "labels")))
        return [*await self._client.all(LabelJson, repo_path(repo, "labels")), *(shared or ())]

    async def _label_ids(self, repo: str, names: Sequence[str]) -> list[int]:
        return _ids(await self._labels(repo), names) if names else []


def has_labels(issue: Issue, names: Iterable[str]) -> bool:
    return {name.casefold() for name in names} <= {label.casefold() for label in issue.labels}


def _ids(labels: Sequence[LabelJson], names: Sequence[str]) -> list[int]:
    """Returns the id of the first label with each name. A name that no label has is left out."""
    by_name = {label.name.casefold(): label.id for label in reversed(labels)}
    return [by_name[name.casefold()] for name in names if name.casefold() in by_name]
