"""The provider for a personal access token."""

from collections.abc import Callable

from ghconv.domain.errors import if_found
from ghconv.domain.hooks import HookSetup
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, owner_of
from ghconv.github.payloads import RepoJson, UserJson, person
from ghconv.github.rest.client import Client, path, repo_path
from ghconv.github.rest.inspection import HookJson, hook_setup
from ghconv.github.rest.line import ETags
from ghconv.github.rest.provider import RestProvider


class _RightsJson(RepoJson):
    permissions: dict[str, bool] | None = None


class TokenProvider(RestProvider):
    def __init__(
        self,
        api_url: str,
        token: Callable[[], str] | None,
        *,
        id: str = "token",
        etags: ETags | None = None,
        patience: float = 0,
    ) -> None:
        """`token` is called for each request, so it must be quick, and may change its answer."""
        super().__init__(api_url, etags, patience)
        self.id = id
        self._token = token or str
        self._client = Client(self.line, self)
        self._me: tuple[str, Person] | None = None

    def available(self) -> bool:
        return bool(self._token())

    async def client(self, where: str | None) -> Client:
        return self._client

    async def token(self) -> str:
        return self._token()

    def renew(self, refused: str) -> bool:
        return self._token() != refused

    async def me(self) -> Person:
        token = self._token()
        if self._me is None or self._me[0] != token:  # A rotated token can be another account's.
            self._me = token, person(await self._client.get(UserJson, "/user"))
        return self._me[1]

    async def repos_of(self, owner: str) -> list[Repo]:
        owned = (repo for repo in await self._listed(owner) if owner_of(repo.full_name) == owner.lower())
        return list({repo.id: repo.value() for repo in owned if not repo.archived}.values())

    async def missing_rights(self, repo: str) -> list[str]:
        found = await self._client.get(_RightsJson, repo_path(repo))
        lacking = (
            []
            if found.permissions is None or found.permissions.get("push")
            else ["write access for its account"]
        )
        enough = {"repo"} if found.private else {"repo", "public_repo"}
        return lacking + (
            ["the scope repo"] if self._client.scopes is not None and not enough & self._client.scopes else []
        )

    async def hooks(self, repo: str) -> list[HookSetup]:
        hooks = await self._client.all(HookJson, repo_path(repo, "hooks"))
        return [await hook_setup(self._client, hook, repo_path(repo, "hooks", hook.id)) for hook in hooks]

    async def _listed(self, owner: str) -> list[RepoJson]:
        with if_found():
            return await self._client.all(RepoJson, path("orgs", owner, "repos"), remember=True)
        # A person's own list has only public repositories. Private ones are in the token's list.
        public = await self._client.all(RepoJson, path("users", owner, "repos"), remember=True)
        return public + await self._client.all(RepoJson, "/user/repos", remember=True)
