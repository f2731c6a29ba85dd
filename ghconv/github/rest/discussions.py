"""Reads, searches and writes to discussions, which only GitHub's GraphQL API serves."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from ghconv.domain.discussions import DiscussionChanges, Watch
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.issues import Issue
from ghconv.domain.listings import Hit, Listing
from ghconv.domain.messages import Comment, Kind, Lane, Message, comment_at
from ghconv.domain.threads import ThreadRef
from ghconv.github.payloads import Id, LabelJson, Time, storable
from ghconv.github.queries import places_in
from ghconv.github.rest.client import convert
from ghconv.github.rest.discussion_changes import DiscussionLook
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.graphql import (
    AUTHOR,
    DISCUSSIONS_REMEDY,
    PAGE_INFO,
    Actor,
    Node,
    NodePage,
    author_of,
    failure_of,
    is_about_one_row,
    repo_variables,
)
from ghconv.github.rest.issues import ADD_EYES
from ghconv.github.rest.rows import UNKNOWN_TIME

_COMMENT = f"id databaseId url body createdAt lastEditedAt deletedAt {AUTHOR}"
_DISCUSSION = (
    f"id number url title body createdAt updatedAt closedAt closed stateReason {AUTHOR}"
    " category { name } labels(first: 100) { nodes { name } }"
)


def _in_a_discussion(selection: str) -> str:
    paged = ", $after: String" if "$after" in selection else ""
    return f"""query($owner: String!, $name: String!, $number: Int!{paged}) {{
      repository(owner: $owner, name: $name) {{
        hasDiscussionsEnabled discussion(number: $number) {{ {selection} }}
      }}
    }}"""


_OPENING = _in_a_discussion(_DISCUSSION)
# GitHub ends a query after ten seconds, so a page holds fewer comments than it could.
_COMMENTS = _in_a_discussion(
    f"comments(first: 50, after: $after) {{ {PAGE_INFO}"
    f" nodes {{ {_COMMENT} replies(first: 50) {{ {PAGE_INFO} nodes {{ {_COMMENT} }} }} }} }}"
)
_LANES = _in_a_discussion(
    f"id comments(first: 100, after: $after) {{ {PAGE_INFO} nodes {{ id databaseId }} }}"
)
_REPLIES = f"""query($id: ID!, $after: String) {{ node(id: $id) {{
  ... on DiscussionComment {{ replies(first: 100, after: $after) {{ {PAGE_INFO} nodes {{ {_COMMENT} }} }} }}
}} }}"""
_HTML = "query($id: ID!) { node(id: $id) { ... on Comment { bodyHTML } } }"
_CATEGORIES = """query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { discussionCategories(first: 100) { nodes { name } } }
}"""
_LABEL = """query($owner: String!, $name: String!, $label: String!) {
  repository(owner: $owner, name: $name) { label(name: $label) { id } }
}"""
_SEARCH = f"""query($query: String!, $first: Int!, $after: String) {{
  search(type: DISCUSSION, query: $query, first: $first, after: $after) {{
    pageInfo {{ hasNextPage endCursor }}
    nodes {{ ... on Discussion {{ number title url closed {AUTHOR} repository {{ nameWithOwner }} }} }}
  }}
}}"""
_ADD_COMMENT = f"""mutation($input: AddDiscussionCommentInput!) {{
  addDiscussionComment(input: $input) {{ comment {{ {_COMMENT} }} }}
}}"""
_ADD_LABELS, _REMOVE_LABELS = (
    f"mutation($id: ID!, $labels: [ID!]!) {{"
    f" {name}(input: {{labelableId: $id, labelIds: $labels}}) {{ clientMutationId }} }}"
    for name in ("addLabelsToLabelable", "removeLabelsFromLabelable")
)


class _CommentNode(Node, kw_only=True):
    id: str
    database_id: Id
    url: str
    body: str
    created_at: Time
    last_edited_at: Time | None
    author: Actor | None

    def value(self, lane: int | None) -> Comment:
        return Comment(
            kind=Kind.DISCUSSION_COMMENT,
            id=self.database_id,
            node_id=self.id,
            author=author_of(self.author),
            body=storable(self.body),
            created_at=self.created_at,
            changed_at=self.last_edited_at,
            url=self.url,
            lane=lane or self.database_id,
        )


class _OddComment(Node, kw_only=True):
    body: str | None = None
    author: Actor | None = None


def _comment_id_in(node: dict[str, Any]) -> int | None:
    """Returns a comment's id. GitHub's schema lets that be null, but the comment's address has it too."""
    if isinstance(comment_id := node.get("databaseId"), int):
        return comment_id
    linked = comment_at(str(node.get("url")))
    return linked[1] if linked else None


def _comment_in(node: dict[str, Any], lane: int) -> Comment | None:
    """Reads a comment, or returns `None` for a placeholder and for a comment that has no id.

    Of an odd one it keeps what can be read, or it would pass for deleted, and a reply of ours for unsent.
    That comment has no node id.
    """
    if node.get("deletedAt"):  # A deleted comment that has replies stays in the list, with no text.
        return None
    comment_id = _comment_id_in(node)
    alone = NodePage(nodes=[node | {"databaseId": comment_id}])
    if readable := alone.rows(_CommentNode):
        return readable[0].value(lane)
    if comment_id is None:
        return None
    odd = next(iter(alone.rows(_OddComment)), _OddComment())
    return Comment(
        kind=Kind.DISCUSSION_COMMENT,
        id=comment_id,
        author=author_of(odd.author),
        body=storable(odd.body),
        created_at=UNKNOWN_TIME,
        lane=lane,
    )


class _DiscussionNode(Node, kw_only=True):
    id: str
    number: int
    url: str
    title: str
    body: str
    created_at: Time
    updated_at: Time
    closed_at: Time | None
    closed: bool
    state_reason: str | None
    author: Actor | None
    category: LabelJson
    labels: NodePage | None

    def value(self) -> Issue:
        return Issue(
            number=self.number,
            title=storable(self.title),
            body=storable(self.body),
            author=author_of(self.author),
            is_pull=False,
            category=storable(self.category.name),
            state="closed" if self.closed else "open",
            state_reason=self.state_reason.lower() if self.state_reason else None,
            labels=tuple(label.name for label in self.labels.rows(LabelJson)) if self.labels else (),
            url=self.url,
            created_at=self.created_at,
            updated_at=self.updated_at,
            closed_at=self.closed_at,
            node_id=self.id,
        )


class _Lane(Node):
    id: str
    database_id: Id


class _WithReplies(Node):
    id: str
    replies: NodePage


class _Named(Node):
    name_with_owner: str


class _Found(Node):
    number: int
    title: str
    url: str
    closed: bool
    author: Actor | None
    repository: _Named

    def hit(self) -> Hit:
        repo, state = self.repository.name_with_owner, "closed" if self.closed else "open"
        author = author_of(self.author)
        return Hit(repo=repo, number=self.number, title=self.title, state=state, author=author, url=self.url)


class DiscussionEndpoints(Endpoints):
    async def may_discuss(self, repo: str) -> bool:
        """Says whether the credential may write there, as far as that is known without asking GraphQL."""
        return True

    async def discussion(self, ref: ThreadRef) -> Issue:
        return convert(_DiscussionNode, await self._discussion(ref, _OPENING)).value()

    async def discussion_comments(self, ref: ThreadRef) -> list[Comment]:
        found: list[Comment] = []
        async for page in self._pages(ref, _COMMENTS):
            for top in convert(NodePage, page["comments"]).items:
                if lane := _comment_id_in(top):
                    nodes = [top, *await self._replies(ref, top)]
                    found += filter(None, (_comment_in(node, lane) for node in nodes))
        return sorted(found, key=lambda comment: (comment.created_at, comment.id))

    async def discussion_html(self, ref: ThreadRef, comment_id: int | None) -> str:
        if comment_id is None:
            node_id = (await self.discussion(ref)).node_id
        else:
            node_id = next((c.node_id for c in await self.discussion_comments(ref) if c.id == comment_id), "")
        if not node_id:
            return ""
        return str((await self._ask(ref.repo, _HTML, id=node_id)).get("bodyHTML") or "")

    async def discussion_categories(self, repo: str) -> list[str]:
        if not await self.may_discuss(repo):
            raise GitHubError(
                Code.AUTH, f"The App may not write to discussions. {DISCUSSIONS_REMEDY}", status=403
            )
        found = await self._ask(repo, _CATEGORIES, **repo_variables(repo))
        return [row.name for row in convert(NodePage, found.get("discussionCategories")).rows(LabelJson)]

    async def discussion_changes(self, watches: Sequence[Watch]) -> DiscussionChanges:
        if not await self.may_discuss(watches[0].repo):
            return DiscussionChanges()
        return await DiscussionLook(await self.client(watches[0].repo)).find_changes(watches)

    async def search_discussions(self, query: str, max_results: int) -> Listing[Hit]:
        where = next(iter(places_in(query)), None)
        hits: list[Hit] = []
        after, has_gaps = None, False
        while True:
            found = await self._ask(where, _SEARCH, query=query, first=min(max_results, 100), after=after)
            page = convert(NodePage, found)
            rows = page.rows(_Found)
            hits += (node.hit() for node in rows)
            has_gaps |= bool(rows.odd)
            after = page.next_page
            if not after or len(hits) >= max_results:
                return Listing(tuple(hits), truncated=bool(after) or has_gaps)

    async def add_discussion_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment:
        given = {"body": body, **await self._target(ref, lane)}
        added = await self._ask(ref.repo, _ADD_COMMENT, input=given)
        return convert(_CommentNode, added.get("comment")).value(lane)

    async def add_discussion_eyes(self, message: Message) -> None:
        await self._ask(message.thread.repo.name, ADD_EYES, id=message.node_id)

    async def label_discussion(self, ref: ThreadRef, add: Sequence[str], remove: Sequence[str]) -> Issue:
        node_id = (await self.discussion(ref)).node_id
        added, removed = await self._label_ids(ref.repo, add), await self._label_ids(ref.repo, remove)
        if missing := [name for name in add if name not in added]:
            raise GitHubError(Code.VALIDATION, f"{ref.repo} has no label {', '.join(missing)}. Create it.")
        for mutation, labels in ((_ADD_LABELS, added), (_REMOVE_LABELS, removed)):
            if labels:
                await self._ask(ref.repo, mutation, id=node_id, labels=[*labels.values()])
        return await self.discussion(ref)

    async def _label_ids(self, repo: str, names: Sequence[str]) -> dict[str, str]:
        found = {name: await self._ask(repo, _LABEL, **repo_variables(repo), label=name) for name in names}
        return {name: row["label"]["id"] for name, row in found.items() if row.get("label")}

    async def _target(self, ref: ThreadRef, lane: Lane) -> dict[str, str]:
        """Looks up the node ids that a comment is addressed with. A reply names its top-level comment."""
        if lane is None:
            return {"discussionId": (await self.discussion(ref)).node_id}
        async for page in self._pages(ref, _LANES):
            for top in convert(NodePage, page["comments"]).rows(_Lane):
                if top.database_id == lane:
                    return {"discussionId": page["id"], "replyToId": top.id}
        raise GitHubError(Code.NOT_FOUND, f"{ref} has no top-level comment {lane}.")

    async def _replies(self, ref: ThreadRef, node: dict[str, Any]) -> list[dict[str, Any]]:
        found = []
        for top in NodePage(nodes=[node]).rows(_WithReplies):
            page = top.replies
            found += page.items
            while page.next_page:
                more = await self._ask(ref.repo, _REPLIES, id=top.id, after=page.next_page)
                page = convert(NodePage, more.get("replies"))
                found += page.items
        return found

    async def _pages(self, ref: ThreadRef, query: str) -> AsyncIterator[dict[str, Any]]:
        """Yields a discussion once for each page of its top-level comments."""
        after = None
        while True:
            page = await self._discussion(ref, query, after=after)
            after = convert(NodePage, page.get("comments")).next_page
            yield page
            if not after:
                return

    async def _discussion(self, ref: ThreadRef, query: str, **more: object) -> dict[str, Any]:
        variables = {**repo_variables(ref.repo), "number": ref.number, **more}
        data, errors = await (await self.client(ref.repo)).graphql_answer(query, variables)
        repo = data.get("repository") or {}
        if repo and not repo.get("hasDiscussionsEnabled"):
            remedy = "Switch them on in the repository's settings."
            raise GitHubError(Code.VALIDATION, f"{ref.repo} has Discussions switched off. {remedy}")
        errors = [error for error in errors if not is_about_one_row(error)]
        if not errors:
            return convert(dict[str, Any], repo.get("discussion"))
        if repo and not repo.get("discussion") and errors[0].get("type") == "NOT_FOUND":
            why = f"{ref.repo} has no discussion {ref.number}. It may have been deleted."
            raise GitHubError(Code.NOT_FOUND, why, status=410)
        raise failure_of(errors[0])

    async def _ask(self, where: str | None, document: str, /, **variables: object) -> dict[str, Any]:
        """Returns the one field that a document asks for."""
        data, errors = await (await self.client(where)).graphql_answer(document, variables)
        answer = next(iter(data.values()), None)
        if errors and not answer:
            raise failure_of(errors[0])
        return convert(dict[str, Any], answer)
