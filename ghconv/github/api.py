"""The operations that ghconv performs on GitHub, in its own values."""

from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.github.client import Client, Params, path
from ghconv.github.parsing import many, one
from ghconv.github.payloads import (
    CommentJson,
    IssueJson,
    Payload,
    PermissionJson,
    RepoJson,
    ReviewCommentJson,
    ReviewJson,
    UserJson,
    person,
)

P = TypeVar("P", bound=Payload)

_ADD_EYES = "mutation($id: ID!) { addReaction(input: {subjectId: $id, content: EYES}) { clientMutationId } }"


def repo_path(repo: str, *rest: str | int) -> str:
    return path("repos", *repo.split("/", 1), *rest)


class GitHub:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._me: Person | None = None

    async def me(self) -> Person:
        """The account that writes for us."""
        self._me = self._me or person(one(UserJson, await self.client.request("GET", "/user")))
        return self._me

    async def repo(self, name: str) -> Repo:
        page = await self.client.remembered(self.client.url(repo_path(name)))
        return one(RepoJson, page.content).value()

    async def repos_of(self, owner: str) -> list[Repo]:
        """Those that the token can see and that are not archived."""
        try:
            found = await self._all(RepoJson, path("orgs", owner, "repos"), remember=True)
        except GitHubError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            # A person's own list has only public repositories. Private ones are in the token's list.
            found = await self._all(RepoJson, path("users", owner, "repos"), remember=True)
            found += await self._all(RepoJson, "/user/repos", remember=True)
        owned = (repo for repo in found if repo.full_name.lower().startswith(f"{owner.lower()}/"))
        return list({repo.id: repo.value() for repo in owned if not repo.archived}.values())

    async def permission(self, repo: str, login: str) -> str:
        """admin, maintain, write, triage, read or none."""
        try:
            answer = await self.client.request("GET", repo_path(repo, "collaborators", login, "permission"))
        except GitHubError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            await self.repo(repo)  # The same 404 comes when the token cannot see the repository.
            return "none"
        granted = one(PermissionJson, answer)
        # `permission` shows maintain as write and triage as read. `role_name` can be a custom role.
        return granted.role_name if granted.role_name in ("maintain", "triage") else granted.permission

    async def is_in_org(self, org: str, login: str) -> bool:
        try:
            await self.client.request("GET", path("orgs", org, "members", login), follow=False)
        except GitHubError as error:
            if error.status == 302:  # It leads to the public list, where private members are missing.
                remedy = f"The token cannot see who is in {org}. Add its account to the organisation."
                raise GitHubError(Code.AUTH, remedy, status=403) from None
            if error.code is not Code.NOT_FOUND:
                raise
            return False
        return True

    async def issue(self, ref: ThreadRef) -> Issue:
        return await self._issue("GET", repo_path(ref.repo, "issues", ref.number))

    async def issues(
        self,
        repo: str,
        *,
        state: str = "open",
        labels: Sequence[str] = (),
        author: str | None = None,
        assignee: str | None = None,
        limit: int = 30,
    ) -> list[Issue]:
        """Newest first, without pull requests."""
        # GitHub splits its filter at commas, so a name that has one is looked for here instead.
        plain = ",".join(label for label in labels if "," not in label)
        with_comma = {label.lower() for label in labels if "," in label}
        filters = {"state": state, "labels": plain, "creator": author, "assignee": assignee}
        params = {key: value for key, value in filters.items() if value}
        found = []
        async for row in self._each(IssueJson, repo_path(repo, "issues"), params):
            issue = row.value()
            if not issue.is_pull and with_comma <= {label.lower() for label in issue.labels}:
                found.append(issue)
                if len(found) == limit:
                    break
        return found

    async def create_issue(
        self, repo: str, *, title: str, body: str, labels: Sequence[str] = (), assignees: Sequence[str] = ()
    ) -> Issue:
        extras = {key: list(names) for key, names in (("labels", labels), ("assignees", assignees)) if names}
        return await self._issue("POST", repo_path(repo, "issues"), {"title": title, "body": body} | extras)

    async def update_issue(
        self,
        ref: ThreadRef,
        *,
        title: str | None = None,
        body: str | None = None,
        state: str | None = None,
        state_reason: str | None = None,
        add_labels: Sequence[str] = (),
        remove_labels: Sequence[str] = (),
    ) -> Issue:
        """Labels are changed one by one: setting the whole list would undo another's change."""
        at = (ref.repo, "issues", ref.number)
        if add_labels:
            await self.client.request("POST", repo_path(*at, "labels"), {"labels": list(add_labels)})
        for label in remove_labels:
            try:
                await self.client.request("DELETE", repo_path(*at, "labels", label))
            except GitHubError as error:
                if error.code is not Code.NOT_FOUND:  # Already gone, which is what was asked.
                    raise
        fields = {"title": title, "body": body, "state": state, "state_reason": state_reason}
        if changes := {key: value for key, value in fields.items() if value is not None}:
            return await self._issue("PATCH", repo_path(*at), changes)
        return await self.issue(ref)

    async def comments(self, ref: ThreadRef, lane: Lane = None) -> list[Comment]:
        """Every comment in one lane, oldest first."""
        if lane is not None:
            return [comment for comment in await self.review_comments(ref) if comment.lane == lane]
        rows = await self._all(CommentJson, repo_path(ref.repo, "issues", ref.number, "comments"))
        return [row.value() for row in rows]

    async def review_comments(self, ref: ThreadRef, review_id: int | None = None) -> list[Comment]:
        """Those of a pull request, or of one of its reviews."""
        review = () if review_id is None else ("reviews", review_id)
        rows = await self._all(
            ReviewCommentJson, repo_path(ref.repo, "pulls", ref.number, *review, "comments")
        )
        return [row.value() for row in rows]

    async def reviews(self, ref: ThreadRef) -> list[Comment]:
        rows = await self._all(ReviewJson, repo_path(ref.repo, "pulls", ref.number, "reviews"))
        return [review for row in rows if (review := row.value())]

    async def add_comment(self, ref: ThreadRef, body: str, lane: Lane = None) -> Comment:
        if lane is None:
            endpoint = repo_path(ref.repo, "issues", ref.number, "comments")
            return one(CommentJson, await self.client.request("POST", endpoint, {"body": body})).value()
        endpoint = repo_path(ref.repo, "pulls", ref.number, "comments", lane, "replies")
        return one(ReviewCommentJson, await self.client.request("POST", endpoint, {"body": body})).value()

    async def add_eyes(self, message: Message) -> None:
        if message.kind is Kind.REVIEW:  # REST has no reactions on a review.
            query = {"query": _ADD_EYES, "variables": {"id": message.node_id}}
            await self.client.request("POST", "/graphql", query)
            return
        subject: tuple[str | int, ...] = {
            Kind.COMMENT: ("issues", "comments", message.id),
            Kind.REVIEW_COMMENT: ("pulls", "comments", message.id),
        }.get(message.kind, ("issues", message.thread.number))
        endpoint = repo_path(message.thread.repo.name, *subject, "reactions")
        await self.client.request("POST", endpoint, {"content": "eyes"})

    async def _issue(self, method: str, endpoint: str, body: object = None) -> Issue:
        return one(IssueJson, await self.client.request(method, endpoint, body)).value()

    async def _each(
        self, shape: type[P], endpoint: str, params: Params | None = None, *, remember: bool = False
    ) -> AsyncIterator[P]:
        url = self.client.url(endpoint, {**(params or {}), "per_page": 100})
        async for page in self.client.pages(url, remember=remember):
            for row in many(shape, page):
                yield row

    async def _all(self, shape: type[P], endpoint: str, *, remember: bool = False) -> list[P]:
        return [row async for row in self._each(shape, endpoint, remember=remember)]
