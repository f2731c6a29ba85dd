"""Defines how the practice GitHub's endpoints are declared, and what each is handed."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeAlias, TypeVar
from urllib.parse import unquote, urlencode

from ghconv.practice.forum import Forum
from ghconv.practice.loopback import Request, Response
from ghconv.practice.records import (
    CheckRun,
    Comment,
    Grant,
    Installation,
    Repo,
    ReviewComment,
    Thread,
    User,
    Writing,
)
from ghconv.practice.shapes import Json, Shapes

T = TypeVar("T")
W = TypeVar("W", bound=Writing)
R = TypeVar("R", bound=Writing | CheckRun | Installation)

REPO = "/repos/{owner}/{repo}"


class RefusedError(Exception):
    def __init__(self, status: int, message: str, /, *errors: object, **headers: str) -> None:
        details = {"errors": list(errors)} if errors else {}
        self.response = Response(status, {"message": message, "documentation_url": "", **details}, headers)

    @classmethod
    def invalid(cls, resource: str, field: str, message: str, *, code: str = "custom") -> Self:
        """Returns gitHub's usual 422, which gives its reason only in the list of errors."""
        error = {"resource": resource, "code": code, "field": field, "message": message}
        return cls(422, "Validation Failed", error)


def first_or_404(candidates: Iterable[T]) -> T:
    for candidate in candidates:
        return candidate
    raise RefusedError(404, "Not Found")


def or_404(value: T | None) -> T:
    if value is None:
        raise RefusedError(404, "Not Found")
    return value


@dataclass(frozen=True)
class Call:
    world: Forum
    request: Request
    origin: str
    grant: Grant
    names: dict[str, str]
    at: datetime
    """This is the time by the server's clock, which a test can set apart from ours."""

    @property
    def shapes(self) -> Shapes:
        return self.world.shapes

    @property
    def user(self) -> User:
        return self.grant.user

    @property
    def repo(self) -> Repo:
        name = f"{self.names['owner']}/{self.names['repo']}".lower()
        return first_or_404(repo for repo in [self.world.repos.get(name)] if repo and self.can_see(repo))

    @property
    def thread(self) -> Thread:
        if self.number("number") in self.repo.deleted:
            raise RefusedError(410, "This issue was deleted")
        return first_or_404(thread for thread in self.repo.threads if thread.number == self.number("number"))

    @property
    def comment(self) -> Comment:
        return self.by_id(comment for thread in self.repo.threads for comment in thread.comments)

    @property
    def review_comment(self) -> ReviewComment:
        return self.by_id(comment for thread in self.repo.threads for comment in thread.review_comments)

    def by_id(self, records: Iterable[R]) -> R:
        """Returns the record whose id is in the path."""
        return first_or_404(record for record in records if record.id == self.number("id"))

    def can_push(self) -> bool:
        return self.permission(self.repo) in ("write", "maintain", "admin")

    def can_see(self, repo: Repo) -> bool:
        return not repo.private or self.permission(repo) is not None

    def permission(self, repo: Repo) -> str | None:
        return self.grant.role_in(repo)

    def visible(self) -> list[Repo]:
        return [repo for repo in dict.fromkeys(self.world.repos.values()) if self.can_see(repo)]

    def number(self, name: str) -> int:
        return int(self.names[name])

    def page(
        self, rows: list[T], shape: Callable[[T], Any], key: str | None = None, **beside: Any
    ) -> Response:
        """Returns one page of the rows. With a key, the list comes inside an object."""
        query = self.request.query
        size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = f"{self.origin}{self.request.path}?{urlencode(query | {'page': number + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if len(rows) > number * size else {}
        listed = [shape(row) for row in rows[(number - 1) * size : number * size]]
        return Response(200, {"total_count": len(rows), key: listed, **beside} if key else listed, link)

    def ordered(self, rows: Iterable[W], direction: str) -> list[W]:
        """Orders the rows by `sort` and `direction`, and keeps those updated since `since`."""
        query = self.request.query
        if "since" in query:
            rows = (row for row in rows if row.updated_at >= datetime.fromisoformat(query["since"]))
        by_update = query.get("sort") == "updated"
        is_desc = query.get("direction", direction) == "desc"
        return sorted(
            rows, key=lambda r: (r.updated_at if by_update else r.created_at, r.id), reverse=is_desc
        )


Endpoint: TypeAlias = Callable[[Call], Response | Json | list[Json]]
"""An endpoint may return only its JSON, which is then sent with the status 200."""


class Routes:
    def __init__(self) -> None:
        self._table: list[tuple[str, re.Pattern[str], Endpoint]] = []

    def __call__(self, method: str, template: str) -> Callable[[Endpoint], Endpoint]:
        """Adds a route. `{number}` and `{id}` take digits, `{rest}` anything, and other names one segment."""
        kinds = {"number": "[0-9]+", "id": "[0-9]+", "rest": ".*"}
        pattern = re.sub(r"\{(\w+)\}", lambda m: f"(?P<{m[1]}>{kinds.get(m[1], '[^/]+')})", template)

        def add(endpoint: Endpoint) -> Endpoint:
            self._table.append((method, re.compile(pattern), endpoint))
            return endpoint

        return add

    def matching(self, method: str, path: str) -> Iterator[tuple[Endpoint, dict[str, str]]]:
        for wanted, pattern, endpoint in self._table:
            if wanted == method and (match := pattern.fullmatch(path)):
                yield endpoint, {name: unquote(value) for name, value in match.groupdict().items()}
