"""Finds out what a fine-grained token may do. GitHub lists that nowhere, so each permission is tried."""

from collections.abc import Awaitable

from ghconv.domain.errors import GitHubError
from ghconv.github.rest.client import Client, Params, repo_path

# Each has the right shape and can never succeed: a title must not be blank, and no branch is called "..".
# So GitHub answers 403 without the permission and 422 with it, and nothing changes.
_HOPELESS_WRITES = {
    "issues": (("issues",), {"title": ""}),
    "pull_requests": (("pulls",), {"title": "", "head": "..", "base": ".."}),
    "contents": (("git", "refs"), {"ref": "refs/heads/..", "sha": "0" * 40}),
}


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
        for name, (place, body) in _HOPELESS_WRITES.items()
        if await _is_refused(client.request("POST", repo_path(repo, *place), body))
    ]


async def _is_refused(request: Awaitable[object]) -> bool:
    """Other refusals do not count: a repository can be empty, and Gitea keeps Actions to its owners."""
    try:
        await request
    except GitHubError as error:
        if error.retryable:
            raise
        return error.status == 403 and "not accessible by" in str(error)
    return False
