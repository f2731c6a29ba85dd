"""Implements what is the same for every provider of ours, whichever forge it reaches."""

import re
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import urlsplit

from ghconv.domain.feeds import Quota
from ghconv.domain.files import GitRemote
from ghconv.domain.people import Person
from ghconv.github.manifest import site_of
from ghconv.github.rest.client import Client
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.transport import ETags, HttpTransport


class Connected(Endpoints):
    """Holds the connections to one server."""

    def __init__(self, http: HttpTransport) -> None:
        self.http = http

    async def close(self) -> None:
        await self.http.close()

    def clock_skew(self) -> timedelta:
        return self.http.clock_skew

    async def quota(self, repo: str) -> Quota | None:
        return (await self.client(repo)).quota

    async def git_remote(self, repo: str) -> GitRemote:
        """Builds the URL from api_url alone, so that no answer can send the token to another host."""
        sub_path = re.sub(r"/api/v\d$", "", urlsplit(self.http.api_url).path)
        token = await (await self.client(repo)).token()
        return GitRemote(f"{site_of(self.http.api_url)}{sub_path}/{repo}.git", token)


class WithToken(Connected):
    """Reaches every repository with one account's token."""

    id: str
    client_class = Client

    def __init__(
        self,
        api_url: str,
        token: Callable[[], str] | None,
        *,
        id: str | None = None,
        etags: ETags | None = None,
        patience: float = 0,
        concurrency: int = 1,
    ) -> None:
        """Calls `token` for each request, so it must be quick, and may change its answer."""
        super().__init__(HttpTransport(api_url, etags, patience, concurrency))
        self.id = id or self.id
        self._token = token or str
        self._client = self.client_class(self.http, self)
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
            self._me = token, await self._account()
        return self._me[1]

    async def _account(self) -> Person:
        raise NotImplementedError
