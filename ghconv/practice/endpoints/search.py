"""Searches issues, repositories and code, and reads a query as each of GitHub's two engines does.

The old one applies every qualifier to the whole query, takes several places for any of them, and knows no
parentheses. In the advanced one a space always means AND, and OR parts whatever stands on its two sides.
"""

import re
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from ghconv.domain.clock import stamp
from ghconv.practice.loopback import Response
from ghconv.practice.records import Repo, Thread
from ghconv.practice.routes import ApiCall, RefusedError, Routes, or_404
from ghconv.practice.shapes import Json, each

route = Routes[ApiCall]()

Test: TypeAlias = Callable[[str], bool]
"""Says whether what is being looked at fits one word, phrase or qualifier."""
_MOST_OPERATORS = 5


@route("GET", "/search/issues")
def issues(call: ApiCall) -> Response:
    def shape(thread: Thread) -> Json:
        return call.shapes.issue(thread) | {"score": 1, "body": thread.body or ""}

    query = call.request.query
    found = threads(call, query["q"], is_advanced=query.get("advanced_search") == "true")
    return call.page(found, shape, "items", incomplete_results=False, search_type="lexical")


@route("GET", "/search/repositories")
def repositories(call: ApiCall) -> Response:
    query = call.request.query["q"]
    found = [repo for repo in places(call, query) if has_words(query, repo.name)]
    return call.page(
        found, lambda repo: call.shapes.repo(repo) | {"score": 1}, "items", incomplete_results=False
    )


@route("GET", "/search/code")
def code(call: ApiCall) -> Response:
    def shape(found: tuple[Repo, str]) -> Json:
        repo, path = found
        sha = or_404(repo.git.trees.find(repo.git.at("main").tree, path)).sha
        named = {"name": path.rpartition("/")[2], "path": path, "sha": sha, "score": 1}
        return named | each("git_url html_url url", call.origin) | {"repository": call.shapes.repo(repo)}

    query = call.request.query["q"]
    files = ((repo, *file) for repo in places(call, query) for file in repo.git.files("main").items())
    found = [(repo, path) for repo, path, (_, text) in files if has_words(query, text)]
    return call.page(found, shape, "items", incomplete_results=False)


def threads(call: ApiCall, query: str, *, is_advanced: bool = False) -> list[Thread]:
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


def places(call: ApiCall, query: str) -> list[Repo]:
    named = [term for term in old_terms(query) if is_place(term)]
    return [repo for repo in call.visible() if not named or any(_is_at(repo, place) for place in named)]


def has_words(query: str, text: str) -> bool:
    return fits_old(query, partial(_has_word, text))


def is_qualifier(term: str) -> bool:
    return re.match(r"-?[a-z-]+:.", term) is not None


def is_place(term: str) -> bool:
    return term.startswith(("repo:", "org:", "user:"))


def old_terms(query: str) -> list[str]:
    return re.findall(r'(?:"[^"]*"|\S)+', query)


def fits_old(query: str, test: Test) -> bool:
    terms = old_terms(query)
    words = [term for term in terms if not is_qualifier(term)]
    if words and set(words) <= {"AND", "OR", "NOT"}:
        raise _invalid(
            "The search contains only logical operators (AND / OR / NOT) without any search terms."
        )
    places = [term for term in terms if is_place(term)]
    others = [term for term in terms if is_qualifier(term) and not is_place(term)]
    if places and not any(map(test, places)):
        return False
    return all(_fits(term, test) for term in others) and (not words or _any_fits(deque(words), test))


def fits_advanced(query: str, test: Test) -> bool:
    terms = deque(re.findall(r'[()]|(?:"[^"]*"|[^\s"()])+', query))
    if query.count('"') % 2 or terms.count("(") != terms.count(")"):
        raise _invalid("The search query contains invalid syntax.")
    if sum(term in ("AND", "OR", "NOT") for term in terms) > _MOST_OPERATORS:
        raise _invalid("More than five AND / OR / NOT operators were used.")
    fits = _any_fits(terms, test)
    if terms:
        raise _invalid("The search query contains invalid syntax.")
    return fits


def _any_fits(terms: deque[str], test: Test) -> bool:
    """Uses up the terms as far as the next closing parenthesis."""
    alternatives: list[list[bool]] = [[]]
    while terms and terms[0] != ")":
        match terms.popleft():
            case "OR":
                alternatives.append([])
            case "AND":
                pass
            case "NOT" if terms:
                alternatives[-1].append(not test(terms.popleft()))
            case "(":
                alternatives[-1].append(_any_fits(terms, test))
                if terms:
                    terms.popleft()
            case term:
                alternatives[-1].append(_fits(term, test))
    if not all(alternatives):
        raise _invalid("The search query contains invalid syntax.")
    return any(map(all, alternatives))


def _fits(term: str, test: Test) -> bool:
    return not test(term[1:]) if term.startswith("-") and is_qualifier(term) else test(term)


def _invalid(message: str) -> RefusedError:
    return RefusedError.invalid("Search", "q", message, code="invalid")
