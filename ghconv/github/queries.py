"""Rewrites a query into searches that GitHub answers as it was meant, and joins what they find."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, product, zip_longest
from typing import TypeAlias

from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.threads import OWNER, owner_of
from ghconv.github.arguments import invalid

_PLACE = re.compile(rf"(?<!\S)(?:repo|org|user):({OWNER}(?:/[\w.-]+)?)(?!\S)")
_TERM = re.compile(r'[()]|(?:"[^"]*"|[^\s"()])+')
_OPERATORS = ("AND", "OR", "NOT")
_DEEPEST = 20
_MOST_ALTERNATIVES = 10
_MOST_PLACES_AT_ONCE = 100

_Choice: TypeAlias = list[list["str | _Choice"]]
"""Holds alternatives that OR joins. Each is a list of terms, and of the choices that were in parentheses."""


def terms_in(query: str) -> list[str]:
    """Splits a query into parentheses, operators and terms. `NOT` becomes a part of the term that follows.

    Whatever could reach into the places that are added later is dropped: a quotation mark with no partner,
    a backslash at the end of a term, and a `NOT` with nothing to negate.
    """
    query = re.sub(r'(?<!\\)\\+(?=["()\s]|$)', "", query)
    if query.count('"') % 2:
        before, _, after = query.rpartition('"')
        query = f"{before} {after}"
    terms: list[str] = []
    for term in _TERM.findall(query):
        is_negated = terms[-1:] == ["NOT"]
        if term == "(" and (is_negated or terms[-1:] == ["-"]):
            raise invalid("A search cannot negate parentheses. Negate each term, as in -label:a NOT word.")
        if is_negated and term not in (*_OPERATORS, ")"):
            terms[-1] = f"-{term}" if re.match(r"[\w-]+:", term) else f"NOT {term}"
        else:
            terms.append(term)
    return [term for term in terms if term != "NOT"]


def places_in(query: str) -> list[str]:
    """Returns each `owner` and `owner/name` that the query names."""
    return [place[1] for term in terms_in(query) if (place := _PLACE.fullmatch(term))]


def by_place(kind: SearchKind, query: str) -> list[str]:
    """Splits a query, since in a search of threads GitHub reads the space between two places as AND.

    So each place gets a search of its own. Other kinds get one for each owner, since an App reaches each
    owner with another token. Words with OR between them go in parentheses, so that it stays in the place.
    """
    terms = terms_in(query)
    groups: dict[str, list[str]] = {}
    for place in filter(None, map(_PLACE.fullmatch, dict.fromkeys(terms))):
        group = place[1].lower() if kind.is_of_threads else owner_of(place[1])
        groups.setdefault(group, []).append(place[0])
    order = [term for term in terms if term.startswith("sort:")]  # It holds for every alternative.
    choice, searches = _parsed([term for term in terms if term not in order]), []
    for places in groups.values() or [[]]:
        if words := _within(choice, places):
            for start in range(0, max(len(places), 1), _MOST_PLACES_AT_ONCE):
                batch = places[start : start + _MOST_PLACES_AT_ONCE]
                searches.append(" ".join([*_written(words), *order, *batch]))
    if not any(searches):
        raise invalid("The query holds nothing that could be found. Give some words, and one place for them.")
    return searches


def alternatives(query: str) -> list[str]:
    """Multiplies a query out into those that need no OR and no parentheses, for an engine that has none."""
    return [" ".join(terms) for terms in _multiplied(_parsed(terms_in(query)))]


def joined(listings: Sequence[Listing[Hit]]) -> Listing[Hit]:
    """Joins the results of several searches in turns, so that the first cannot crowd out the others."""
    if len(listings) == 1:
        return listings[0]
    hits = filter(None, chain.from_iterable(zip_longest(*(listing.items for listing in listings))))
    return Listing(tuple(dict.fromkeys(hits)), any(listing.truncated for listing in listings))


def _parsed(terms: Sequence[str]) -> _Choice:
    """Parses terms, closing the parentheses that are left open and ignoring those that close nothing."""
    open_choices: list[_Choice] = [[[]]]
    for before, term, after in zip(["", *terms], terms, [*terms[1:], ""], strict=False):
        if term == "(":
            open_choices.append([[]])
        elif term == ")":
            _close(open_choices)
        elif term == "OR" and not (_is_place(before) and _is_place(after)):  # Side by side, they mean any.
            open_choices[-1].append([])
        elif term not in _OPERATORS:
            open_choices[-1][-1].append(term)
        if len(open_choices) > _DEEPEST:
            raise invalid("The query has too many parentheses within each other. Use fewer.")
    while len(open_choices) > 1:
        _close(open_choices)
    return [each for each in open_choices[0] if each] or [[]]


def _close(open_choices: list[_Choice]) -> None:
    if len(open_choices) == 1:
        return
    inner = [terms for terms in open_choices.pop() if terms]
    if len(inner) == 1:
        open_choices[-1][-1].extend(inner[0])
    elif inner:
        open_choices[-1][-1].append(inner)


def _is_place(term: str | _Choice) -> bool:
    return isinstance(term, str) and _PLACE.fullmatch(term) is not None


def _within(choice: _Choice, places: Collection[str]) -> _Choice:
    """Keeps the alternatives that name one of these places or none at all, and takes the places out."""
    kept: _Choice = []
    for terms in choice:
        named = [term for term in terms if _is_place(term)]
        rest = [t if isinstance(t, str) else _within(t, places) for t in terms if not _is_place(t)]
        if all(rest) and (not named or any(place in named for place in places)):
            kept.append(rest)
    return kept


def _written(choice: _Choice) -> list[str]:
    """Returns terms that all have to match, so that more can be put beside them."""
    written = [
        [word for term in terms for word in ([term] if isinstance(term, str) else _written(term))]
        for terms in choice
    ]
    filled = [terms for terms in written if terms]
    if len(filled) < 2:
        return list(chain(*filled))
    return ["(" + " OR ".join(" ".join(terms) for terms in filled) + ")"]


def _multiplied(choice: _Choice) -> list[list[str]]:
    found: list[list[str]] = []
    for terms in choice:
        for picked in product(*([[term]] if isinstance(term, str) else _multiplied(term) for term in terms)):
            found.append(list(chain(*picked)))
            if len(found) > _MOST_ALTERNATIVES:
                raise invalid(
                    f"The query has more than {_MOST_ALTERNATIVES} alternatives. Use OR less often."
                )
    return found
