from collections.abc import Sequence

from ghconv.domain.errors import if_found
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.threads import ThreadRef
from ghconv.github.payloads import CommentJson, IssueJson, ReviewCommentJson
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.endpoints import Endpoints

_ADD_EYES = "mutation($id: ID!) { addReaction(input: {subjectId: $id, content: EYES}) { clientMutationId } }"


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
        found: list[Issue] = []
        async for row in (await self.client(repo)).each(IssueJson, repo_path(repo, "issues"), params):
            issue = row.value()
            if not issue.is_pull and with_comma <= {label.lower() for label in issue.labels}:
                if len(found) == max_results:
                    return Listing(tuple(found), truncated=True)
                found.append(issue)
        return Listing(tuple(found))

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
        fields = {name: getattr(edit, name) for name in ("title", "body", "state", "state_reason")}
        if changes := {key: value for key, value in fields.items() if value is not None}:
            return (await client.send(IssueJson, "PATCH", repo_path(*at), changes)).value()
        return await self.issue(ref)

    async def comments(self, ref: ThreadRef) -> list[Comment]:
        client = await self.client(ref.repo)
        endpoint = repo_path(ref.repo, "issues", ref.number, "comments")
        return [row.value() async for row in client.each(CommentJson, endpoint)]

    async def add_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment:
        client = await self.client(ref.repo)
        if lane is None:
            endpoint = repo_path(ref.repo, "issues", ref.number, "comments")
            return (await client.send(CommentJson, "POST", endpoint, {"body": body})).value()
        endpoint = repo_path(ref.repo, "pulls", ref.number, "comments", lane, "replies")
        return (await client.send(ReviewCommentJson, "POST", endpoint, {"body": body})).value()

    async def add_eyes(self, message: Message) -> None:
        repo = message.thread.repo.name
        client = await self.client(repo)
        if message.kind is Kind.REVIEW:  # REST has no reactions on a review.
            await client.graphql(_ADD_EYES, {"id": message.node_id})
            return
        subject: tuple[str | int, ...] = {
            Kind.COMMENT: ("issues", "comments", message.id),
            Kind.REVIEW_COMMENT: ("pulls", "comments", message.id),
        }.get(message.kind, ("issues", message.thread.number))
        await client.request("POST", repo_path(repo, *subject, "reactions"), {"content": "eyes"})
