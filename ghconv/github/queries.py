"""Splits a search over several places into searches that GitHub answers, and joins what they find."""

import re
from collections.abc import Sequence
from itertools import chain, zip_longest

from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.threads import OWNER, owner_of

PLACE = re.compile(rf"(?<!\S)(?:repo|org|user):({OWNER}(?:/[\w.-]+)?)(?!\S)")
_JOINED_BY_HAND = re.compile(rf"{PLACE.pattern}\s+(?:OR|AND)\s|\s(?:OR|AND|NOT)\s+{PLACE.pattern}")


def by_place(kind: SearchKind, query: str) -> list[str]:
    """Splits a query, since in a search of threads GitHub reads the space between two places as AND.

    So each place gets a search of its own. Other kinds get one for each owner, since an App reaches each
    owner with another token. A query that joins its places with operators is left as it is.
    """
    groups: dict[str, list[str]] = {}
    for place in PLACE.finditer(query):
        groups.setdefault(place[1].lower() if kind.is_of_threads else owner_of(place[1]), []).append(place[0])
    if len(groups) < 2 or _JOINED_BY_HAND.search(query):
        return [query]
    return [" ".join([*PLACE.sub("", query).split(), *places]) for places in groups.values()]


def joined(listings: Sequence[Listing[Hit]]) -> Listing[Hit]:
    """Takes from each in turn, so that the first place cannot crowd out the others."""
    if len(listings) == 1:
        return listings[0]
    hits = filter(None, chain.from_iterable(zip_longest(*(listing.items for listing in listings))))
    return Listing(tuple(dict.fromkeys(hits)), any(listing.truncated for listing in listings))
