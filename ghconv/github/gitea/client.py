"""Makes requests to Gitea, whose pages and refusals differ from GitHub's."""

import re
from collections.abc import AsyncIterator
from itertools import count
from typing import TypeVar

import httpx

from ghconv.domain.errors import Code, GitHubError
from ghconv.github.rest.client import Client, Params, parse_rows
from ghconv.github.rest.endpoints import WithToken
from ghconv.github.rest.failures import failure, what_it_answered
from ghconv.github.rest.rows import Rows

T = TypeVar("T")

PAGE_SIZE = 50

# Gitea says `required=[write:issue]`. Forgejo says `required scope(s): [write:issue]`.
_MISSING_SCOPE = re.compile(r"required(?:=| scope\(s\): )\[([\w: ]+)")
_REMEDIES = {
    401: "The token is wrong or was deleted: set a new one.",
    403: "Give the token's account that access, or check whether the thread is locked.",
    404: "Check the name, and that the token's account has been added to the repository.",
    423: "Unarchive the repository, or take it out of allowed_repos.",
}


class GiteaClient(Client):
    async def row_pages(
        self,
        shape: type[T],
        endpoint: str,
        params: Params | None = None,
        *,
        key: str = "",
        remember: bool = False,
        gaps: int = 0,
    ) -> AsyncIterator[Rows[T]]:
        """Counts the pages itself, and ends at an empty one once it has passed over `gaps` of those.

        Many lists have no link to the next page, their totals can be wrong, and a page can be short though
        more follow.
        """
        previous = b""
        for number in count(1):
            url = self.url(endpoint, {**(params or {}), "limit": PAGE_SIZE, "page": number})
            content = (await self.read(url, remember=False)).content
            is_new = content != previous  # A list that has no pages is sent again.
            rows = parse_rows(shape, content, endpoint, key) if is_new else Rows[T]()
            if rows or rows.odd:
                previous = content
                yield rows
            elif gaps:
                gaps -= 1
            else:
                return

    def refusal(self, response: httpx.Response) -> GitHubError:
        error = failure(response)
        if error.code is Code.RATE_LIMITED:  # Gitea has no limits, but a proxy in front of it can.
            return error
        remedy = _REMEDIES.get(response.status_code, "Try again later." if error.retryable else "")
        scope = _MISSING_SCOPE.search(response.text) if response.status_code == 403 else None
        if scope:
            remedy = f"Make a token that also has the scope {' and '.join(scope[1].split())}."
        message = f"Gitea {what_it_answered(response)} {remedy}".strip()
        refusal = GitHubError(error.code, message, status=error.status)
        refusal.needs_another_token = bool(scope)
        return refusal


class GiteaEndpoints(WithToken):
    """Implements one part of Gitea's API."""

    client_class = GiteaClient
    _client: GiteaClient


def cannot(what: str, remedy: str) -> GitHubError:
    """Returns the error for something that GitHub can do and Gitea cannot."""
    return GitHubError(Code.VALIDATION, f"Gitea's API cannot {what}. {remedy}")
