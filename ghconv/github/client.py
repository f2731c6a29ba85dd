"""The one HTTP client: credentials, redirects, paging, ETags and rate limits."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol, TypeAlias
from urllib.parse import quote

import httpx

from ghconv import __version__
from ghconv.domain.errors import Code, GitHubError
from ghconv.github.failures import failure, rate_limited, server_time
from ghconv.settings import Secret

Params: TypeAlias = Mapping[str, str | int]

_HEADERS = {
    "Accept": "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": f"ghconv/{__version__}",
}
_DEADLINE_SECONDS = 30
_MAX_REDIRECTS = 5


class ETags(Protocol):
    def etag(self, name: str) -> str | None: ...
    def keep_etag(self, name: str, value: str) -> None: ...


@dataclass(frozen=True)
class Page:
    content: bytes
    etag: str | None
    next_url: str | None


def path(*segments: str | int) -> str:
    """Each segment stays one segment, whatever it holds."""
    quoted = (quote(str(segment), safe="") for segment in segments)
    return "".join(f"/{part.replace('.', '%2E') if part in ('.', '..') else part}" for part in quoted)


class Client:
    def __init__(
        self, api_url: str, token: Secret | None, *, etags: ETags | None = None, patience: float = 0
    ) -> None:
        """A rate limit that ends within `patience` seconds is waited out. A longer one is an error."""
        self.api_url = api_url
        self.clock_skew = timedelta()
        """How far GitHub's clock is ahead of ours."""
        self.read_only = False
        self._token = token
        self._etags = etags
        self._patience = patience
        self._limited_until: dict[str, float] = {}
        self._http = httpx.AsyncClient(headers=_HEADERS, timeout=httpx.Timeout(None, connect=10))

    async def close(self) -> None:
        await self._http.aclose()

    def url(self, endpoint: str, params: Params | None = None) -> str:
        if endpoint == "/graphql":  # Enterprise Server has it beside /api/v3, not below it.
            return self.api_url.removesuffix("/v3") + endpoint
        return str(httpx.URL(self.api_url + endpoint, params=params))

    async def request(self, method: str, endpoint: str, body: Any = None, *, follow: bool = True) -> bytes:
        return (await self._send(method, self.url(endpoint), body, follow=follow)).content

    async def page(self, url: str, etag: str | None = None) -> Page | None:
        """`None` if it still has that ETag."""
        response = await self._send("GET", url, etag=etag)
        if response.status_code == 304:
            return None
        link = response.links.get("next")
        next_url = str(response.url.join(link["url"])) if link else None
        return Page(response.content, response.headers.get("etag"), next_url)

    async def pages(self, url: str | None, *, remember: bool = False) -> AsyncIterator[bytes]:
        visited = set()
        while url and url not in visited:
            visited.add(url)
            page = await (self.remembered(url) if remember else self._read(url, None))
            yield page.content
            url = page.next_url

    async def remembered(self, url: str) -> Page:
        """A page that is kept in the cache, and costs no quota while it stays the same."""
        return await self._read(url, self._etags)

    async def _read(self, url: str, etags: ETags | None) -> Page:
        saved = etags.etag(url) if etags else None
        etag, next_url, text = json.loads(saved) if saved else (None, None, "")
        page = await self.page(url, etag)
        if page is None:
            return Page(text.encode(), etag, next_url)
        if etags and page.etag:
            etags.keep_etag(
                url, json.dumps([page.etag, page.next_url, page.content.decode(errors="replace")])
            )
        return page

    async def _send(
        self, method: str, url: str, body: Any = None, *, etag: str | None = None, follow: bool = True
    ) -> httpx.Response:
        try:
            return await self._follow(method, url, body, etag, follow)
        except GitHubError as error:
            if error.retry_after_ms is None or error.retry_after_ms > self._patience * 1000:
                raise
            await asyncio.sleep(error.retry_after_ms / 1000 + 0.01)
            return await self._follow(method, url, body, etag, follow)

    async def _follow(
        self, method: str, url: str, body: Any, etag: str | None, follow: bool
    ) -> httpx.Response:
        """A renamed repository redirects. httpx would turn a redirected POST into a GET."""
        for _ in range(_MAX_REDIRECTS):
            response = await self._exchange(method, httpx.URL(url), body, etag)
            if response.is_success or response.status_code == 304:
                return response
            if not (follow and response.has_redirect_location):
                raise failure(response)
            url = str(response.url.join(response.headers["location"]))
        raise GitHubError(Code.UNAVAILABLE, f"{self.api_url} redirects in a circle. Check api_url.")

    async def _exchange(self, method: str, url: httpx.URL, body: Any, etag: str | None) -> httpx.Response:
        if self.read_only and method != "GET":
            raise GitHubError(Code.VALIDATION, "Nothing is written in a replay without --post.")
        home = httpx.URL(self.api_url)
        if (url.scheme, url.netloc) != (home.scheme, home.netloc):
            raise GitHubError(
                Code.UNAVAILABLE,
                f"{self.api_url} points to {url.scheme}://{url.netloc.decode()}, which is not given "
                "the token. If GitHub has moved there, change api_url.",
            )
        # GitHub bans a client that keeps calling while it is limited. GraphQL has a quota of its own.
        quota = "graphql" if url.path.endswith("/graphql") else "core"
        if (left := self._limited_until.get(quota, 0) - time.time()) > 0:
            raise rate_limited(left, "GitHub's rate limit is still in force.")
        headers = {"Authorization": f"Bearer {self.require_token()}"} | (
            {"If-None-Match": etag} if etag else {}
        )
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                response = await self._http.request(method, url, json=body, headers=headers)
        except (httpx.HTTPError, TimeoutError) as error:
            # An error about our own request can quote its headers, and with them the token.
            detail = "" if isinstance(error, httpx.LocalProtocolError) else str(error)
            raise GitHubError(
                Code.UNAVAILABLE,
                f"No answer from {self.api_url} ({detail or type(error).__name__}). "
                "Check api_url and the network, or try again later.",
            ) from None
        # The Date header counts whole seconds and can lag, so a small difference says nothing.
        skew = server_time(response) - time.time()
        self.clock_skew = timedelta(seconds=skew if abs(skew) > 3 else 0)
        if response.is_client_error and (wait := failure(response).retry_after_ms):
            self._limited_until[quota] = time.time() + wait / 1000
        return response

    def require_token(self) -> str:
        if self._token is None:
            raise GitHubError(
                Code.PROVIDER_UNAVAILABLE,
                "There is no GitHub token. Set GITHUB_TOKEN, or token in the settings file.",
            )
        return self._token.reveal()
