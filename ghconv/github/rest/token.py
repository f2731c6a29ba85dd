"""Reaches GitHub with a personal access token."""

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.github_setup import SCOPE, WRITE_ACCESS, HookSetup
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, owner_of
from ghconv.github.graphql.nodes import REMEDY
from ghconv.github.payloads import RepoJson, UserJson, person
from ghconv.github.rest import trials
from ghconv.github.rest.client import path, repo_path
from ghconv.github.rest.connected import WithToken
from ghconv.github.rest.provider import HookJson, RestProvider, hook_setup, in_use

# A fine-grained token and an App's token for a user have permissions, where a classic one has scopes.
_WITH_PERMISSIONS = ("github_pat_", "ghu_")


class _RightsJson(RepoJson):
    permissions: dict[str, bool] | None = None


class GitHubTokenProvider(WithToken, RestProvider):
    id = "token"
    signs_through_rest = False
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
        if self._has_permissions and await trials.is_refused_a_discussion(self._client, repo):
            raise GitHubError(Code.AUTH, f"The token may not write to discussions. {REMEDY}", status=403)
        return names

    async def repos_of(self, owner: str) -> list[Repo]:
        owned = (repo for repo in await self._listed(owner) if owner_of(repo.full_name) == owner.lower())
        return list({repo.id: repo.value() for repo in owned if not repo.archived}.values())

    async def missing_rights(self, repo: str) -> list[str]:
        found = await self._client.get(_RightsJson, repo_path(repo))
        lacking = [] if found.permissions is None or found.permissions.get("push") else [WRITE_ACCESS]
        if self._client.scopes is not None and not self._has_permissions:
            enough = {"repo"} if found.private else {"repo", "public_repo"}
            return lacking + ([] if enough & self._client.scopes else [f"{SCOPE}repo"])
        lacking += await trials.refused_reads(self._client, repo, found.default_branch or "HEAD")
        # Only GitHub is known to refuse the trial writes, and only its own tokens begin in this way.
        lacking += await trials.refused_writes(self._client, repo) if self._has_permissions else []
        return in_use(lacking, found)

    async def hooks(self, repo: str) -> list[HookSetup]:
        hooks = await self._client.all(HookJson, repo_path(repo, "hooks"))
        return [await hook_setup(self._client, hook, repo_path(repo, "hooks", hook.id)) for hook in hooks]

    @property
    def _has_permissions(self) -> bool:
        return self._token().startswith(_WITH_PERMISSIONS)

    async def _sees_members(self, org: str) -> bool:
        """Finding its own account is not enough, since that membership may be public."""
        finds_itself = await super().is_in_org(org, (await self.me()).login)
        return finds_itself and not await trials.is_refused_the_members(self._client, org)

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
