import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from ghconv.agent.tools.tool import Classified, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.listings import Hit, SearchKind
from ghconv.domain.threads import Repo, owner_of
from ghconv.github.queries import PLACE, by_place
from ghconv.redaction import redact

_PLACE = re.compile(r"""(?<![^\s(])(repo|org|user|owner):"?([^\s"()]*)"?""", re.IGNORECASE)
# What is left of `(repo:a OR repo:b)` once the places are taken out.
_LOOSE_OPERATORS = re.compile(r"\((?: ?(?:OR|AND))* ?\)|^(?:(?:OR|AND)\b ?)+|(?: (?:OR|AND))+$")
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
    words = " ".join(_PLACE.sub(" ", redact(query, turn.settings.secrets())).split())
    named = [await _place(turn, key, name) for key, name in _PLACE.findall(query)]
    places, left_out = _affordable(SearchKind(kind), list(dict.fromkeys(named or _home(turn, kind))))
    asked = " ".join([*_LOOSE_OPERATORS.sub("", words).split(), *places])
    found = await turn.github.search(kind, asked, max_results=_FETCHED)
    # Whatever the query says, each result is checked. Not even the count of the others is told.
    visible = [(hit, repo) for hit in found.items if (repo := await _readable(turn, hit))]
    if (own := turn.thread) and turn.principal.rule:
        # A search for duplicates would always find the issue itself.
        visible = [(hit, repo) for hit, repo in visible if (repo.id, hit.number) != (own.repo.id, own.number)]
    shown = visible[: min(max_results, 50)]
    unfinished = found.truncated and len(found.items) < _FETCHED
    more = len(shown) < len(visible) or (found.truncated and len(visible) == _FETCHED)
    await turn.note_titles((repo, hit.number, hit.title) for hit, repo in shown if hit.number)
    rows = [await _row(turn, hit, repo) for hit, repo in shown]
    notes = {
        "GitHub did not finish the search, so matches may be missing. Narrow it, or try again.": unfinished,
        "Cut: there are more results. Narrow the query.": more,
        f"Not searched, as there are too many places: {_names(left_out)}. Name them with repo:.": left_out,
        _code_note(turn, places): kind == "code",
    }
    if not (rows or unfinished):
        rows = ["Nothing was found on the default branch." if kind == "code" else "Nothing was found."]
    return Classified("\n".join([*rows, *(f"[{note}]" for note, applies in notes.items() if applies)]))


def _affordable(kind: SearchKind, places: list[str]) -> tuple[list[str], list[str]]:
    """Parts the places into those that a few requests can search, and the rest."""
    searched = " ".join(by_place(kind, " ".join(places))[:_MOST_SEARCHES]).split()[:100]
    return searched, [place for place in places if place not in searched]


def _code_note(turn: Turn, places: list[str]) -> str:
    in_pull = turn.thread and turn.thread.is_pull
    return (
        f"Only the default branch of {_names(places)} was searched, as GitHub last indexed it, without very "
        f"large files. What {'this' if in_pull else 'a'} pull request adds or changes is not searched: use "
        "grep for that."
    )


def _names(places: list[str]) -> str:
    names = [name if "/" in name else f"{name}/*" for name in PLACE.findall(" ".join(places))]
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


async def _place(turn: Turn, key: str, name: str) -> str:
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
    said = await turn.classify_title(repo, hit.author)
    return f"{hit.repo}#{hit.number} {hit.state}, {said}: {hit.title!r}"
