"""Holds what GraphQL's answers have in common: pages of nodes, authors and errors."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.people import GHOST, Person
from ghconv.github.payloads import Id, Payload, app_login
from ghconv.github.rest.failures import graphql_failure
from ghconv.github.rest.rows import Rows, read_rows

T = TypeVar("T")

PAGE_INFO = "totalCount pageInfo { hasNextPage endCursor }"
AUTHOR = "author { __typename login ... on User { databaseId } ... on Bot { databaseId } }"
DISCUSSIONS_REMEDY = "Give the token or App the permission Discussions (read and write)."


class Node(Payload, rename="camel", kw_only=True):
    """Every GraphQL shape derives from this one, which spells its fields in camel case."""


class _PageInfo(Node):
    has_next_page: bool = False
    end_cursor: str | None = None


class NodePage(Node, kw_only=True):
    nodes: list[dict[str, Any] | None] | None = None
    page_info: _PageInfo | None = None
    total_count: int = 0

    @property
    def items(self) -> list[dict[str, Any]]:
        return [node for node in self.nodes or () if node is not None]

    def rows(self, shape: type[T]) -> Rows[T]:
        """Reads each node by itself, so that an odd one costs only itself."""
        encoded = (msgspec.Raw(msgspec.json.encode(node)) for node in self.items)
        return read_rows(shape, encoded, "a GraphQL list")

    @property
    def next_page(self) -> str | None:
        return self.page_info.end_cursor if self.page_info and self.page_info.has_next_page else None


class Actor(Payload, rename={"kind": "__typename", "id": "databaseId"}):
    kind: str
    login: str
    id: Id | None = None


def author_of(actor: Actor | None) -> Person:
    """Converts an author. One with no id, such as the stand-in for an imported one, counts as deleted."""
    if actor is None or actor.id is None or actor.login == GHOST.login:
        return GHOST
    return Person(login_of(actor.kind, actor.login), actor.id, is_bot=actor.kind == "Bot")


def login_of(typename: str, login: str) -> str:
    return app_login(login) if typename == "Bot" else login


def repo_variables(repo: str) -> dict[str, str]:
    """Returns the `$owner` and `$name` by which a query names a repository."""
    owner, _, name = repo.partition("/")
    return {"owner": owner, "name": name}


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
        if "not accessible by" in said or kind == "INSUFFICIENT_SCOPES":
            said = f"{said.rstrip('.')}. {DISCUSSIONS_REMEDY}"
        return GitHubError(Code.AUTH, said, status=403)
    if kind == "NOT_FOUND":
        return GitHubError(Code.NOT_FOUND, said)
    is_an_outage = kind in ("INTERNAL", "SERVICE_UNAVAILABLE") or "Something went wrong" in said
    return GitHubError(Code.UNAVAILABLE, said) if is_an_outage else general
