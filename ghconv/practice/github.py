"""Fronts the practice GitHub with authentication, redirects, refusals, ETags, and faults on demand."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeAlias
from urllib.parse import urlencode

from ghconv.domain.clock import now
from ghconv.practice.endpoints import ROUTES
from ghconv.practice.endpoints.apps import app_behind
from ghconv.practice.endpoints.checks import download
from ghconv.practice.endpoints.clones import GIT_PATH, serve_git
from ghconv.practice.endpoints.pages import without_credential
from ghconv.practice.endpoints.uploads import rendered, serve_upload
from ghconv.practice.loopback import LoopbackServer, Request, Response
from ghconv.practice.moves import Moves
from ghconv.practice.records import Grant, Thread
from ghconv.practice.routing import Call, RefusedError, first_or_404
from ghconv.practice.shapes import Shapes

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
class Exchange:
    """Represents a request, with its endpoint's answer if that was reached. It unpacks into the two."""

    request: Request
    response: Response | None = None
    at: datetime = field(default_factory=now)

    def __iter__(self) -> Iterator[Request | Response | None]:
        return iter((self.request, self.response))


@dataclass
class _Fault:
    request: re.Pattern[str]
    interference: Interference
    times: float


class PracticeGitHub(LoopbackServer, Moves):
    """It is laid out like an Enterprise Server, with its API at `/api/v3`."""

    def __init__(self) -> None:
        LoopbackServer.__init__(self)
        self.api_url = f"{self.origin}/api/v3"
        Moves.__init__(self, Shapes(self.origin, self.api_url))
        self.log: MutableSequence[Exchange] = []
        self.quota = 5000
        self.spent: Counter[tuple[object, int]] = Counter()
        """It counts requests by account and time of reset."""
        self._faults: list[_Fault] = []

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.remove_folders()

    def interfere(self, request: str, interference: Interference | Response, *, times: float = 1) -> None:
        """Interferes with the next requests whose `METHOD /path` matches a regular expression."""
        act = (lambda _: interference) if isinstance(interference, Response) else interference
        self._faults.append(_Fault(re.compile(request), act, times))

    def recover(self) -> None:
        self._faults.clear()

    def respond(self, request: Request) -> Response:
        with self.lock:
            self.log.append(exchange := Exchange(request))
            line = f"{request.method} {request.path}"
            fault = next((f for f in self._faults if f.times > 0 and f.request.search(line)), None)
            if fault:
                fault.times -= 1

        def proceed() -> Response:
            is_git = GIT_PATH.fullmatch(request.path)
            with nullcontext() if is_git else self.lock:
                try:
                    response = serve_git(self, request, self.now()) if is_git else self._dispatch(request)
                except RefusedError as refusal:
                    response = refusal.response
                exchange.response = response
            return response

        return fault.interference(proceed) if fault else proceed()

    def _dispatch(self, request: Request) -> Response:
        if request.path.startswith("/downloads/"):
            return download(self, request)
        if request.path.startswith("/user-attachments/"):
            return serve_upload(self, request)
        if page := without_credential(self, request):
            return page
        path = first_or_404(re.findall(r"^/api(?:/v3(?!/graphql)|(?=/graphql))(/.*)", request.path))
        grant = self._grant(request.headers.get("authorization", "").removeprefix("Bearer "), path)
        matching = (found for route in ROUTES for found in route.matching(request.method, path))
        endpoint, names = first_or_404(matching)
        call = Call(self, request, self.origin, grant, names, self.now())
        if "repo" in names and not path.endswith("/installation"):
            self._follow_rename(call)
            self._follow_transfer(call)
            _check_repo_request(call, re.sub(r"^/repos/[^/]+/[^/]+", "", path))
        answer = endpoint(call)
        if request.headers.get("accept", "").endswith("full+json") and isinstance(answer, dict):
            answer = answer | {"body_html": rendered(self, answer.get("body") or "")}
        response = answer if isinstance(answer, Response) else Response(200, answer)
        return self._metered(grant, path, _conditional(request, response))

    def _follow_rename(self, call: Call) -> None:
        old = f"{call.names['owner']}/{call.names['repo']}"
        if call.repo.name.lower() != old.lower():
            raise self._redirection(call.request, old, call.repo.name)

    def _follow_transfer(self, call: Call) -> None:
        if "number" not in call.names or call.number("number") not in call.repo.transferred:
            return
        old = f"{call.names['owner']}/{call.names['repo']}/issues/{call.number('number')}"
        issue = call.repo.transferred[call.number("number")]
        if old not in call.request.path or not call.can_see(issue.repo):
            raise RefusedError(404, "Not Found")
        raise self._redirection(call.request, old, f"{issue.repo.name}/issues/{issue.number}")

    def _redirection(self, request: Request, old: str, new: str) -> RefusedError:
        """Sends the client to the address that has `new` in the place of `old`."""
        moved = request.path.replace(old, new, 1)
        query = f"?{urlencode(request.query)}" if request.query else ""
        status = 301 if request.method == "GET" else 307
        return RefusedError(status, "Moved Permanently", Location=f"{self.origin}{moved}{query}")

    def _grant(self, token: str, path: str) -> Grant:
        if re.match(r"/app(/|$)|/repos/[^/]+/[^/]+/installation$", path):
            return Grant(app_behind(self, token, self.now()).bot)
        if (grant := self.grant_of(token, self.now())) is None:
            raise RefusedError(401, "Bad credentials")
        return grant

    def _metered(self, grant: Grant, path: str, response: Response) -> Response:
        """Adds the quota's headers. The quota is counted but not enforced, and a 304 is free."""
        if path.startswith(("/search/", "/graphql")):
            return response
        holder = grant.installation or grant.user
        reset = self.reset_time("core", holder, now())
        account = (holder, reset)
        self.spent[account] += response.status != 304
        remaining = max(self.quota - self.spent[account], 0)
        facts = {"limit": self.quota, "remaining": remaining, "reset": reset}
        headers = {f"X-RateLimit-{name}": str(value) for name, value in facts.items()}
        return replace(response, headers=response.headers | headers)


def _conditional(request: Request, response: Response) -> Response:
    if request.method != "GET" or response.status != 200:
        return response
    # On GitHub an ETag belongs to one token.
    content = json.dumps([request.headers["authorization"], response.json]).encode()
    etag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    if request.headers.get("if-none-match") == etag:
        return Response(304, headers={"ETag": etag})
    return replace(response, headers=response.headers | {"ETag": etag})


def _check_repo_request(call: Call, path: str) -> None:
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


def _check_permission(call: Call, path: str) -> None:
    level = "read" if call.request.method == "GET" else "write"
    names = next((names for part, names in _PERMISSIONS.items() if re.match(part, path)), None)
    if names is None or (level == "read" and not call.repo.private and path != "/hooks"):
        return
    installed = not call.grant.installation or call.permission(call.repo)
    if not (installed and any(call.grant.allows(name, level) for name in names)):
        holder = "integration" if call.grant.installation else "personal access token"
        accepted = {"X-Accepted-GitHub-Permissions": "; ".join(f"{name}={level}" for name in names)}
        raise RefusedError(403, f"Resource not accessible by {holder}", **accepted)


def _check_write(call: Call, path: str, thread: Thread | None) -> None:
    if call.repo.archived:
        raise RefusedError(403, "Repository was archived so is read-only.")
    passes_locks = not call.grant.installation and call.can_push()
    if thread and thread.locked and _ADDS_TO_A_THREAD.search(path) and not passes_locks:
        raise RefusedError(403, "Unable to create comment because issue is locked.")
    if call.world.too_quick and _CREATES_CONTENT.search(path):
        call.world.too_quick -= 1
        raise RefusedError.invalid("IssueComment", "base", "was submitted too quickly", code="abuse")


def _thread_in(call: Call, path: str) -> Thread | None:
    """Returns the thread that the path names, by its number or by one of its comments."""
    threads = call.repo.threads
    if "number" in call.names:
        return next((thread for thread in threads if thread.number == call.number("number")), None)
    if path.startswith("/issues/comments/"):
        return next((t for t in threads for comment in t.comments if comment.id == call.number("id")), None)
    if path.startswith("/pulls/comments/"):
        return next((t for t in threads for c in t.review_comments if c.id == call.number("id")), None)
    return None
