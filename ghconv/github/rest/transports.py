"""httpx's transports, each of which carries one request at a time.

One that is shared polls all of its connections for each request. It also hands the same idle connection to
every request that waits, and all but one of them start again. That nearly doubles the work.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from ghconv.domain.errors import Code, GitHubError
from ghconv.settings.certificates import trusted_by


class Transports:
    def __init__(self) -> None:
        self._all: list[httpx.AsyncHTTPTransport] = []
        self._idle = defaultdict[str | None, list[httpx.AsyncHTTPTransport]](list)
        """By proxy, since a download can take another way than the API."""

    @contextmanager
    def borrow(self, proxy: str | None) -> Iterator[httpx.AsyncHTTPTransport]:
        if idle := self._idle[proxy]:
            transport = idle.pop()  # The one that was used last is the likeliest to be still connected.
        else:
            self._all.append(transport := _open(proxy))
        try:
            yield transport
        finally:
            idle.append(transport)

    async def close(self) -> None:
        for transport in self._all:
            await transport.aclose()


def _open(proxy: str | None) -> httpx.AsyncHTTPTransport:
    try:
        trusted = trusted_by(httpx.create_ssl_context)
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
