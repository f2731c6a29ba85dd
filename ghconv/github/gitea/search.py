"""Searches Gitea with a query in GitHub's syntax, as far as its API allows."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple

from ghconv.domain.clock import stamp
from ghconv.domain.issues import Issue
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.threads import matches
from ghconv.github.gitea.client import GiteaEndpoints, cannot
from ghconv.github.gitea.issues import has_labels
from ghconv.github.gitea.payloads import IssueJson, RepoJson
from ghconv.github.queries import alternatives, joined
from ghconv.github.rest.client import Params, repo_path

_QUALIFIER = re.compile(r'(?<![^\s(])(-?[a-z-]+):("[^"]*"|[^\s")]+)')
_UNDERSTOOD = ("repo", "org", "user", "is", "state", "label", "author", "assignee")
_IGNORED = ("in", "sort", "type")
_NOT_UNDERSTOOD = re.compile(
    "-.*|created|updated|closed|merged|no|mentions|involves|commenter|comments|milestone|reason|draft|head|base"
    "|review.*|language|topic|stars"
)
_TYPES = {SearchKind.ISSUES: "issues", SearchKind.PULL_REQUESTS: "pulls"}
_TERM = re.compile(r'"[^"]+"|[^\s"()]+')
_MOST_TERMS = 10
_MOST_READ = 200  # For each term.


class _Result(NamedTuple):
    hit: Hit
    text: str
    is_wanted: bool
    """Says whether it fits the query's qualifiers."""


@dataclass(frozen=True)
class Query:
    terms: list[str]
    """A result has all of them. A term is a word, or a phrase that was in quotes."""
    qualifiers: dict[str, list[str]]

    @property
    def places(self) -> list[str]:
        """Returns the places to search, each as `owner/name` or `owner/*`."""
        owners = (*self.qualifiers["org"], *self.qualifiers["user"])
        return [*self.qualifiers["repo"], *(f"{owner}/*" for owner in owners)]

    @property
    def state(self) -> str | None:
        named = (*self.qualifiers["is"], *self.qualifiers["state"])
        return next((state for state in named if state in ("open", "closed", "merged")), None)

    def allows(self, issue: Issue, state: str) -> bool:
        return (
            self.state in (None, state, issue.state)
            and all(_has_one_of(issue, labels) for labels in self.qualifiers["label"])
            and all(issue.author.is_called(login) for login in self.qualifiers["author"])
            and set(self.qualifiers["assignee"]) <= {login.lower() for login in issue.assignees}
        )


def _has_one_of(issue: Issue, labels: str) -> bool:
    """Matches `label:a,b`, which means either label, or one whose own name has the comma."""
    return any(has_labels(issue, [name]) for name in (labels, *labels.split(",")))


def read_query(text: str) -> Query:
    """Reads a query that has no OR. Whatever else has a colon, such as `error:42`, stays a word."""
    qualifiers = defaultdict[str, list[str]](list)

    def take(found: re.Match[str]) -> str:
        key = found[1]
        if _NOT_UNDERSTOOD.fullmatch(key):
            raise cannot(f"search by {key}:", f"Use words, and {', '.join(f'{k}:' for k in _UNDERSTOOD)}.")
        qualifiers[key].append(found[2].strip('"').lower())
        return " " if key in (*_UNDERSTOOD, *_IGNORED) else found[0]

    words = _TERM.findall(_QUALIFIER.sub(take, text))
    if "NOT" in words:
        raise cannot("search with NOT", "Leave that word out.")
    return Query([word.strip('"') for word in words] or [""], qualifiers)


class GiteaSearch(GiteaEndpoints):
    async def search(self, kind: SearchKind, query: str, max_results: int) -> Listing[Hit]:
        if kind is SearchKind.CODE:
            raise cannot("search code", "The agent's grep searches code.")
        queries = [read_query(alternative) for alternative in alternatives(query)]
        if len({term for asked in queries for term in asked.terms}) > _MOST_TERMS:
            raise cannot(f"search for more than {_MOST_TERMS} words at once", "Use fewer.")
        find = partial(self._threads, _TYPES[kind]) if kind in _TYPES else self._repos
        return joined([await _with_all(asked.terms, partial(find, asked)) for asked in queries])

    async def activity(self, owner: str, name: str, label: str, since: datetime) -> dict[str, datetime]:
        """Finds the repositories in which any thread has changed, whether or not it names the bot."""
        params: Params = {"owner": owner, "since": stamp(since), "state": "all", "limit": 50}
        rows = await self._client.first_rows(IssueJson, "/repos/issues/search", params)
        issues = [row.value() for row in rows]
        return {
            issue.repo_name.lower(): issue.updated_at for issue in sorted(issues, key=lambda i: i.updated_at)
        }

    async def _threads(self, type: str, query: Query, term: str) -> AsyncIterator[_Result]:
        state = "closed" if query.state == "merged" else query.state or "all"
        for place in query.places or ["/*"]:
            owner, _, name = place.partition("/")
            endpoint = "/repos/issues/search" if name == "*" else repo_path(place, "issues")
            params = {"q": term, "type": type, "state": state, "owner": owner}
            async for row in self._client.each(IssueJson, endpoint, params):
                issue, hit = row.value(), row.hit()
                yield _Result(hit, f"{issue.title} {issue.body}", query.allows(issue, hit.state or ""))

    async def _repos(self, query: Query, term: str) -> AsyncIterator[_Result]:
        params = {"q": term, "includeDesc": "true"}
        async for repo in self._client.each(RepoJson, "/repos/search", params, key="data"):
            is_wanted = not query.places or any(matches(place, repo.full_name) for place in query.places)
            hit = Hit(repo=repo.full_name, title=repo.description or "", url=repo.html_url or "")
            yield _Result(hit, f"{hit.repo} {hit.title}", is_wanted)


async def _with_all(terms: list[str], find: Callable[[str], AsyncIterator[_Result]]) -> Listing[Hit]:
    """Searches for each term alone, since Gitea takes several words for one phrase.

    A common term's results are cut, so a result also counts as having a term that its own text has.
    """
    found: dict[str, dict[str, _Result]] = {term: {} for term in terms}
    for term, results in found.items():
        async for result in find(term):
            results[result.hit.url] = result
            if len(results) == _MOST_READ:
                break
    rarest = min(found.values(), key=len)
    hits = (
        result.hit
        for url, result in rarest.items()
        if result.is_wanted and all(url in found[t] or t.lower() in result.text.lower() for t in terms)
    )
    return Listing(tuple(hits), truncated=len(rarest) == _MOST_READ)
