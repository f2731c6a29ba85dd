"""Reads and writes issues and their comments, and finds out who has edited a text."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

from ghconv.domain.errors import if_found
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter, Label
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import GHOST
from ghconv.domain.threads import ThreadRef
from ghconv.github.payloads import CommentJson, IssueJson, LabelJson, ReviewCommentJson, ReviewJson
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.graphql import login_of
from ghconv.github.rest.rows import Rows, marked_issues, salvaged_comments

IssueRow = TypeVar("IssueRow", bound=IssueJson)

ADD_EYES = "mutation($id: ID!) { addReaction(input: {subjectId: $id, content: EYES}) { clientMutationId } }"
_NODES_AT_ONCE = 100
_RENAMES = (
    "timelineItems(itemTypes: [RENAMED_TITLE_EVENT], last: 100)"
    " { nodes { ... on RenamedTitleEvent { editor: actor { __typename login } } } }"
)
# REST does not say who edited a text. Every edit counts, since a later one keeps an earlier one's words.
EDITORS = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{
  id
  ... on Comment {{ userContentEdits(last: 100) {{ totalCount nodes {{ editor {{ __typename login }} }} }} }}
  ... on DiscussionComment {{ deletedAt }}
  ... on Issue {{ {_RENAMES} }}
  ... on PullRequest {{ {_RENAMES} }}
}} }}"""


class _LabelJson(LabelJson):
    description: object = None  # An odd description must not cost the label.

    def value(self) -> Label:
        return Label(self.name, self.description if isinstance(self.description, str) else "")


class IssueEndpoints(Endpoints):
    async def issue(self, ref: ThreadRef) -> Issue:
        client = await self.client(ref.repo)
        return (await client.get(IssueJson, repo_path(ref.repo, "issues", ref.number))).value()

    async def issues(self, repo: str, wanted: IssueFilter, max_results: int) -> Listing[Issue]:
        # GitHub splits its filter at commas, so a name that has one is looked for here instead.
        plain = ",".join(label for label in wanted.labels if "," not in label)
        with_comma = {label.lower() for label in wanted.labels if "," in label}
        people = {"creator": wanted.author, "assignee": wanted.assignee}
        filters = {"state": wanted.state, "labels": plain, **people}
        params = {key: value for key, value in filters.items() if value}

        def fits(issue: Issue) -> bool:
            return not issue.is_pull and with_comma <= {label.lower() for label in issue.labels}

        pages = (await self.client(repo)).row_pages(IssueJson, repo_path(repo, "issues"), params)
        return await first_issues(pages, fits, max_results)

    async def create_issue(
        self, repo: str, title: str, body: str, labels: Sequence[str], assignees: Sequence[str]
    ) -> Issue:
        extras = {key: list(names) for key, names in (("labels", labels), ("assignees", assignees)) if names}
        client, given = await self.client(repo), {"title": title, "body": body} | extras
        return (await client.send(IssueJson, "POST", repo_path(repo, "issues"), given)).value()

    async def update_issue(self, ref: ThreadRef, edit: IssueEdit) -> Issue:
        """Updates an issue, and its labels one by one: setting the whole list would undo another's change."""
        client, at = await self.client(ref.repo), (ref.repo, "issues", ref.number)
        if edit.add_labels:
            await client.request("POST", repo_path(*at, "labels"), {"labels": list(edit.add_labels)})
        for label in filter(None, edit.remove_labels):  # With no name, the URL would mean all of them.
            with if_found():
                await client.request("DELETE", repo_path(*at, "labels", label))
        for method, logins in (("POST", edit.add_assignees), ("DELETE", edit.remove_assignees)):
            if logins:
                await client.request(method, repo_path(*at, "assignees"), {"assignees": list(logins)})
        fields = {name: getattr(edit, name) for name in ("title", "body", "state", "state_reason")}
        if changes := {key: value for key, value in fields.items() if value is not None}:
            return (await client.send(IssueJson, "PATCH", repo_path(*at), changes)).value()
        return await self.issue(ref)

    async def labels(self, repo: str) -> list[Label]:
        rows = await (await self.client(repo)).all(_LabelJson, repo_path(repo, "labels"), remember=True)
        return [row.value() for row in rows]

    async def comments(self, ref: ThreadRef) -> list[Comment]:
        client = await self.client(ref.repo)
        endpoint = repo_path(ref.repo, "issues", ref.number, "comments")
        rows = await client.all(CommentJson, endpoint)
        return [*(row.value() for row in rows), *salvaged_comments(rows.odd)]

    async def add_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment:
        client = await self.client(ref.repo)
        if lane is None:
            endpoint = repo_path(ref.repo, "issues", ref.number, "comments")
            return (await client.send(CommentJson, "POST", endpoint, {"body": body})).value()
        endpoint = repo_path(ref.repo, "pulls", ref.number, "comments", lane, "replies")
        return (await client.send(ReviewCommentJson, "POST", endpoint, {"body": body})).value()

    async def edit_comment(self, repo: str, comment_id: int, body: str) -> Comment:
        client, endpoint = await self.client(repo), repo_path(repo, "issues", "comments", comment_id)
        return (await client.send(CommentJson, "PATCH", endpoint, {"body": body})).value()

    async def delete_comment(self, repo: str, comment_id: int) -> None:
        await (await self.client(repo)).request("DELETE", repo_path(repo, "issues", "comments", comment_id))

    async def add_eyes(self, message: Message) -> None:
        repo = message.thread.repo.name
        client = await self.client(repo)
        if message.kind is Kind.REVIEW:  # REST has no reactions on a review.
            await client.graphql(ADD_EYES, {"id": message.node_id})
            return
        subject: tuple[str | int, ...] = {
            Kind.COMMENT: ("issues", "comments", message.id),
            Kind.REVIEW_COMMENT: ("pulls", "comments", message.id),
        }.get(message.kind, ("issues", message.thread.number))
        await client.request("POST", repo_path(repo, *subject, "reactions"), {"content": "eyes"})


class EditEndpoints(Endpoints):
    """Reads what has become of a comment since it was written."""

    async def comment(self, ref: ThreadRef, kind: Kind, comment_id: int) -> Comment | None:
        client = await self.client(ref.repo)
        if kind is Kind.REVIEW:
            endpoint = repo_path(ref.repo, "pulls", ref.number, "reviews", comment_id)
            return (await client.get(ReviewJson, endpoint)).value()
        if kind is Kind.COMMENT:
            endpoint = repo_path(ref.repo, "issues", "comments", comment_id)
            return (await client.get(CommentJson, endpoint)).value()
        row = await client.get(ReviewCommentJson, repo_path(ref.repo, "pulls", "comments", comment_id))
        return row.value() if await self.without_drafts(ref.repo, [row]) else None

    async def editors(self, repo: str, node_ids: Sequence[str]) -> dict[str, set[str]]:
        client, found = await self.client(repo), dict[str, set[str]]()
        for start in range(0, len(node_ids), _NODES_AT_ONCE):
            data = await client.graphql(EDITORS, {"ids": node_ids[start : start + _NODES_AT_ONCE]})
            nodes = (node for node in data.get("nodes") or () if node and node.get("userContentEdits"))
            # A discussion's comment that has replies leaves a placeholder when it is deleted.
            found |= {node["id"]: _editors(node) for node in nodes if not node.get("deletedAt")}
        return found


async def first_issues(
    pages: AsyncIterator[Rows[IssueRow]], fits: Callable[[Issue], bool], max_results: int
) -> Listing[Issue]:
    """Reads pages until it has more issues that fit than are wanted."""
    found: list[Issue] = []
    has_gaps = False
    async for page in pages:
        rows: list[IssueJson] = [*page, *marked_issues(page.odd)]
        found += filter(fits, (row.value() for row in rows))
        has_gaps |= bool(page.odd)
        if len(found) > max_results:
            return Listing(tuple(found[:max_results]), truncated=True)
    return Listing(tuple(found), truncated=has_gaps)


def _editors(node: dict[str, Any]) -> set[str]:
    """Returns the logins of those who edited or renamed a text. GHOST's stands for any that is not known."""
    edits = node["userContentEdits"]["nodes"] or []
    renames = node.get("timelineItems", {}).get("nodes") or []
    logins = {_editor_of(change or {}) for change in (*edits, *renames)}
    if node["userContentEdits"]["totalCount"] > len(edits):
        logins.add(GHOST.login)
    return logins


def _editor_of(change: dict[str, Any]) -> str:
    editor = change.get("editor")
    return login_of(editor["__typename"], editor["login"]) if editor else GHOST.login
