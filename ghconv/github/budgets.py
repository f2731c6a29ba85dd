"""Cuts a provider's results to what the caller asked for, and says so."""

from dataclasses import replace
from typing import TypeVar

from ghconv.domain.listings import Listing
from ghconv.domain.pulls import FileDiff

T = TypeVar("T")


def first(listing: Listing[T], count: int) -> Listing[T]:
    return Listing(tuple(listing.items[:count]), listing.truncated or len(listing.items) > count)


def within_characters(diff: Listing[FileDiff], room: int) -> Listing[FileDiff]:
    """Cuts the patches to fit, each at the end of a line. Every file stays in the list."""
    files = []
    for file in diff.items:
        if len(file.patch) > room:
            file = replace(file, patch=file.patch[: room + 1].rpartition("\n")[0], truncated=True)
        room -= len(file.patch)
        files.append(file)
    return Listing(tuple(files), diff.truncated or any(file.truncated for file in files))
