import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from ghconv.agent.tools.tool import tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.listings import Hit
from ghconv.domain.threads import Repo, owner_of
from ghconv.rules.secrets import redact

_PLACE = re.compile(r"""(?<![^\s(])(repo|org|user|owner):"?([^\s"()]*)"?""", re.IGNORECASE)
_FETCHED = 100


@tool()
async def github_search(
    turn: Turn,
    kind: Literal["issues", "pull-requests", "repositories", "code"],
    query: Annotated[str, Field(description="In GitHub's search syntax. A few key words find the most.")],
    max_results: Annotated[int, Field(ge=1)] = 10,
) -> str:
    """Search this repository, or the places that the query names with repo: or org:. At most 50 results."""
    words = " ".join(_PLACE.sub(" ", redact(query, turn.settings.secrets())).split())
    places = [await _place(turn, key, name) for key, name in _PLACE.findall(query)] or _home(turn, kind)
    # An App reaches each owner with another token.
    found = [
        await turn.github.search(kind, " ".join([words, *own]).strip(), max_results=_FETCHED)
        for owner in list(dict.fromkeys(map(_owner, places)))[:5]
        for own in [[place for place in places if _owner(place) == owner]]
    ]
    hits = [hit for listing in found for hit in listing.items]
    # Whatever the query says, each result is checked. Not even the count of the others is told.
    visible = [(hit, repo) for hit in hits if (repo := await _readable(turn, hit))]
    shown = visible[: min(max_results, 50)]
    more = len(shown) < len(visible) or (len(visible) == len(hits) and any(each.truncated for each in found))
    rows = [await _row(turn, hit, repo) for hit, repo in shown] or ["Nothing was found."]
    return "\n".join([*rows, *["[Cut: there are more results. Narrow the query.]"] * more])


async def _place(turn: Turn, key: str, name: str) -> str:
    if key.lower() == "repo":
        return f"repo:{(await turn.readable(name)).name}"
    if name.lower() not in map(owner_of, (*turn.settings.allowed_repos, *turn.settings.shares)):
        raise DeniedError(f"{name} has no repository that can be read from here")
    return f"user:{name}"


def _home(turn: Turn, kind: str) -> list[str]:
    if turn.reach.thread and kind != "repositories":
        return [f"repo:{turn.reach.thread.repo.name}"]
    named = (f"user:{owner_of(p)}" if p.endswith("*") else f"repo:{p}" for p in turn.settings.allowed_repos)
    return list(dict.fromkeys(named))[:100]


def _owner(place: str) -> str:
    return owner_of(place.partition(":")[2])


async def _readable(turn: Turn, hit: Hit) -> Repo | None:
    with suppress(DeniedError):
        return await turn.readable(hit.repo) if hit.repo else None
    return None


async def _row(turn: Turn, hit: Hit, repo: Repo) -> str:
    if hit.author is None:
        return f"{hit.repo}: {hit.title[:300]}"
    return f"{hit.repo}#{hit.number} {hit.state}, {await turn.hear_title(repo, hit.author)}: {hit.title!r}"
