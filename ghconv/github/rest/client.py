"""Makes requests under one credential, with redirects, paging, ETags and its rate limits."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.feeds import Quota
from ghconv.github.payloads import Payload, decode
from ghconv.github.rest.failures import failure, graphql_failure, quota_in, rate_limited
from ghconv.github.rest.rows import Rows, id_in, read_rows, unreadable
from ghconv.github.rest.transport import HttpTransport

Params: TypeAlias = Mapping[str, str | int]

_MAX_REDIRECTS = 5
_QUOTA_SECONDS = 3600
_RAW_ROWS: Any = list[msgspec.Raw] | None
T = TypeVar("T")


class Stopwatch:
    """Tells the age of what is remembered, also when the wall clock has been set back since."""

    def __init__(self) -> None:
        self._wall, self._monotonic = time.time(), time.monotonic()

    @property
    def seconds(self) -> float:
        """Returns the time since it was made. What began in the future counts as older than any limit.

        The monotonic clock misses a machine's sleep, and the wall clock can go back, so the larger counts.
        """
        by_wall = time.time() - self._wall
        return math.inf if by_wall < 0 else max(by_wall, time.monotonic() - self._monotonic)


class Credential(Protocol):
    async def token(self) -> str: ...

    def renew(self, refused: str) -> bool:
        """Drops a token that got a 401, and returns whether the next one will be another."""
        ...


@dataclass(frozen=True)
class RawPage:
    content: bytes
    etag: str | None
    next_url: str | None


def path(*segments: str | int) -> str:
    """Builds a URL's path in which each segment stays one segment, whatever it holds."""
    quoted = (quote(str(segment), safe="") for segment in segments)
    return "".join(f"/{part.replace('.', '%2E') if part in ('.', '..') else part}" for part in quoted)


def repo_path(repo: str, *rest: str | int) -> str:
    return path("repos", *repo.split("/", 1), *rest)


class Client:
    """Sends requests under one credential, and reads the answers into shapes."""

    def __init__(self, http: HttpTransport, credential: Credential, name: str = "") -> None:
        """Takes a name that keeps apart the cached pages of credentials that see different things."""
        self.scopes: set[str] | None = None
        """Holds the token's scopes, which only a classic token has."""
        self._http = http
        self._credential = credential
        self._name = name
        self._quota: Quota | None = None
        self._quota_age = Stopwatch()
        self._limits: dict[str, tuple[float, Stopwatch]] = {}
        """Holds, by resource, the seconds that GitHub asked us to wait, and how long ago it asked."""

    @property
    def quota(self) -> Quota | None:
        """Returns the quota as GitHub last stated it, unless it must have been reset since."""
        return self._quota if self._quota_age.seconds < _QUOTA_SECONDS else None

    def url(self, endpoint: str, params: Params | None = None) -> str:
        return str(self._address(endpoint, params))

    async def token(self) -> str:
        return await self._credential.token()

    async def get(
        self, shape: type[T], endpoint: str, params: Params | None = None, *, accept: str | None = None
    ) -> T:
        headers = {"Accept": accept} if accept else {}
        response = await self._send("GET", self._address(endpoint, params), headers=headers)
        return parse_record(shape, response.content, endpoint)

    async def send(self, shape: type[T], method: str, endpoint: str, body: Any = None) -> T:
        return parse(shape, await self.request(method, endpoint, body))

    async def request(self, method: str, endpoint: str, body: Any = None, *, follow: bool = True) -> bytes:
        return (await self._send(method, self._address(endpoint), body, follow=follow)).content

    async def first_rows(
        self, shape: type[T], endpoint: str, params: Params | None = None, *, key: str = ""
    ) -> Rows[T]:
        """Reads only the first page of a list, or a list that has no pages."""
        response = await self._send("GET", self._address(endpoint, params))
        return parse_rows(shape, response.content, endpoint, key)

    async def row_pages(
        self,
        shape: type[T],
        endpoint: str,
        params: Params | None = None,
        *,
        key: str = "",
        remember: bool = False,
    ) -> AsyncIterator[Rows[T]]:
        """Reads a list page by page. `key` names the list, if it comes inside an object."""
        url = self.url(endpoint, {**(params or {}), "per_page": 100})
        async for page in self.pages(url, remember=remember):
            yield parse_rows(shape, page, endpoint, key)

    async def each(
        self, shape: type[T], endpoint: str, params: Params | None = None, *, key: str = ""
    ) -> AsyncIterator[T]:
        """Yields each row that can be read. It passes over odd ones, so it cannot show that one is absent."""
        async for page in self.row_pages(shape, endpoint, params, key=key):
            for row in page:
                yield row

    async def all(
        self,
        shape: type[T],
        endpoint: str,
        params: Params | None = None,
        *,
        key: str = "",
        remember: bool = False,
    ) -> Rows[T]:
        rows = Rows[T]()
        async for page in self.row_pages(shape, endpoint, params, key=key, remember=remember):
            rows.add_page(page)
        return rows

    async def graphql(self, query: str, variables: Mapping[str, object]) -> dict[str, Any]:
        data, errors = await self.graphql_answer(query, variables)
        if errors and not any(data.values()):
            raise graphql_failure(errors[0])
        return data

    async def graphql_answer(
        self, query: str, variables: Mapping[str, object]
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Returns the data and the errors, since an answer can have both."""
        url = self._http.api_url.removesuffix("/v3") + "/graphql"  # Enterprise Server has it beside /api/v3.
        response = await self._send("POST", httpx.URL(url), {"query": query, "variables": variables})
        answer = parse(_GraphqlJson, response.content)
        return answer.data or {}, answer.errors or []

    async def download_start(self, endpoint: str, size: int) -> bytes:
        return (await self._send("GET", self._address(endpoint), most_bytes=size)).content

    async def download_end(self, endpoint: str, size: int) -> bytes:
        response = await self._send("GET", self._address(endpoint), may_leave=True)
        if response.has_redirect_location:
            return await self._http.download_end(response.url.join(response.headers["location"]), size)
        return response.content[-size:]

    async def page(self, url: str, etag: str | None = None) -> RawPage | None:
        """Fetches a page, or returns None if it still has that ETag."""
        response = await self._send("GET", httpx.URL(url), headers={"If-None-Match": etag} if etag else {})
        if response.status_code == 304:
            return None
        link = response.links.get("next")
        next_url = str(response.url.join(link["url"])) if link else None
        return RawPage(response.content, response.headers.get("etag"), next_url)

    async def pages(self, url: str | None, *, remember: bool = False) -> AsyncIterator[bytes]:
        visited = set()
        while url and url not in visited:
            visited.add(url)
            page = await self.read(url, remember=remember)
            yield page.content
            url = page.next_url

    async def read(self, url: str, *, remember: bool) -> RawPage:
        """Fetches a page. One that is remembered is cached, and costs no quota while it stays the same."""
        etags, name = self._http.etags if remember else None, self._name + url
        saved = etags.etag(name) if etags else None
        etag, next_url, text = json.loads(saved) if saved else (None, None, "")
        page = await self.page(url, etag)
        if page is None:
            return RawPage(text.encode(), etag, next_url)
        if etags and page.etag:
            text = page.content.decode(errors="replace")
            etags.keep_etag(name, json.dumps([page.etag, page.next_url, text]))
        return page

    def refusal(self, response: httpx.Response) -> GitHubError:
        """Converts an answer that is no success into an error, in the words of this forge."""
        return failure(response)

    def _address(self, endpoint: str, params: Params | None = None) -> httpx.URL:
        return httpx.URL(self._http.api_url + endpoint, params=params)

    async def _send(
        self,
        method: str,
        url: httpx.URL,
        body: Any = None,
        *,
        headers: dict[str, str] | None = None,
        follow: bool = True,
        may_leave: bool = False,
        most_bytes: int | None = None,
    ) -> httpx.Response:
        """Sends a request, and follows a renamed repository's redirects. httpx would turn a POST into a GET.

        With `may_leave`, a redirect out of the API is handed back.
        """
        for _ in range(_MAX_REDIRECTS):
            response = await self._try_twice(method, url, body, headers or {}, most_bytes)
            if response.is_success or response.status_code == 304:
                return response
            if not (follow and response.has_redirect_location):
                raise self.refusal(response)
            if may_leave and response.status_code != 301:
                return response
            url = response.url.join(response.headers["location"])
        raise GitHubError(Code.UNAVAILABLE, f"{self._http.api_url} redirects in a circle. Check api_url.")

    async def _try_twice(
        self, method: str, url: httpx.URL, body: Any, headers: dict[str, str], most_bytes: int | None
    ) -> httpx.Response:
        """Sends a request, and once more after a 401 with a new token, or after a short rate limit."""
        token = await self._credential.token()
        exchange = partial(self._exchange, method, url, body, headers, most_bytes)
        response = await exchange(token)
        wait = failure(response).retry_after_ms if response.is_client_error else None
        if wait and wait <= self._http.max_wait * 1000:
            await asyncio.sleep(wait / 1000 + 0.01)
        elif not (response.status_code == 401 and self._credential.renew(token)):
            return response
        return await exchange(await self._credential.token())

    async def _exchange(
        self,
        method: str,
        url: httpx.URL,
        body: Any,
        headers: dict[str, str],
        most_bytes: int | None,
        token: str,
    ) -> httpx.Response:
        if not self._http.is_api_host(url):
            raise GitHubError(
                Code.UNAVAILABLE,
                f"{self._http.api_url} points to {url.scheme}://{url.netloc.decode()}, which is not "
                "given the token. If GitHub has moved there, change api_url.",
            )
        # GitHub bans a client that keeps calling while it is limited.
        resource = self._resource(url)
        if left := self._wait_left(resource):
            raise rate_limited(left, "GitHub's rate limit is still in force.")
        response = await self._http.exchange(
            method, url, body, {"Authorization": f"Bearer {token}"} | headers, most_bytes
        )
        if response.is_client_error and (wait := failure(response).retry_after_ms):
            self._limits[resource] = wait / 1000, Stopwatch()
        if (scopes := response.headers.get("x-oauth-scopes")) is not None:
            self.scopes = set(scopes.replace(",", " ").split())
        if resource == "core" and (quota := quota_in(response)):
            self._quota, self._quota_age = quota, Stopwatch()
        return response

    def _wait_left(self, resource: str) -> float:
        if resource in self._limits:
            seconds, age = self._limits[resource]
            if (left := seconds - age.seconds) > 0:
                return left
            del self._limits[resource]
        return 0

    def _resource(self, url: httpx.URL) -> str:
        """Names the quota that a request counts against, since search and GraphQL have their own."""
        if str(url).startswith(f"{self._http.api_url}/search/"):
            return "code_search" if url.path.endswith("/code") else "search"
        return "graphql" if url.path in ("/graphql", "/api/graphql") else "core"


class _GraphqlJson(Payload):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] | None = None


def parse(shape: type[T], content: bytes) -> T:
    try:
        return decode(shape, content)
    except msgspec.DecodeError as error:
        raise _unexpected(error) from None


def parse_record(shape: type[T], content: bytes, source: str) -> T:
    """Reads one record. One that is there but odd is no outage, or what needs it would wait for ever."""
    try:
        return decode(shape, content)
    except msgspec.DecodeError as error:
        if id_in(content):
            raise unreadable(f"{source} ({error})") from None
        raise _unexpected(error) from None


def convert(shape: type[T], value: object) -> T:
    """Reads a part of a GraphQL answer, in which a large number comes as a string."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _unexpected(error) from None


def _unexpected(error: msgspec.DecodeError) -> GitHubError:
    # A proxy's error page looks like this too, so a write that ends here may have happened.
    return GitHubError(
        Code.UNAVAILABLE, f"The answer is not what GitHub's API sends ({error}). Check api_url."
    )


def parse_rows(shape: type[T], content: bytes, source: str, key: str = "") -> Rows[T]:
    """Reads a list, which may come under `key` in an object. Gitea sends an empty one as null."""
    if key and content.lstrip().startswith(b"{"):
        content = bytes(parse(dict[str, msgspec.Raw], content).get(key, content))
    return read_rows(shape, parse(_RAW_ROWS, content) or (), source)
