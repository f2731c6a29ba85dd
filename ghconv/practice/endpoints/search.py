"""Searches issues, repositories and code."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ghconv.domain.clock import stamp
from ghconv.practice.loopback import Response
from ghconv.practice.queries import fits_advanced, fits_old, is_place, is_qualifier, old_terms
from ghconv.practice.records import Repo, Thread
from ghconv.practice.routing import Call, RefusedError, Routes, or_404
from ghconv.practice.shapes import Json, each

route = Routes()

T = TypeVar("T")


@route("GET", "/search/issues")
def issues(call: Call) -> Response:
    def shape(thread: Thread) -> Json:
        return call.shapes.issue(thread) | {"score": 1, "body": thread.body or ""}

    query = call.request.query
    found = threads(call, query["q"], is_advanced=query.get("advanced_search") == "true")
    return _results(call, found, shape, search_type="lexical")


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


def threads(call: Call, query: str, *, is_advanced: bool = False) -> list[Thread]:
    if not {"is:issue", "is:pull-request"} & set(query.split()):
        raise RefusedError(422, "Query must include 'is:issue' or 'is:pull-request'")
    fits = fits_advanced if is_advanced else fits_old
    everything = (thread for repo in call.visible() for thread in repo.threads)
    return [thread for thread in everything if fits(query, partial(_thread_fits, thread))]


def _bodies(thread: Thread) -> str:
    return " ".join(text.body or "" for text in (thread, *thread.comments))


def _thread_fits(thread: Thread, term: str) -> bool:
    """Tests one word or qualifier. A qualifier that it does not know rules nothing out."""
    if is_place(term):
        return _is_at(thread.repo, term)
    qualifier, _, value = term.replace('"', "").partition(":")
    match qualifier if is_qualifier(term) else None:
        case "is" | "state":
            kind = "pull-request" if thread.is_pull else "issue"
            return value in (kind, thread.state) or (value == "merged" and thread.merged)
        case "updated":
            return stamp(thread.updated_at) >= value.removeprefix(">=")
        case "label":
            return any(name in thread.labels for name in value.split(","))
        case "author":
            return thread.author is not None and thread.author.login == value
        case "mentions":
            return f"@{value}" in _bodies(thread)
    return _has_word(f"{thread.title} {_bodies(thread)}", term)


def _is_at(repo: Repo, place: str) -> bool:
    return place.partition(":")[2].lower() in (repo.name.lower(), repo.owner.login.lower())


def _has_word(text: str, term: str) -> bool:
    return is_qualifier(term) or term.strip('"').lower() in text.lower()


def places(call: Call, query: str) -> list[Repo]:
    named = [term for term in old_terms(query) if is_place(term)]
    return [repo for repo in call.visible() if not named or any(_is_at(repo, place) for place in named)]


def has_words(query: str, text: str) -> bool:
    return fits_old(query, partial(_has_word, text))
