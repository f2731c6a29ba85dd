"""Finds what has every plain word of the query. `OR` lifts the limit to places, as it can on GitHub."""

from collections.abc import Callable
from typing import TypeVar

from ghconv.domain.clock import stamp
from ghconv.practice.loopback import Response
from ghconv.practice.records import Repo, Thread
from ghconv.practice.routing import Call, RefusedError, Routes, or_404
from ghconv.practice.shapes import Json, each

route = Routes()

T = TypeVar("T")


@route("GET", "/search/issues")
def issues(call: Call) -> Response:
    def shape(thread: Thread) -> Json:
        return call.shapes.issue(thread) | {"score": 1, "body": thread.body or ""}

    return _results(call, threads(call, call.request.query["q"]), shape, search_type="lexical")


@route("GET", "/search/repositories")
def repositories(call: Call) -> Response:
    query = call.request.query["q"]
    found = [repo for repo in places(call, query) if has_words(query, repo.name)]
    return _results(call, found, lambda repo: call.shapes.repo(repo) | {"score": 1})


@route("GET", "/search/code")
def code(call: Call) -> Response:
    def shape(found: tuple[Repo, str]) -> Json:
        repo, path = found
        sha = or_404(repo.git.trees.find(repo.git.at("main").tree, path)).sha
        named = {"name": path.rpartition("/")[2], "path": path, "sha": sha, "score": 1}
        return named | each("git_url html_url url", call.origin) | {"repository": call.shapes.repo(repo)}

    query = call.request.query["q"]
    files = ((repo, *file) for repo in places(call, query) for file in repo.git.files("main").items())
    return _results(call, [(repo, path) for repo, path, (_, text) in files if has_words(query, text)], shape)


def _results(call: Call, found: list[T], shape: Callable[[T], Json], **beside: str) -> Response:
    timed_out = call.world.search_times_out
    return call.page([] if timed_out else found, shape, "items", incomplete_results=timed_out, **beside)


def threads(call: Call, query: str) -> list[Thread]:
    terms = query.split()
    if not {"is:issue", "is:pull-request"} & set(terms):
        raise RefusedError(422, "Query must include 'is:issue' or 'is:pull-request'")
    qualifiers = [term.split(":", 1) for term in terms if ":" in term]
    return [
        thread
        for repo in places(call, query)
        for thread in repo.threads
        if thread.is_pull == ("is:pull-request" in terms)
        and all(_fits(thread, *qualifier, is_required="OR" not in terms) for qualifier in qualifiers)
        and has_words(query, f"{thread.title} {_bodies(thread)}")
    ]


def _bodies(thread: Thread) -> str:
    return " ".join(text.body or "" for text in (thread, *thread.comments))


def _fits(thread: Thread, qualifier: str, value: str, *, is_required: bool) -> bool:
    """Tests one qualifier. In a search of threads a space means AND, even between two repositories."""
    match qualifier:
        case "repo" if is_required:
            return thread.repo.name.lower() == value.lower()
        case "updated":
            return stamp(thread.updated_at) >= value.removeprefix(">=")
        case "label":
            return value.strip('"') in thread.labels
        case "mentions":
            return f"@{value}" in _bodies(thread)
    return value != "open" or thread.state == "open"


def places(call: Call, query: str) -> list[Repo]:
    terms = query.split()
    named = {term.partition(":")[2].lower() for term in terms if term.startswith(("repo:", "org:", "user:"))}
    anywhere = not named or "OR" in terms
    return [r for r in call.visible() if anywhere or named & {r.name.lower(), r.owner.login.lower()}]


def has_words(query: str, text: str) -> bool:
    words = (word.strip('"').lower() for word in query.split() if ":" not in word and word != "OR")
    return all(word in text.lower() for word in words)
