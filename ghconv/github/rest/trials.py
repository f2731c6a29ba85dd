"""Tries what a fine-grained token may do, since GitHub lists that nowhere. No trial changes anything."""

from collections.abc import Awaitable, Mapping
from typing import Any

from ghconv.domain.errors import GitHubError
from ghconv.github.graphql.nodes import failure_of
from ghconv.github.rest.client import Client, Params, repo_path

# Each has the right shape and can never succeed: a title must not be blank, and no branch is called "..".
# So GitHub answers 403 without the permission and 422 with it.
_WRITES = {
    "issues": (("issues",), {"title": ""}),
    "pull_requests": (("pulls",), {"title": "", "head": "..", "base": ".."}),
    "contents": (("git", "refs"), {"ref": "refs/heads/..", "sha": "0" * 40}),
}
_FIRST_CATEGORY = """query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { id discussionCategories(first: 1) { nodes { id } } }
}"""
_NEW_DISCUSSION = """mutation($input: CreateDiscussionInput!) {
  createDiscussion(input: $input) { clientMutationId }
}"""
_TEAMS = "query($org: String!) { organization(login: $org) { teams(first: 1) { totalCount } } }"


async def refused_reads(client: Client, repo: str, branch: str) -> list[str]:
    reads: dict[str, tuple[tuple[str, ...], Params]] = {
        "issues": (("issues",), {}),
        "pull_requests": (("pulls",), {}),
        "contents": (("commits",), {"sha": branch}),
        "statuses": (("commits", branch, "status"), {}),
        "actions": (("actions", "runs"), {}),
    }
    return [
        f"{name}: read"
        for name, (place, params) in reads.items()
        if await _is_refused(client.page(client.url(repo_path(repo, *place), {**params, "per_page": 1})))
    ]


async def refused_writes(client: Client, repo: str) -> list[str]:
    return [
        f"{name}: write"
        for name, (place, body) in _WRITES.items()
        if await _is_refused(client.request("POST", repo_path(repo, *place), body))
    ]


async def is_refused_a_discussion(client: Client, repo: str) -> bool:
    """Asks for a discussion with no title and no text."""
    owner, _, name = repo.partition("/")
    found = (await client.graphql(_FIRST_CATEGORY, {"owner": owner, "name": name})).get("repository") or {}
    for category in filter(None, (found.get("discussionCategories") or {}).get("nodes") or ()):
        given = {"repositoryId": found["id"], "categoryId": category["id"], "title": "", "body": ""}
        return await _is_refused(_ask(client, _NEW_DISCUSSION, {"input": given}))
    return False


async def is_refused_the_members(client: Client, org: str) -> bool:
    """Asks for the teams, which need the permission Members and, unlike members, are never public."""
    return await _is_refused(_ask(client, _TEAMS, {"org": org}))


async def _ask(client: Client, document: str, variables: Mapping[str, Any]) -> None:
    _, errors = await client.graphql_answer(document, variables)
    if errors:
        raise failure_of(errors[0])


async def _is_refused(request: Awaitable[object]) -> bool:
    """Counts only a refusal for a permission, since there are others, such as for an empty repository."""
    try:
        await request
    except GitHubError as error:
        if error.retryable:
            raise
        return error.status == 403 and "not accessible by" in str(error)
    return False
