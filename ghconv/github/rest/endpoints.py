"""Holds the base classes of our own providers, on whichever forge."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from urllib.parse import urlsplit

from ghconv.domain.feeds import Quota
from ghconv.domain.files import GitRemote
from ghconv.domain.people import Person
from ghconv.github.manifest import site_of
from ghconv.github.payloads import ReviewCommentJson, ReviewJson, person
from ghconv.github.rest.client import Client, repo_path
from ghconv.github.rest.rows import id_in
from ghconv.github.rest.transport import ETags, HttpTransport
from ghconv.text.marker import marker_in


class Endpoints:
    """Holds the connections to one server, and is the base of each group of endpoints.

    The provider that mixes the groups in says which credential reaches what.
    """

    def __init__(self, http: HttpTransport) -> None:
        self.http = http

    async def client(self, where: str | None) -> Client:
        """Returns the client for `owner/name`, for an owner, or for nothing in particular."""
        raise NotImplementedError

    async def me(self) -> Person:
        raise NotImplementedError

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

    async def require_repo(self, repo: str) -> None:
        """Raises if the repository cannot be seen, since a 404 for a thing in it may mean only that."""
        await (await self.client(repo)).request("GET", repo_path(repo))

    async def without_drafts(self, repo: str, rows: Sequence[ReviewCommentJson]) -> list[ReviewCommentJson]:
        """Leaves out a person's unsubmitted review comments, which their own token can read.

        A draft looks like any other comment, and only the state of its review tells them apart.
        Reviews are read only where the token's account has written something that ghconv did not.
        """
        unmarked = [row for row in rows if marker_in(row.body or "") is None]
        if not unmarked:
            return list(rows)
        client, me = await self.client(repo), await self.me()
        numbers = {row.thread_number for row in unmarked if person(row.user).is_same(me)}
        drafts: set[int | None] = set()
        for number in filter(None, numbers):
            reviews = await client.all(ReviewJson, repo_path(repo, "pulls", number, "reviews"))
            drafts.update(review.id for review in reviews if review.submitted_at is None)
            drafts.update(filter(None, map(id_in, reviews.odd)))  # One that cannot be read may be a draft.
        return [r for r in rows if not (r.pull_request_review_id in drafts and person(r.user).is_same(me))]


class WithToken(Endpoints):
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
