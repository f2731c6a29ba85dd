"""The connection to one GitHub server, which all of a provider's credentials share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, Protocol

import httpx

from ghconv import __version__
from ghconv.domain.errors import Code, GitHubError
from ghconv.github.fence import pass_fence
from ghconv.github.rest.failures import server_time

_HEADERS = {
    "Accept": "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": f"ghconv/{__version__}",
}
_DEADLINE_SECONDS = 30
_AT_ONCE = 8  # GitHub allows 100, but httpx's pool slows down sharply long before that.


class ETags(Protocol):
    def etag(self, name: str) -> str | None: ...
    def keep_etag(self, name: str, value: str) -> None: ...


class Line:
    def __init__(self, api_url: str, etags: ETags | None, patience: float) -> None:
        self.api_url = api_url
        self.etags = etags
        self.patience = patience
        self.clock_skew = timedelta()
        """How far GitHub's clock is ahead of ours."""
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._http: httpx.AsyncClient | None = None

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    def is_home(self, url: httpx.URL) -> bool:
        home = httpx.URL(self.api_url)
        return (url.scheme, url.netloc) == (home.scheme, home.netloc)

    async def exchange(
        self, method: str, url: httpx.URL, body: Any, headers: dict[str, str]
    ) -> httpx.Response:
        async with self._calling() as http:
            if method != "GET":
                await pass_fence()
            response = await http.request(method, url, json=body, headers=headers)
        # The Date header counts whole seconds and can lag, so a small difference says nothing.
        skew = server_time(response) - time.time()
        self.clock_skew = timedelta(seconds=skew if abs(skew) > 3 else 0)
        return response

    async def download_end(self, url: httpx.URL, size: int) -> bytes:
        """The last bytes at a signed address. It is another host's, and is given no credential."""
        end = bytearray()
        async with self._calling() as http, http.stream("GET", url) as response:
            if not response.is_success:
                code = Code.NOT_FOUND if response.is_client_error else Code.UNAVAILABLE
                raise GitHubError(code, f"The download answered {response.status_code}. It may have expired.")
            async for chunk in response.aiter_bytes():
                end += chunk
                del end[:-size]
        return bytes(end)

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[httpx.AsyncClient]:
        self._http = self._http or _open()
        try:
            async with self._slots, asyncio.timeout(_DEADLINE_SECONDS):
                yield self._http
        except (httpx.HTTPError, TimeoutError) as error:
            # An error about our own request can quote its headers, and with them the token.
            detail = "" if isinstance(error, httpx.LocalProtocolError) else str(error)
            raise GitHubError(
                Code.UNAVAILABLE,
                f"No answer from {self.api_url} ({detail or type(error).__name__}). "
                "Check api_url and the network, or try again later.",
            ) from None


def _open() -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(headers=_HEADERS, timeout=httpx.Timeout(None, connect=10))
    except (OSError, ImportError, ValueError) as error:
        raise GitHubError(
            Code.UNAVAILABLE,
            f"Cannot set up a connection ({type(error).__name__}). Check SSL_CERT_FILE, HTTPS_PROXY "
            f"and ALL_PROXY. "
            "A SOCKS proxy needs `pip install socksio`.",
        ) from None
