"""Reads a list row by row, so that one odd row costs only itself.

Of an odd row it salvages what it can, where leaving it out would hide a person's words or repeat a post.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.messages import Comment, Kind
from ghconv.github.payloads import Id, IdJson, IssueJson, PullLinkJson, WrittenJson, decode
from ghconv.text.marker import marker_in

T = TypeVar("T")
U = TypeVar("U")

# Other programs import the runtime, and structlog would write to their standard output.
log = logging.getLogger(__name__)
UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)
"""Stands for the time of a text that was salvaged."""


class Rows(list[T]):
    """Holds the rows that could be read. Whoever concludes that something is absent must look at `odd`."""

    def __init__(self, readable: Iterable[T] = (), odd: Iterable[bytes] = ()) -> None:
        super().__init__(readable)
        self.odd = list(odd)
        """Holds the JSON of each row that could not be read."""
        self.begins_oddly = False
        """Says whether the first row was odd. Only a single page, as it was read, knows that."""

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
            if not found:
                found.begins_oddly = True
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


class _PostJson(WrittenJson, kw_only=True):
    """Holds little more than the author and the text of a comment, a review or an issue."""

    in_reply_to_id: Id | None = None
    number: int = 0
    title: str | None = None
    pull_request: PullLinkJson | None = None

    @property
    def is_marked(self) -> bool:
        return marker_in(self.body or "") is not None


def salvaged_comments(odd_rows: Sequence[bytes]) -> list[Comment]:
    """Returns the main comments that have a text. Each counts as edited, as nothing shows otherwise."""
    return [
        post.comment(Kind.COMMENT, created_at=UNKNOWN_TIME, changed_at=UNKNOWN_TIME)
        for post in _posts(odd_rows)
        if post.body
    ]


def marked_posts(odd_rows: Sequence[bytes], kind: Kind) -> list[Comment]:
    """Returns the reviews or review comments that have a marker. Any other may be someone's draft."""
    posts = []
    for post in _posts(odd_rows):
        if post.is_marked:
            lane = (post.in_reply_to_id or post.id) if kind is Kind.REVIEW_COMMENT else None
            posts.append(post.comment(kind, created_at=UNKNOWN_TIME, lane=lane))
    return posts


def marked_issues(odd_rows: Sequence[bytes]) -> list[IssueJson]:
    """Returns the issues that have a marker, since one of ours that is not found is opened again."""
    return [
        IssueJson(
            number=post.number,
            title=post.title,
            body=post.body,
            user=post.user,
            html_url=post.html_url,
            pull_request=post.pull_request,
            created_at=UNKNOWN_TIME,
        )
        for post in _posts(odd_rows)
        if post.is_marked
    ]


def _posts(odd_rows: Sequence[bytes]) -> Iterator[_PostJson]:
    for row in odd_rows:
        with suppress(msgspec.DecodeError):
            yield decode(_PostJson, row)
