"""Turns GitHub's refusals into errors that say what can be done."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

import httpx

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.feeds import Quota
from ghconv.domain.github_setup import in_words

_SECONDARY_LIMIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 2 * 3600
# GitHub's limits on creating content can come as a 422, with no header to tell them from a bad request.
_TOO_FAST = re.compile(
    "(submitted|created|posted|commenting) too (quickly|fast)|secondary rate limit|abuse (detection|rate)"
    "|rate limit (exceeded|reached)|temporarily blocked from content creation"
    r"|; \w+ abuse\b",  # An error that has only a field and the code "abuse".
    re.IGNORECASE,
)
# No permission would mend these refusals, which are known by GitHub's own words.
_REMEDIES = {
    "was archived": "Unarchive the repository, or take it out of allowed_repos.",
    "is locked": "Unlock the thread.",
    "SAML": "Authorise the token for the organisation's single sign-on.",
    "IP allow list": "Add this machine's address to the organisation's IP allow list.",
    "Issues are disabled": "Switch issues on in the repository's settings.",
    "Issues has been disabled": "Switch issues on in the repository's settings.",
    "is already running": "Wait until all the jobs of that workflow have ended.",
    "current attempt": "That workflow has been run again since. Read the checks anew.",
    "created over a month ago": "Only a new commit can start it again.",
    "one pending review": "The token's owner has an unfinished review there, to submit or discard first.",
}


def failure(response: httpx.Response) -> GitHubError:
    """Converts an answer that is no success into an error with a remedy."""
    status = response.status_code
    explanation = _explanation(response)
    said = f"GitHub {what_it_answered(response)}"
    may_be_a_limit = status in (403, 429) or (status == 422 and _TOO_FAST.search(explanation))
    if may_be_a_limit and (seconds := _wait(response, explanation)) is not None:
        return rate_limited(seconds, said, status)
    if status == 401:
        code, remedy = Code.AUTH, "The credential is wrong, expired or revoked: set a new one."
    elif status == 403:
        code, remedy = Code.AUTH, _permission_remedy(response, explanation)
    elif status in (404, 410):
        code, remedy = Code.NOT_FOUND, "Check the name, and that the token can see the repository."
    elif status >= 500 or status in (407, 408):
        code, remedy = Code.UNAVAILABLE, "Try again later."
    else:
        code, remedy = Code.VALIDATION, ""
    remedy = next((known for words, known in _REMEDIES.items() if words in explanation), remedy)
    return GitHubError(code, f"{said} {remedy}".strip(), status=status)


def what_it_answered(response: httpx.Response) -> str:
    request = response.request
    return f"answered {response.status_code}{_explanation(response)} to {request.method} {request.url.path}."


def rate_limited(seconds: float, said: str, status: int | None = None) -> GitHubError:
    message = f"{said} Try again in {math.ceil(seconds)} s."
    return GitHubError(Code.RATE_LIMITED, message, status=status, retry_after_ms=math.ceil(seconds * 1000))


def graphql_failure(error: Mapping[str, Any]) -> GitHubError:
    """Converts one of the errors that GraphQL reports with the status 200."""
    said = f"GitHub's GraphQL API answered: {str(error.get('message'))[:500]}"
    if str(error.get("type")).startswith("RATE_LIMIT") or _TOO_FAST.search(said):
        return rate_limited(_SECONDARY_LIMIT_SECONDS, said)
    return GitHubError(Code.VALIDATION, said)


def quota_in(response: httpx.Response) -> Quota | None:
    with suppress(KeyError, ValueError, OverflowError):
        names = ("x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset")
        limit, remaining, reset = (int(response.headers[name]) for name in names)
        return Quota(limit, remaining, datetime.fromtimestamp(reset, UTC))
    return None


def server_time(response: httpx.Response) -> float:
    with suppress(KeyError, ValueError):
        return _timestamp(response.headers["date"])
    return time.time()


@lru_cache(maxsize=1)  # All the answers of one second have the same date.
def _timestamp(date: str) -> float:
    return parsedate_to_datetime(date).timestamp()


def _permission_remedy(response: httpx.Response, explanation: str) -> str:
    """Names the permission to grant. The header lists sets of them, of which any one is enough."""
    first_set = response.headers.get("x-accepted-github-permissions", "").partition(";")[0]
    accepted = dict(re.findall(r"(\w+)=(read|write)", first_set))
    if accepted and "not accessible by" in explanation:
        return f"Give the token or App this repository, and the permission {in_words(accepted)}."
    return "Give the token or App this permission, or check whether the thread is locked."


def _wait(response: httpx.Response, explanation: str) -> float | None:
    """Returns the seconds to wait, if the refusal is a rate limit."""
    # https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api
    headers = response.headers
    seconds: float
    if headers.get("retry-after", "").isdecimal():
        seconds = int(headers["retry-after"])
    elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        seconds = int(headers["x-ratelimit-reset"]) - server_time(response)
    elif response.status_code == 429 or "rate limit" in explanation.lower() or _TOO_FAST.search(explanation):
        seconds = _SECONDARY_LIMIT_SECONDS
    else:
        return None
    return min(max(seconds, 1), _LONGEST_WAIT_SECONDS)


def _explanation(response: httpx.Response) -> str:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        body = response.json()
        details = [
            error if isinstance(error, str) else error.get("message") or f"{error['field']} {error['code']}"
            for error in body.get("errors") or []
        ]
        return f" ({'; '.join([body['message'], *details])[:500]})"
    return ""
