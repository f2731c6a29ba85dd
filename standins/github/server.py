"""Fronts the practice GitHub with a log, faults on demand, redirects, refusals, ETags and quotas."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar, TypeAlias
from urllib.parse import urlencode

import msgspec

from ghconv.domain.clock import now
from ghconv.practice.github import PracticeGitHub
from ghconv.practice.loopback import LoopbackServer, Request, Response
from ghconv.practice.records import Grant, Thread
from ghconv.practice.routes import ApiCall, Endpoint, RefusedError, Routes
from standins.github import apps, checks, git_data, graphql, listings
from standins.github.routes import FullCall
from standins.github.shapes import FullShapes
from standins.github.uploads import rendered, serve_upload
from standins.github.world import FullWorld

Interference: TypeAlias = Callable[[Callable[[], Response]], Response]
"""Stands between a request and its endpoint. It may call the endpoint or not, and answer as it likes."""
# The permission that each part of a repository's API needs. The first match counts, and either name will do.
_PERMISSIONS = {
    "/issues/(comments|events)|/labels": ("issues", "pull_requests"),
    "/issues": ("issues",),
    "/pulls": ("pull_requests",),
    "/actions": ("actions",),
    "/check-runs|/commits/.+/check-runs$": ("checks",),
    "/commits/.+/status$": ("statuses",),
    "/branches|/commits|/contents|/git": ("contents",),
    "/hooks": ("repository_hooks",),
}
_CREATES_CONTENT = re.compile(r"/(issues|pulls|comments|replies|reviews)$")
_ADDS_TO_A_THREAD = re.compile(r"/(comments|replies|reviews|reactions)$")


@dataclass
class LoggedRequest:
    """A request, with its endpoint's answer if that was reached. It unpacks into the two."""

    request: Request
    response: Response | None = None
    at: datetime = field(default_factory=now)

    def __iter__(self) -> Iterator[Request | Response | None]:
        return iter((self.request, self.response))


@dataclass
class _Fault:
    request: re.Pattern[str]
    mutation: str
    interference: Interference
    times: float

    def hits(self, request: Request) -> bool:
        if self.times <= 0 or not self.request.search(f"{request.method} {request.path}"):
            return False
        return not self.mutation or self.mutation in request.json["query"]


class StandInGitHub(PracticeGitHub, FullWorld):
    """The practice GitHub with all of the API that ghconv uses, and with the ways in which GitHub fails."""

    routes: ClassVar[Sequence[Routes[Any]]] = [
        *(part.route for part in (apps, checks, git_data, graphql, listings)),
        *PracticeGitHub.routes,
    ]

    def __init__(self) -> None:
        LoopbackServer.__init__(self)
        FullWorld.__init__(self, FullShapes(self.origin))
        self.log: MutableSequence[LoggedRequest] = []
        self.quota = 5000
        self.spent: Counter[tuple[object, int]] = Counter()
        """The requests that were charged, by account and time of reset."""
        self.search_times_out = False
        """While it is set, a search finds nothing, and says only that its results are incomplete."""
        self._faults: list[_Fault] = []

    def interfere(
        self, request: str, interference: Interference | Response, *, times: float = 1, mutation: str = ""
    ) -> None:
        """Interferes with the next requests whose `METHOD /path` matches a regular expression.

        All of GraphQL has one path, so `mutation` can name the one that is meant.
        """
        act = (lambda _: interference) if isinstance(interference, Response) else interference
        self._faults.append(_Fault(re.compile(request), mutation, act, times))

    def recover(self) -> None:
        self._faults.clear()

    def grant_of(self, token: str) -> Grant | None:
        """Returns what a token stands for, unless it is unknown or has expired."""
        grant = super().grant_of(token)
        if grant and grant.expires_at and grant.expires_at <= self.now():
            return None
        return grant

    def respond(self, request: Request) -> Response:
        with self.lock:
            self.log.append(logged := LoggedRequest(request))
            fault = next((fault for fault in self._faults if fault.hits(request)), None)
            if fault:
                fault.times -= 1

        def proceed() -> Response:
            logged.response = PracticeGitHub.respond(self, request)
            return logged.response

        return fault.interference(proceed) if fault else proceed()

    def _dispatch(self, request: Request) -> Response:
        if request.path.startswith("/downloads/"):
            return checks.download(self, request)
        if request.path.startswith("/user-attachments/"):
            return serve_upload(self, request)
        return apps.without_credential(self, request) or super()._dispatch(request)

    def _authenticate(self, token: str, path: str) -> Grant:
        if re.match(r"/app(/|$)|/repos/[^/]+/[^/]+/installation$", path):
            return Grant(apps.app_behind(self, token, self.now()).bot)
        return super()._authenticate(token, path)

    def _answer(self, endpoint: Endpoint[Any], call: ApiCall) -> Response:
        request = call.request
        call = FullCall(self, request, call.path, call.grant, call.names, self.now())
        if "repo" in call.names and not call.path.endswith("/installation"):
            _follow_rename(call)
            _follow_transfer(call)
            _check_repo_request(call, re.sub(r"^/repos/[^/]+/[^/]+", "", call.path))
        response = super()._answer(endpoint, call)
        if request.headers.get("accept", "").endswith("full+json") and isinstance(response.json, dict):
            response.json["body_html"] = rendered(self, response.json.get("body") or "")
        if call.path.startswith("/search/") and self.search_times_out:
            nothing = {"total_count": 0, "items": [], "incomplete_results": True}
            response = Response(200, response.json | nothing)
        return self._metered(call, _conditional(request, response))

    def _metered(self, call: FullCall, response: Response) -> Response:
        """Adds the quota's headers. The quota is counted but not enforced, and a 304 is free."""
        if call.path.startswith(("/search/", "/graphql")):
            return response
        reset = self.reset_time("core", call.account, now())
        if response.status != 304:
            self.spent[call.account, reset] += 1
        remaining = max(self.quota - self.spent[call.account, reset], 0)
        facts = {"limit": self.quota, "remaining": remaining, "reset": reset}
        headers = {f"X-RateLimit-{name}": str(value) for name, value in facts.items()}
        return replace(response, headers=response.headers | headers)


def stored_then(response: Response) -> Interference:
    """Returns an interference at which GitHub does what was asked, and then answers as if it had not."""

    def interference(proceed: Callable[[], Response]) -> Response:
        proceed()
        return response

    return interference


def _follow_rename(call: FullCall) -> None:
    old = f"{call.names['owner']}/{call.names['repo']}"
    if call.repo.name.lower() != old.lower():
        raise _redirection(call, old, call.repo.name)


def _follow_transfer(call: FullCall) -> None:
    if "number" not in call.names or call.number("number") not in call.repo.transferred:
        return
    old = f"{call.names['owner']}/{call.names['repo']}/issues/{call.number('number')}"
    issue = call.repo.transferred[call.number("number")]
    if old not in call.request.path or not call.can_see(issue.repo):
        raise RefusedError(404, "Not Found")
    raise _redirection(call, old, f"{issue.repo.name}/issues/{issue.number}")


def _redirection(call: FullCall, old: str, new: str) -> RefusedError:
    """Sends the client to the address that has `new` in the place of `old`."""
    request = call.request
    moved = request.path.replace(old, new, 1)
    query = f"?{urlencode(request.query)}" if request.query else ""
    status = 301 if request.method == "GET" else 307
    return RefusedError(status, "Moved Permanently", Location=f"{call.origin}{moved}{query}")


def _conditional(request: Request, response: Response) -> Response:
    if request.method != "GET" or response.status != 200:
        return response
    # On GitHub an ETag belongs to one token.
    etag = f'"{_digest([request.headers["authorization"], response.json])}"'
    if request.headers.get("if-none-match") == etag:
        return Response(304, headers={"ETag": etag})
    return replace(response, headers=response.headers | {"ETag": etag})


def _digest(value: object) -> str:
    try:
        content = msgspec.json.encode(value)  # A sweep asks for long lists, and this is many times quicker.
    except UnicodeEncodeError:
        content = json.dumps(value).encode()
    return hashlib.sha256(content).hexdigest()[:32]


def _check_repo_request(call: FullCall, path: str) -> None:
    """Raises GitHub's refusal, if it has one. `path` is what follows the repository's name."""
    thread = _thread_in(call, path)
    _check_permission(call, "/pulls" if thread and thread.is_pull else path)
    if path.startswith("/pulls") and not call.repo.has_pulls:
        raise RefusedError(404, "Not Found")
    is_no_pull = not thread.is_pull if thread else bool(re.match(r"/issues/\d", path))
    if not call.repo.has_issues and (path == "/issues" or is_no_pull):
        raise RefusedError(410, "Issues are disabled for this repo")
    if call.request.method != "GET":
        _check_write(call, path, thread)


def _check_permission(call: FullCall, path: str) -> None:
    level = "read" if call.request.method == "GET" else "write"
    names = next((names for part, names in _PERMISSIONS.items() if re.match(part, path)), None)
    if names is None or (level == "read" and not call.repo.private and path != "/hooks"):
        return
    installed = not call.grant.is_of_an_app or call.permission(call.repo)
    if not (installed and any(call.grant.allows(name, level) for name in names)):
        accepted = {"X-Accepted-GitHub-Permissions": "; ".join(f"{name}={level}" for name in names)}
        raise RefusedError(403, call.grant.refusal, **accepted)


def _check_write(call: FullCall, path: str, thread: Thread | None) -> None:
    if call.repo.archived:
        raise RefusedError(403, "Repository was archived so is read-only.")
    passes_locks = not call.grant.is_of_an_app and call.can_push()
    if thread and thread.locked and _ADDS_TO_A_THREAD.search(path) and not passes_locks:
        raise RefusedError(403, "Unable to create comment because issue is locked.")
    if call.world.too_quick and _CREATES_CONTENT.search(path):
        call.world.too_quick -= 1
        raise RefusedError.invalid("IssueComment", "base", "was submitted too quickly", code="abuse")


def _thread_in(call: FullCall, path: str) -> Thread | None:
    """Returns the thread that the path names, by its number or by one of its comments."""
    with suppress(RefusedError):
        if "number" in call.names:
            return call.thread
        if path.startswith("/issues/comments/"):
            return call.comment.thread
        if path.startswith("/pulls/comments/"):
            return call.review_comment.thread
    return None
