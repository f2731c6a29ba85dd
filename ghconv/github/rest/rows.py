"""Reads a list row by row, so that one odd row costs only itself."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec

from ghconv.domain.errors import Code, GitHubError
from ghconv.github.payloads import IdJson, decode

T = TypeVar("T")
U = TypeVar("U")

# Other programs import the runtime, and structlog would write to their standard output.
log = logging.getLogger(__name__)


class Rows(list[T]):
    """Holds the rows that could be read. Whoever concludes that something is absent must look at `odd`."""

    def __init__(self, readable: Iterable[T] = (), odd: Iterable[bytes] = ()) -> None:
        super().__init__(readable)
        self.odd = list(odd)
        """It holds the JSON of each row that could not be read."""
        self.begins_oddly = False
        """It says whether the first row was odd. Only a single page, as it was read, knows that."""

    def add_page(self, page: "Rows[T]") -> None:
        self.extend(page)
        self.odd += page.odd

    def converted(self, convert: Callable[[T], U]) -> "Rows[U]":
        return Rows(map(convert, self), self.odd)

    def require_readable(self, what: str, holding: str = "") -> None:
        """Raises if there is an odd row, or with `holding` one that has this text anywhere in it."""
        sought = msgspec.json.encode(holding)[1:-1].lower()
        if any(sought in row.lower() for row in self.odd):
            raise unreadable(what)


def read_rows(shape: type[T], rows: Iterable[msgspec.Raw], source: str) -> Rows[T]:
    """Leaves out and logs each row that does not have the shape. `source` is the list's path."""
    found = Rows[T]()
    for row in map(bytes, rows):
        try:
            found.append(decode(shape, row))
        except msgspec.DecodeError as error:
            found.odd.append(row)
            found.begins_oddly |= not found
            log.warning("row left out of %s, as it cannot be read (id %s): %s", source, id_in(row), error)
    return found


def id_in(row: bytes) -> int | None:
    with suppress(msgspec.DecodeError):
        return decode(IdJson, row).id
    return None


def unreadable(what: str) -> GitHubError:
    """Returns an error that is final, since the same row would come again, and that is no "not found"."""
    problem = f"The server sent {what} in a form that ghconv cannot read."
    return GitHubError(Code.VALIDATION, f"{problem} Upgrade ghconv, or report it with the lines in the log.")
