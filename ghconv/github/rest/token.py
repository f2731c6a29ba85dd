"""The provider for a personal access token."""

from collections.abc import Callable

from ghconv.domain.errors import if_found
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, owner_of
from ghconv.github.payloads import RepoJson, UserJson, person
from ghconv.github.rest.client import Client, path
from ghconv.github.rest.line import ETags
from ghconv.github.rest.provider import RestProvider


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

    async def _listed(self, owner: str) -> list[RepoJson]:
        with if_found():
            return await self._client.all(RepoJson, path("orgs", owner, "repos"), remember=True)
        # A person's own list has only public repositories. Private ones are in the token's list.
        public = await self._client.all(RepoJson, path("users", owner, "repos"), remember=True)
        return public + await self._client.all(RepoJson, "/user/repos", remember=True)
