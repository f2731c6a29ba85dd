"""Describes lists that may have been cut, and the results of a search."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from ghconv.domain.people import Person

T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    items: tuple[T, ...]
    truncated: bool = False
    """Whether something was cut: by GitHub, by the provider or by the runtime."""

    def first(self, count: int) -> "Listing[T]":
        """Cuts it to its first items, and marks it as truncated if it had more."""
        return Listing(tuple(self.items[:count]), self.truncated or len(self.items) > count)


class SearchKind(StrEnum):
    ISSUES = "issues"
    PULL_REQUESTS = "pull-requests"
    DISCUSSIONS = "discussions"
    REPOSITORIES = "repositories"
    CODE = "code"

    @property
    def is_of_threads(self) -> bool:
        return self not in (SearchKind.REPOSITORIES, SearchKind.CODE)


@dataclass(frozen=True, kw_only=True)
class Hit:
    """Holds one search result."""

    repo: str
    title: str
    """A thread's title, a repository's description or a file's path."""
    url: str
    number: int | None = None
    state: str | None = None
    author: Person | None = None
