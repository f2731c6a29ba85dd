"""Searches GitHub, for a caller's query and for the repositories in which the bot was lately named."""

from contextlib import suppress
from datetime import datetime

from ghconv.domain.clock import stamp
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.github.payloads import IssueJson, Payload, RepoJson
from ghconv.github.queries import places_in
from ghconv.github.rest.client import parse, parse_rows
from ghconv.github.rest.endpoints import Endpoints


class _RepoJson(RepoJson):
    description: str | None = None
    html_url: str | None = None

    def hit(self) -> Hit:
        return Hit(repo=self.full_name, title=self.description or "", url=self.html_url or "")


class _CodeJson(Payload, kw_only=True):
    path: str
    html_url: str | None = None
    repository: RepoJson

    def hit(self) -> Hit:
        return Hit(repo=self.repository.full_name, title=self.path, url=self.html_url or "")


class _ResultsJson(Payload):
    total_count: int
    incomplete_results: bool = False


# Some tokens are refused a search of issues that does not say which kind it wants.
_KINDS: dict[SearchKind, tuple[str, str, type[IssueJson | _RepoJson | _CodeJson]]] = {
    SearchKind.ISSUES: ("issues", " is:issue", IssueJson),
    SearchKind.PULL_REQUESTS: ("issues", " is:pull-request", IssueJson),
    SearchKind.REPOSITORIES: ("repositories", "", _RepoJson),
    SearchKind.CODE: ("code", "", _CodeJson),
}


_WHERE_AND_WHEN = "{ updatedAt repository { nameWithOwner } }"
_NODES = f"{{ nodes {{ ... on Issue {_WHERE_AND_WHEN} ... on PullRequest {_WHERE_AND_WHEN} }} }}"


class SearchEndpoints(Endpoints):
    async def activity(self, owner: str, name: str, label: str, since: datetime) -> dict[str, datetime]:
        """Makes several searches in one request, for mentions and for the name as a word.

        Search ignores the @, and `mentions:` does not know an App's bare slug.

        No query has an operator or a second place, so GitHub's two engines read them alike. The type is that
        of the old one, since older Enterprise Servers have no other.
        """
        where = f"user:{owner} updated:>={stamp(since)} sort:updated-desc"
        terms = [
            f"{words} is:{kind}"
            for words in (f"mentions:{name}", f'"{name}" in:body,comments')
            for kind in ("issue", "pull-request")
        ]
        if label:
            quotable = label.replace('"', " ").replace("\\", " ")
            terms.append(f'is:pull-request is:open label:"{quotable}"')
        queries = {f"q{number}": f"{term} {where}" for number, term in enumerate(terms)}
        searches = " ".join(f"{q}: search(type: ISSUE, first: 100, query: ${q}) {_NODES}" for q in queries)
        declared = ", ".join(f"${q}: String!" for q in queries)
        data = await (await self.client(owner)).graphql(f"query({declared}) {{ {searches} }}", queries)
        newest: dict[str, datetime] = {}
        for node in (node for found in data.values() if found for node in found.get("nodes") or ()):
            with suppress(KeyError, TypeError, ValueError):  # One that we may not see is null.
                repo = node["repository"]["nameWithOwner"].lower()
                at = datetime.fromisoformat(node["updatedAt"])
                newest[repo] = max(newest.get(repo, at), at)
        return newest

    async def search(self, kind: SearchKind, query: str, max_results: int) -> Listing[Hit]:
        """Runs a search. An App uses the installation of the first place that the query names."""
        endpoint, qualifier, shape = _KINDS[kind]
        client = await self.client(next(iter(places_in(query)), None))
        params = {"q": query + qualifier, "per_page": str(min(max_results, 100))}
        if kind.is_of_threads:  # The old engine knows no parentheses, and no OR between qualifiers.
            params["advanced_search"] = "true"
        url = client.url(f"/search/{endpoint}", params)
        hits: list[Hit] = []
        total, incomplete = 0, False
        async for page in client.pages(url):
            results = parse(_ResultsJson, page)
            hits += [item.hit() for item in parse_rows(shape, page, f"/search/{endpoint}", "items")]
            total, incomplete = results.total_count, incomplete or results.incomplete_results
            if len(hits) >= max_results:
                break
        return Listing(tuple(hits), truncated=incomplete or total > len(hits))
