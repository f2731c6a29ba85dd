"""This tool searches the forge, and shows only what may be read from the turn's thread."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from ghconv.access.provenance import Provenance
from ghconv.agent.history import Readings
from ghconv.agent.tool import Classified, tool
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.errors import DeniedError
from ghconv.domain.listings import Hit, SearchKind
from ghconv.domain.people import GHOST, Person
from ghconv.domain.threads import Repo, Thread, owner_of
from ghconv.github.queries import by_place, joined, places_in, terms_in
from ghconv.text.counts import first_few
from ghconv.text.redaction import redact

_PLACE = re.compile(r"(repo|org|user|owner):(.*)", re.IGNORECASE)
_FETCHED = 100
_MOST_SEARCHES = 5  # GitHub allows 10 code searches a minute, and 30 of the other kinds.


@tool(visitors_too=True)
async def github_search(
    turn: Turn,
    kind: Literal["issues", "pull-requests", "discussions", "repositories", "code"],
    query: Annotated[str, Field(description="In GitHub's search syntax. A few key words find the most.")],
    max_results: Annotated[int, Field(ge=1)] = 10,
) -> Classified:
    """Search this repository, or the places that the query names with repo: or org:. At most 50 results.

    For code, grep is better.
    """
    terms = [await _checked(turn, term) for term in terms_in(redact(query, turn.settings.secrets()))]
    if not places_in(" ".join(terms)):
        terms += _home(turn, kind)
    searches = by_place(SearchKind(kind), " ".join(terms))
    searched, left_out = searches[:_MOST_SEARCHES], searches[_MOST_SEARCHES:]
    listings = [await turn.github.search(kind, search, max_results=_FETCHED) for search in searched]
    found = joined(listings).first(_FETCHED)
    # Whatever the query says, each result is checked. Not even the count of the others is told.
    visible = [(hit, repo) for hit in found.items if (repo := await _readable(turn, hit))]
    if (own := turn.thread) and turn.principal.rule:
        # A search for duplicates would always find the issue itself.
        visible = [(hit, repo) for hit, repo in visible if (repo.id, hit.number) != (own.repo.id, own.number)]
    shown = visible[: min(max_results, 50)]
    unfinished = any(each.truncated and len(each.items) < _FETCHED for each in listings)
    more = len(shown) < len(visible) or (found.truncated and len(visible) == _FETCHED)
    # Matches that cannot be read may have crowded out the others. It is said either way, so it tells nothing.
    is_of_an_owner = any("/" not in place for place in places_in(" ".join(searched)))
    await record_titles(turn, [(repo, hit.number, hit.title) for hit, repo in shown if hit.number])
    rows = [await _row(turn, hit, repo) for hit, repo in shown]
    notes = []
    if unfinished:
        notes.append("GitHub did not finish the search, so matches may be missing. Narrow it, or try again.")
    if more:
        notes.append("Cut: there are more results. Narrow the query.")
    elif is_of_an_owner:
        notes.append(f"Only the first {_FETCHED} matches were looked at. To be sure, use repo:.")
    if left_out:
        notes.append(f"Not searched, as there are too many places: {_names(left_out)}. Name them with repo:.")
    if kind == "code":
        notes.append(_code_note(turn, searched))
    if not (rows or unfinished):
        rows = ["Nothing was found on the default branch." if kind == "code" else "Nothing was found."]
    return Classified("\n".join([*rows, *(f"[{note}]" for note in notes)]))


def _code_note(turn: Turn, searches: list[str]) -> str:
    in_pull = turn.thread and turn.thread.is_pull
    return (
        f"Only the default branch of {_names(searches)} was searched, as GitHub last indexed it, without "
        f"very large files. What {'this' if in_pull else 'a'} pull request adds or changes is not searched: "
        "use grep for that."
    )


def _names(searches: list[str]) -> str:
    return first_few([name if "/" in name else f"{name}/*" for name in places_in(" ".join(searches))])


async def _checked(turn: Turn, term: str) -> str:
    """Refuses a place that cannot be read from here, and leaves any other term as it is."""
    if not (place := _PLACE.fullmatch(term)):
        return term
    key, name = place[1], place[2].replace('"', "")
    if key.lower() == "repo":
        return f"repo:{(await turn.readable(name)).name}"
    if name.lower() not in map(owner_of, (*turn.settings.allowed_repos, *turn.settings.shares)):
        raise DeniedError(f"{name} has no repository that can be read from here")
    return f"user:{name}"


def _home(turn: Turn, kind: str) -> list[str]:
    if turn.thread and kind != "repositories":
        return [f"repo:{turn.thread.repo.name}"]
    return [f"user:{owner_of(p)}" if p.endswith("*") else f"repo:{p}" for p in turn.settings.allowed_repos]


async def _readable(turn: Turn, hit: Hit) -> Repo | None:
    with suppress(DeniedError):
        return await turn.readable(hit.repo) if hit.repo else None
    return None


async def _row(turn: Turn, hit: Hit, repo: Repo) -> str:
    if hit.author is None:
        return f"{hit.repo}: {hit.title[:300]}"
    said = await byline_of_title(turn, repo, hit.author)
    return f"{hit.repo}#{hit.number} {hit.state}, {said}: {hit.title!r}"


async def byline_of_title(turn: Turn, repo: Repo, author: Person) -> str:
    """Returns who wrote a title in a list, and records it if that makes the title outside text."""
    outside = await turn.trust(repo).classify_author(author)
    await turn.record(Provenance(outside))
    return f"by {author.login}" + (' (trust="outside")' if outside else "")


async def record_titles(turn: Turn, titles: Iterable[tuple[Repo, int, str]]) -> None:
    """Records that a list's titles were read. Each comes with its repository and number."""
    if turn.task:
        threads = [Thread(repo, number, False, title, "", GHOST, now()) for repo, number, title in titles]
        await Readings(turn.database).add_titles(turn.task, threads)
