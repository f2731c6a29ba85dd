"""Searches Gitea with a query in GitHub's syntax, as far as its API allows."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.clock import stamp
from ghconv.domain.issues import Issue
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.threads import matches
from ghconv.github.gitea.client import GiteaEndpoints, cannot
from ghconv.github.gitea.issues import has_labels
from ghconv.github.gitea.payloads import IssueJson, RepoJson
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Params, repo_path

_QUALIFIER = re.compile(r'(?<![^\s(])(-?[a-z-]+):("[^"]*"|[^\s")]+)')
_UNDERSTOOD = ("repo", "org", "user", "is", "state", "label", "author", "assignee")
_IGNORED = ("in", "sort", "type")
_NOT_UNDERSTOOD = re.compile(
    "-.*|created|updated|closed|merged|no|mentions|involves|commenter|comments|milestone|reason|draft|head|base"
    "|review.*|language|topic|stars"
)
_TYPES = {SearchKind.ISSUES: "issues", SearchKind.PULL_REQUESTS: "pulls"}
_MOST_READ = 1000


class _FoundReposJson(Payload):
    data: list[RepoJson] | None = None


@dataclass(frozen=True)
class Query:
    words: str
    qualifiers: dict[str, list[str]]

    @property
    def places(self) -> list[str]:
        """Returns each as `owner/name` or `owner/*`."""
        owners = (*self.qualifiers["org"], *self.qualifiers["user"])
        return [*self.qualifiers["repo"], *(f"{owner}/*" for owner in owners)]

    @property
    def state(self) -> str | None:
        named = (*self.qualifiers["is"], *self.qualifiers["state"])
        return next((state for state in named if state in ("open", "closed", "merged")), None)

    def allows(self, issue: Issue, state: str) -> bool:
        return (
            self.state in (None, state, issue.state)
            and has_labels(issue, self.qualifiers["label"])
            and all(issue.author.is_called(login) for login in self.qualifiers["author"])
            and set(self.qualifiers["assignee"]) <= {login.lower() for login in issue.assignees}
        )


def read_query(text: str) -> Query:
    """Whatever else has a colon, such as `error:42`, stays a word."""
    qualifiers = defaultdict[str, list[str]](list)

    def take(found: re.Match[str]) -> str:
        if _NOT_UNDERSTOOD.fullmatch(key := found[1]):
            raise cannot(f"search by {key}:", f"Use words, and {', '.join(f'{k}:' for k in _UNDERSTOOD)}.")
        qualifiers[key].append(found[2].strip('"').lower())
        return " " if key in (*_UNDERSTOOD, *_IGNORED) else found[0]

    words = re.sub(r"[()]", " ", _QUALIFIER.sub(take, text)).split()
    return Query(" ".join(word for word in words if word not in ("AND", "OR")), qualifiers)


class SearchEndpoints(GiteaEndpoints):
    async def search(self, kind: SearchKind, query: str, max_results: int) -> Listing[Hit]:
        if kind is SearchKind.CODE:
            raise cannot("search code", "The agent's grep searches code.")
        asked, hits, read = read_query(query), list[Hit](), 0
        async for hit in self._threads(_TYPES[kind], asked) if kind in _TYPES else self._repos(asked):
            if (read := read + 1) > _MOST_READ or (hit and len(hits) == max_results):
                return Listing(tuple(hits), truncated=True)
            hits += [hit] if hit else []
        return Listing(tuple(hits))

    async def activity(self, owner: str, name: str, label: str, since: datetime) -> dict[str, datetime]:
        """Any change to a thread counts, whether or not it names the bot."""
        params: Params = {"owner": owner, "since": stamp(since), "state": "all", "limit": 50}
        issues = [
            row.value() for row in await self._client.get(list[IssueJson], "/repos/issues/search", params)
        ]
        return {
            issue.repo_name.lower(): issue.updated_at for issue in sorted(issues, key=lambda i: i.updated_at)
        }

    async def _threads(self, type: str, query: Query) -> AsyncIterator[Hit | None]:
        """Yields `None` for each result that the qualifiers rule out."""
        state = "closed" if query.state == "merged" else query.state or "all"
        for place in query.places or ["/*"]:
            owner, _, name = place.partition("/")
            endpoint = "/repos/issues/search" if name == "*" else repo_path(place, "issues")
            params = {"q": query.words, "type": type, "state": state, "owner": owner}
            async for row in self._client.each(IssueJson, endpoint, params):
                hit = row.hit()
                yield hit if query.allows(row.value(), hit.state or "") else None

    async def _repos(self, query: Query) -> AsyncIterator[Hit | None]:
        params = {"q": query.words, "includeDesc": "true"}
        async for page in self._client.each_page(_FoundReposJson, "/repos/search", params):
            if not page.data:
                return
            for repo in page.data:
                is_wanted = not query.places or any(matches(place, repo.full_name) for place in query.places)
                hit = Hit(repo=repo.full_name, title=repo.description or "", url=repo.html_url or "")
                yield hit if is_wanted else None
