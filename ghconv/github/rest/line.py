"""The connection to one GitHub server, which all of a provider's credentials share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, Protocol
from urllib.request import getproxies

import httpx

from ghconv import __version__
from ghconv.domain.errors import Code, GitHubError
from ghconv.github.fence import pass_fence
from ghconv.github.rest.failures import server_time
from ghconv.github.rest.proxies import proxy_for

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
        self._proxies = getproxies()
        self._clients: dict[str | None, httpx.AsyncClient] = {}
        """By proxy, since a download can take another way than the API."""

    async def close(self) -> None:
        for http in self._clients.values():
            await http.aclose()

    def is_home(self, url: httpx.URL) -> bool:
        home = httpx.URL(self.api_url)
        return (url.scheme, url.netloc) == (home.scheme, home.netloc)

    async def exchange(
        self, method: str, url: httpx.URL, body: Any, headers: dict[str, str]
    ) -> httpx.Response:
        async with self._calling(url) as http:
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
        async with self._calling(url) as http, http.stream("GET", url) as response:
            if not response.is_success:
                code = Code.NOT_FOUND if response.is_client_error else Code.UNAVAILABLE
                raise GitHubError(code, f"The download answered {response.status_code}. It may have expired.")
            async for chunk in response.aiter_bytes():
                end += chunk
                del end[:-size]
        return bytes(end)

    @asynccontextmanager
    async def _calling(self, url: httpx.URL) -> AsyncIterator[httpx.AsyncClient]:
        if (proxy := proxy_for(url, self._proxies)) not in self._clients:
            self._clients[proxy] = _open(proxy)
        try:
            async with self._slots, asyncio.timeout(_DEADLINE_SECONDS):
                yield self._clients[proxy]
        except (httpx.HTTPError, TimeoutError) as error:
            # An error about our own request can quote its headers, and with them the token.
            detail = "" if isinstance(error, httpx.LocalProtocolError) else str(error)
            server = self.api_url if self.is_home(url) else url.host
            raise GitHubError(
                Code.UNAVAILABLE,
                f"No answer from {server} ({detail or type(error).__name__}). {_remedy(detail, proxy)}",
            ) from None


def _remedy(detail: str, proxy: str | None) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return (
            "Its certificate is not trusted. If a private authority signed it, set SSL_CERT_FILE to a PEM "
            "file that holds that authority's certificate. Otherwise check api_url and the clock."
        )
    if proxy:
        return "It is reached through a proxy. Check HTTPS_PROXY, NO_PROXY and api_url, or try again later."
    return "Check api_url and the network, or try again later."


def _open(proxy: str | None) -> httpx.AsyncClient:
    try:
        trusted = httpx.create_ssl_context()
    except OSError as error:
        raise GitHubError(
            Code.UNAVAILABLE,
            f"Cannot load the trusted certificates ({error.strerror}). Make SSL_CERT_FILE name a PEM file of "
            "certificates, or unset it.",
        ) from None
    try:
        timeout = httpx.Timeout(None, connect=10)
        return httpx.AsyncClient(
            headers=_HEADERS, timeout=timeout, verify=trusted, proxy=proxy, trust_env=False
        )
    except (httpx.InvalidURL, ImportError, ValueError) as error:  # Its text can hold the proxy's password.
        raise GitHubError(
            Code.UNAVAILABLE,
            f"Cannot use the proxy ({type(error).__name__}). Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY. "
            "A SOCKS proxy needs `pip install socksio`.",
        ) from None
