"""Reaches GitHub with a personal access token.

GitHub lists nowhere what a fine-grained token may do, so that is found by trials, which change nothing.
"""

from collections.abc import Awaitable, Mapping
from functools import cached_property
from typing import Any

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.github_setup import SCOPE, WRITE_ACCESS, HookSetup
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, owner_of
from ghconv.github.payloads import RepoJson, UserJson, person
from ghconv.github.rest.client import Client, Params, Stopwatch, path, repo_path
from ghconv.github.rest.endpoints import WithToken
from ghconv.github.rest.graphql import DISCUSSIONS_REMEDY, failure_of, repo_variables
from ghconv.github.rest.provider import HookJson, RestProvider, RightsJson, hook_setup, in_use
from ghconv.github.rest.signing import TokenSigning

# A fine-grained token and an App's token for a user have permissions, where a classic one has scopes.
_WITH_PERMISSIONS = ("github_pat_", "ghu_")
# Each of these has the right shape and can never succeed: a title must not be blank, and no branch is
# called "..". So GitHub answers 403 without the permission and 422 with it.
_TRIAL_WRITES = {
    "issues": (("issues",), {"title": ""}),
    "pull_requests": (("pulls",), {"title": "", "head": "..", "base": ".."}),
    "contents": (("git", "refs"), {"ref": "refs/heads/..", "sha": "0" * 40}),
}
_NO_SUCH_JOB = 0
_TRIAL_SECONDS = 3600  # A token's permissions can be changed.
_FIRST_CATEGORY = """query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { id discussionCategories(first: 1) { nodes { id } } }
}"""
_NEW_DISCUSSION = """mutation($input: CreateDiscussionInput!) {
  createDiscussion(input: $input) { clientMutationId }
}"""
_TEAMS = "query($org: String!) { organization(login: $org) { teams(first: 1) { totalCount } } }"


class GitHubTokenProvider(WithToken, TokenSigning, RestProvider):
    id = "token"
    members_remedy = (
        "Add its account to the organisation. A fine-grained token must also have the organisation as its "
        "owner, and read on Members; a classic one needs the scope read:org."
    )

    async def is_in_org(self, org: str, login: str) -> bool:
        if await super().is_in_org(org, login):
            return True
        # Without the permission, every private member is reported as absent.
        if self._has_permissions and not await self._sees_members(org):
            raise self.cannot_see_members(org)
        return False

    async def discussion_categories(self, repo: str) -> list[str]:
        names = await super().discussion_categories(repo)
        if self._has_permissions and await _is_refused_a_discussion(self._client, repo):
            raise GitHubError(
                Code.AUTH, f"The token may not write to discussions. {DISCUSSIONS_REMEDY}", status=403
            )
        return names

    async def repos_of(self, owner: str) -> list[Repo]:
        owned = (repo for repo in await self._listed(owner) if owner_of(repo.full_name) == owner.lower())
        return list({repo.id: repo.value() for repo in owned if not repo.archived}.values())

    async def missing_rights(self, repo: str) -> list[str]:
        found = await self._client.get(RightsJson, repo_path(repo))
        lacking = [] if found.permissions is None or found.permissions.get("push") else [WRITE_ACCESS]
        if self._client.scopes is not None and not self._has_permissions:
            enough = {"repo"} if found.private else {"repo", "public_repo"}
            return lacking + ([] if enough & self._client.scopes else [f"{SCOPE}repo"])
        lacking += await _refused_reads(self._client, repo, found.default_branch or "HEAD")
        # Only GitHub is known to refuse the trial writes, and only its own tokens begin in this way.
        if self._has_permissions:
            lacking += await _refused_writes(self._client, repo)
        return in_use(lacking, found)

    async def may_rerun(self, repo: str) -> bool:
        """Reads a classic token's scopes. A fine-grained one tries to run a job that cannot exist."""
        if not self._has_permissions:
            await self.me()  # Each answer names the scopes, and this one is remembered.
            return self._client.scopes is None or "repo" in self._client.scopes
        tried = self._rerun_trials.get((self._token(), repo.lower()))
        if tried and tried[1].seconds < _TRIAL_SECONDS:
            return tried[0]
        is_allowed = not await _is_refused(super().rerun_job(repo, _NO_SUCH_JOB))
        self._note_rerun_trial(repo, is_allowed)
        return is_allowed

    async def rerun_job(self, repo: str, job_id: int) -> None:
        """Remembers a refusal, since GitHub may have answered the trial before it looked at permissions."""
        try:
            await super().rerun_job(repo, job_id)
        except GitHubError as error:
            if _lacks_a_permission(error):
                self._note_rerun_trial(repo, False)
            raise

    def _note_rerun_trial(self, repo: str, is_allowed: bool) -> None:
        self._rerun_trials[self._token(), repo.lower()] = is_allowed, Stopwatch()

    @cached_property
    def _rerun_trials(self) -> dict[tuple[str, str], tuple[bool, Stopwatch]]:
        return {}

    async def hooks(self, repo: str) -> list[HookSetup]:
        hooks = await self._client.all(HookJson, repo_path(repo, "hooks"))
        return [await hook_setup(self._client, hook, repo_path(repo, "hooks", hook.id)) for hook in hooks]

    @property
    def _has_permissions(self) -> bool:
        return self._token().startswith(_WITH_PERMISSIONS)

    async def _sees_members(self, org: str) -> bool:
        """Says whether it sees private members. Its own account proves nothing, as that may be public."""
        finds_itself = await super().is_in_org(org, (await self.me()).login)
        return finds_itself and not await _is_refused_the_members(self._client, org)

    async def _account(self) -> Person:
        try:
            return person(await self._client.get(UserJson, "/user"))
        except GitHubError as error:
            if "not accessible by integration" not in str(error):
                raise
            raise GitHubError(
                Code.AUTH,
                "This token is an App installation's, as the one in GitHub Actions is, and has no account. "
                "Use a personal access token, or set app_id and app_private_key.",
                status=403,
            ) from None

    async def _listed(self, owner: str) -> list[RepoJson]:
        with if_found():
            return await self._client.all(RepoJson, path("orgs", owner, "repos"), remember=True)
        # A person's own list has only public repositories. Private ones are in the token's list.
        public = await self._client.all(RepoJson, path("users", owner, "repos"), remember=True)
        return public + await self._client.all(RepoJson, "/user/repos", remember=True)


async def _refused_reads(client: Client, repo: str, branch: str) -> list[str]:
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


async def _refused_writes(client: Client, repo: str) -> list[str]:
    return [
        f"{name}: write"
        for name, (place, body) in _TRIAL_WRITES.items()
        if await _is_refused(client.request("POST", repo_path(repo, *place), body))
    ]


async def _is_refused_a_discussion(client: Client, repo: str) -> bool:
    """Tries to open a discussion that has no title and no text."""
    found = (await client.graphql(_FIRST_CATEGORY, repo_variables(repo))).get("repository") or {}
    for category in filter(None, (found.get("discussionCategories") or {}).get("nodes") or ()):
        given = {"repositoryId": found["id"], "categoryId": category["id"], "title": "", "body": ""}
        return await _is_refused(_ask(client, _NEW_DISCUSSION, {"input": given}))
    return False


async def _is_refused_the_members(client: Client, org: str) -> bool:
    """Tries to read the teams, which need the permission Members and, unlike members, are never public."""
    return await _is_refused(_ask(client, _TEAMS, {"org": org}))


async def _ask(client: Client, document: str, variables: Mapping[str, Any]) -> None:
    _, errors = await client.graphql_answer(document, variables)
    if errors:
        raise failure_of(errors[0])


async def _is_refused(request: Awaitable[object]) -> bool:
    """Says whether a request fails for want of a permission, and not, say, since the repository is empty."""
    try:
        await request
    except GitHubError as error:
        if error.retryable:
            raise
        return _lacks_a_permission(error)
    return False


def _lacks_a_permission(error: GitHubError) -> bool:
    return error.status == 403 and "not accessible by" in str(error)
