"""Holds the parts of a discussion that ghconv selects, each beside the shape in which it comes back."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Comment, Kind, comment_at
from ghconv.domain.people import GHOST, Person
from ghconv.github.payloads import Id, LabelJson, Payload, Time, storable
from ghconv.github.rest.failures import graphql_failure
from ghconv.github.rest.rows import Rows, read_rows

T = TypeVar("T")

PAGE_INFO = "totalCount pageInfo { hasNextPage endCursor }"
AUTHOR = "author { __typename login ... on User { databaseId } ... on Bot { databaseId } }"
COMMENT = f"id databaseId url body createdAt lastEditedAt deletedAt {AUTHOR}"
DISCUSSION = (
    f"id number url title body createdAt updatedAt closedAt closed stateReason {AUTHOR}"
    " category { name } labels(first: 100) { nodes { name } }"
)
REMEDY = "Give the token or App the permission Discussions (read and write)."


class Node(Payload, rename="camel", kw_only=True):
    """GraphQL spells its fields in camel case."""


class _PageInfo(Node):
    has_next_page: bool = False
    end_cursor: str | None = None


class Connection(Node, kw_only=True):
    nodes: list[dict[str, Any] | None] | None = None
    page_info: _PageInfo | None = None
    total_count: int = 0

    @property
    def items(self) -> list[dict[str, Any]]:
        return [node for node in self.nodes or () if node is not None]

    def rows(self, shape: type[T]) -> Rows[T]:
        """Reads each node by itself, so that an odd one costs only itself."""
        return read_rows(
            shape, (msgspec.Raw(msgspec.json.encode(node)) for node in self.items), "a GraphQL list"
        )

    @property
    def next_page(self) -> str | None:
        return self.page_info.end_cursor if self.page_info and self.page_info.has_next_page else None


class Actor(Payload, rename={"kind": "__typename", "id": "databaseId"}):
    kind: str
    login: str
    id: Id | None = None


def author_of(actor: Actor | None) -> Person:
    """An account with no id, such as the stand-in for an imported author, counts as a deleted one."""
    if actor is None or actor.id is None or actor.login == GHOST.login:
        return GHOST
    if actor.kind == "Bot":  # GraphQL leaves out the ending that REST and webhooks give an App's login.
        return Person(f"{actor.login.removesuffix('[bot]')}[bot]", actor.id, is_bot=True)
    return Person(actor.login, actor.id)


class CommentNode(Node, kw_only=True):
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


def comment_id_in(node: dict[str, Any]) -> int | None:
    """GitHub's schema lets the id be null, but the comment's address has it too."""
    if isinstance(comment_id := node.get("databaseId"), int):
        return comment_id
    linked = comment_at(str(node.get("url")))
    return linked[1] if linked else None


def comment_in(node: dict[str, Any], lane: int) -> Comment | None:
    """Returns `None` for a placeholder, and for a comment that has no id.

    Of an odd one it keeps what can be read, or it would pass for deleted, and a reply of ours for unsent.
    That comment has no node id.
    """
    if node.get("deletedAt"):  # A deleted comment that has replies stays in the list, with no text.
        return None
    comment_id = comment_id_in(node)
    alone = Connection(nodes=[node | {"databaseId": comment_id}])
    if readable := alone.rows(CommentNode):
        return readable[0].value(lane)
    if comment_id is None:
        return None
    odd = next(iter(alone.rows(_OddComment)), _OddComment())
    return Comment(
        kind=Kind.DISCUSSION_COMMENT,
        id=comment_id,
        author=author_of(odd.author),
        body=storable(odd.body),
        created_at=datetime.fromtimestamp(0, UTC),
        lane=lane,
    )


class DiscussionNode(Node, kw_only=True):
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
    labels: Connection | None

    def value(self) -> Issue:
        return Issue(
            number=self.number,
            title=storable(self.title),
            body=storable(self.body),
            author=author_of(self.author),
            is_pull=False,
            category=storable(self.category.name),
            state="closed" if self.closed else "open",
            state_reason=self.state_reason and self.state_reason.lower(),
            labels=tuple(label.name for label in self.labels.rows(LabelJson)) if self.labels else (),
            assignees=(),
            url=self.url,
            created_at=self.created_at,
            updated_at=self.updated_at,
            closed_at=self.closed_at,
            node_id=self.id,
        )


def is_about_one_row(error: Mapping[str, Any]) -> bool:
    """Says whether an error has only left a gap in a list, and would come again."""
    return "nodes" in (error.get("path") or ()) and not failure_of(error).retryable


def failure_of(error: Mapping[str, Any]) -> GitHubError:
    """Converts an error by its type. A fault or a timeout of GitHub's counts as an outage."""
    kind, general = error.get("type"), graphql_failure(error)
    said = str(general).removeprefix(f"{general.code}: ")
    if general.retryable:
        return general
    if kind in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
        lacks_permission = "not accessible by" in said or kind == "INSUFFICIENT_SCOPES"
        return GitHubError(
            Code.AUTH, f"{said.rstrip('.')}. {REMEDY}" if lacks_permission else said, status=403
        )
    if kind == "NOT_FOUND":
        return GitHubError(Code.NOT_FOUND, said)
    is_an_outage = kind in ("INTERNAL", "SERVICE_UNAVAILABLE") or "Something went wrong" in said
    return GitHubError(Code.UNAVAILABLE, said) if is_an_outage else general
