"""Holds the connections to one GitHub server, which all of a provider's credentials share."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from datetime import timedelta
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any, Protocol
from urllib.request import getproxies

import httpx

from ghconv import __version__
from ghconv.domain.errors import Code, GitHubError
from ghconv.github.fence import check_fence
from ghconv.github.rest.failures import server_time
from ghconv.settings.credentials import shared_ssl_context

_HEADERS = {
    "Accept": "application/vnd.github+json",
    "Accept-Encoding": "gzip, deflate",
    "Connection": "keep-alive",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": f"ghconv/{__version__}",
}
_TIMEOUT = httpx.Timeout(None, connect=10).as_dict()
_DEADLINE_SECONDS = 30
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 8, 32  # GitHub allows 100, which the machines of a cluster share.
_DEFAULT_PORTS = {"http": 80, "https": 443}
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


class ETags(Protocol):
    def etag(self, name: str) -> str | None: ...
    def keep_etag(self, name: str, value: str) -> None: ...


class HttpTransport:
    def __init__(
        self,
        api_url: str,
        etags: ETags | None,
        max_wait: float,
        concurrency: int = 1,
        *,
        seconds: float | None = None,
    ) -> None:
        """Allows more connections for a higher `concurrency`, which is how many turns run at once."""
        self.api_url = api_url
        self.etags = etags
        self.max_wait = max_wait
        self._seconds = seconds
        self.clock_skew = timedelta()
        """Says how far GitHub's clock is ahead of ours."""
        self._slots = asyncio.Semaphore(min(max(concurrency, _FEWEST_AT_ONCE), _MOST_AT_ONCE))
        self._proxies = getproxies()
        self._cookies = httpx.Cookies()
        self._transports = _TransportPool()

    async def close(self) -> None:
        await self._transports.close()

    def is_api_host(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._api.scheme, self._api.netloc)

    async def exchange(
        self, method: str, url: httpx.URL, body: Any, headers: dict[str, str], most_bytes: int | None = None
    ) -> httpx.Response:
        """Sends one request and reads its answer, or with `most_bytes` only the start of a success."""
        request = _request(method, url, body, headers)
        if self._cookies:  # httpx's client, which costs a fifth more, would give us only these.
            self._cookies.set_cookie_header(request)
        async with self._open_response(request) as response:
            if "set-cookie" in response.headers:
                self._cookies.extract_cookies(response)
            if most_bytes and response.is_success:
                start = await _first_bytes(response.aiter_bytes(), most_bytes)
                return httpx.Response(response.status_code, content=start, request=request)
            await response.aread()
            if response.has_redirect_location:
                url.join(response.headers["location"])  # A malformed one fails here, as a bad answer.
        # The Date header counts whole seconds and can lag, so a small difference says nothing.
        skew = server_time(response) - time.time()
        self.clock_skew = timedelta(seconds=skew if abs(skew) > 3 else 0)
        return response

    async def download_end(self, url: httpx.URL, size: int) -> bytes:
        """Downloads the last bytes at a signed address. It is another host's, and is given no credential."""
        end = bytearray()
        async with self._open_response(_request("GET", url, None, {})) as response:
            _require_success(response)
            async for chunk in response.aiter_bytes():
                end += chunk
                del end[:-size]
        return bytes(end)

    async def download_start(self, url: httpx.URL, size: int) -> tuple[bytes, str]:
        """Downloads the first bytes with no credential, or else returns the address that it redirects to."""
        headers = {"Accept": "*/*", "Accept-Encoding": "identity"}
        async with self._open_response(_request("GET", url, None, headers)) as response:
            if response.has_redirect_location:
                return b"", response.headers["location"]
            _require_success(response)
            # It is not unpacked, since that could fill the memory.
            return await _first_bytes(response.aiter_raw(), size), ""

    @cached_property
    def _api(self) -> httpx.URL:
        return httpx.URL(self.api_url)

    @asynccontextmanager
    async def _open_response(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """Gives the response, whose body has yet to be read."""
        url, proxy = request.url, proxy_for(request.url, self._proxies)
        try:
            async with self._slots, asyncio.timeout(self._seconds or _DEADLINE_SECONDS):
                with self._transports.borrow(proxy) as transport:
                    async with aclosing(await self._send(transport, request)) as response:
                        yield response
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            # An error about our own request can quote its headers, and with them the token.
            detail = "" if isinstance(error, httpx.LocalProtocolError) else str(error)
            server = self.api_url if self.is_api_host(url) else url.host
            message = f"No answer from {server} ({detail or type(error).__name__}). {_remedy(detail, proxy)}"
            raise GitHubError(Code.UNAVAILABLE, message) from None

    async def _send(self, transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> httpx.Response:
        if request.method != "GET":
            await check_fence()
        response = await transport.handle_async_request(request)
        response.request = request
        return response


def _request(method: str, url: httpx.URL, body: Any, headers: dict[str, str]) -> httpx.Request:
    """Builds a request. A body of bytes is sent as it is, and any other as JSON."""
    content, json = (body, None) if isinstance(body, bytes) else (None, body)
    headers = _HEADERS | headers
    return httpx.Request(
        method, url, content=content, json=json, headers=headers, extensions={"timeout": _TIMEOUT}
    )


async def _first_bytes(chunks: AsyncIterator[bytes], size: int) -> bytes:
    start = bytearray()
    async for chunk in chunks:
        start += chunk
        if len(start) >= size:
            break
    return bytes(start[:size])


def _require_success(download: httpx.Response) -> None:
    if not download.is_success:
        code = Code.NOT_FOUND if download.is_client_error else Code.UNAVAILABLE
        raise GitHubError(code, f"The download answered {download.status_code}. It may have expired.")


def _remedy(detail: str, proxy: str | None) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return (
            "Its certificate is not trusted. If a private authority signed it, set SSL_CERT_FILE to a PEM "
            "file that holds that authority's certificate. Otherwise check api_url and the clock."
        )
    if proxy:
        return "It is reached through a proxy. Check HTTPS_PROXY, NO_PROXY and api_url, or try again later."
    return "Check api_url and the network, or try again later."


class _TransportPool:
    """Lends out httpx's transports, each for one request at a time.

    One that is shared polls all of its connections for each request. It also hands the same idle connection
    to every request that waits, and all but one of them start again. That nearly doubles the work.
    """

    def __init__(self) -> None:
        self._all: list[httpx.AsyncHTTPTransport] = []
        self._idle = defaultdict[str | None, list[httpx.AsyncHTTPTransport]](list)
        """Holds the idle transports by proxy, since a download can take another way than the API."""

    @contextmanager
    def borrow(self, proxy: str | None) -> Iterator[httpx.AsyncHTTPTransport]:
        if idle := self._idle[proxy]:
            transport = idle.pop()  # The one that was used last is the likeliest to be still connected.
        else:
            transport = _open(proxy)
            self._all.append(transport)
        try:
            yield transport
        finally:
            idle.append(transport)

    async def close(self) -> None:
        for transport in self._all:
            await transport.aclose()


def _open(proxy: str | None) -> httpx.AsyncHTTPTransport:
    try:
        trusted = shared_ssl_context(httpx.create_ssl_context)
    except OSError as error:
        raise GitHubError(
            Code.UNAVAILABLE,
            f"Cannot load the trusted certificates ({error.strerror}). Make SSL_CERT_FILE name a PEM file of "
            "certificates, or unset it.",
        ) from None
    try:
        return httpx.AsyncHTTPTransport(verify=trusted, proxy=proxy)
    except (httpx.InvalidURL, ImportError, ValueError) as error:  # Its text can hold the proxy's password.
        raise GitHubError(
            Code.UNAVAILABLE,
            f"Cannot use the proxy ({type(error).__name__}). Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY. "
            "A SOCKS proxy needs `pip install socksio`.",
        ) from None


def proxy_for(url: httpx.URL, proxies: Mapping[str, str]) -> str | None:
    """Returns the proxy for a URL. `proxies` is from `urllib.request.getproxies`, with NO_PROXY as "no".

    httpx would choose one itself, but it fails on an IPv6 range and ignores an IPv4 one.
    """
    proxy = (proxies.get(url.scheme) or proxies.get("all") or "").strip()
    exceptions = proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_covers(entry, url) for entry in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx.URL) -> bool:
    """Matches a NO_PROXY entry: `*`, a domain, an address or a range, perhaps with a scheme and a port."""
    scheme, _, place = entry.rstrip("/").rpartition("://")
    port = url.port or _DEFAULT_PORTS.get(url.scheme)
    with_port = _WITH_PORT.fullmatch(place)
    host, wanted_port = with_port.groups() if with_port else (place, str(port))
    if scheme not in ("", "all", url.scheme) or wanted_port != str(port):
        return False
    try:
        return ip_address(url.host) in ip_network(re.sub(r"[][]", "", host), strict=False)
    except ValueError:
        domain = host.lstrip("*").strip(".")
        return host == "*" or (bool(domain) and f".{url.host.rstrip('.')}".endswith(f".{domain}"))
