"""Defines how the practice GitHub's endpoints are declared, and what each is handed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Self, TypeAlias, TypeVar
from urllib.parse import unquote, urlencode

from ghconv.practice.loopback import Request, Response
from ghconv.practice.records import Comment, Grant, Repo, ReviewComment, Thread, User, Writing
from ghconv.practice.shapes import Json, Shapes
from ghconv.practice.world import World

T = TypeVar("T")
W = TypeVar("W", bound=Writing)
C = TypeVar("C", bound="ApiCall")

REPO = "/repos/{owner}/{repo}"


class RefusedError(Exception):
    def __init__(self, status: int, message: str, /, *errors: object, **headers: str) -> None:
        details = {"errors": list(errors)} if errors else {}
        self.response = Response(status, {"message": message, "documentation_url": "", **details}, headers)

    @classmethod
    def invalid(cls, resource: str, field: str, message: str, *, code: str = "custom") -> Self:
        """Returns GitHub's usual 422, which gives its reason only in the list of errors."""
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
class ApiCall:
    """One request to the API, with the token behind it and the records that its path names."""

    world: World
    request: Request
    path: str
    """The request's path below the API's root."""
    grant: Grant
    names: dict[str, str]
    """What stands in the path for each placeholder of the route."""

    @property
    def origin(self) -> str:
        return self.shapes.site

    @property
    def shapes(self) -> Shapes:
        return self.world.shapes

    @property
    def user(self) -> User:
        return self.grant.user

    @property
    def repo(self) -> Repo:
        name = f"{self.names['owner']}/{self.names['repo']}".lower()
        repo = self.world.repos.get(name)
        return or_404(repo if repo and self.can_see(repo) else None)

    @property
    def thread(self) -> Thread:
        number = self.number("number")
        return first_or_404(thread for thread in reversed(self.repo.threads) if thread.number == number)

    @property
    def comment(self) -> Comment:
        return self.by_id(comment for thread in reversed(self.repo.threads) for comment in thread.comments)

    @property
    def review_comment(self) -> ReviewComment:
        return self.by_id(
            comment for thread in reversed(self.repo.threads) for comment in thread.review_comments
        )

    def by_id(self, records: Iterable[W]) -> W:
        """Returns the record whose id is in the path."""
        wanted = self.number("id")
        return first_or_404(record for record in records if record.id == wanted)

    def can_push(self) -> bool:
        return self.permission(self.repo) in ("write", "maintain", "admin")

    def can_see(self, repo: Repo) -> bool:
        return not repo.private or self.permission(repo) is not None

    def permission(self, repo: Repo) -> str | None:
        return self.grant.role_in(repo)

    def visible(self) -> Sequence[Repo]:
        return [repo for repo in dict.fromkeys(self.world.repos.values()) if self.can_see(repo)]

    def number(self, name: str) -> int:
        return int(self.names[name])

    def page(
        self, rows: Sequence[T], shape: Callable[[T], Any], key: str | None = None, **beside: Any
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
            since = datetime.fromisoformat(query["since"])
            rows = (row for row in rows if row.updated_at >= since)
        by_update = query.get("sort") == "updated"
        is_desc = query.get("direction", direction) == "desc"
        return sorted(
            rows, key=lambda r: (r.updated_at if by_update else r.created_at, r.id), reverse=is_desc
        )


Endpoint: TypeAlias = Callable[[C], Response | Json | list[Json]]
"""An endpoint may return only its JSON, which is then sent with the status 200."""


class Routes(Generic[C]):
    """A table of endpoints, each of which is handed a `C`."""

    def __init__(self) -> None:
        self._table: list[tuple[str, re.Pattern[str], Endpoint[C]]] = []

    def __call__(self, method: str, template: str) -> Callable[[Endpoint[C]], Endpoint[C]]:
        """Adds a route. `{number}` and `{id}` take digits, `{rest}` anything, and other names one segment."""
        kinds = {"number": "[0-9]+", "id": "[0-9]+", "rest": ".*"}
        pattern = re.sub(r"\{(\w+)\}", lambda m: f"(?P<{m[1]}>{kinds.get(m[1], '[^/]+')})", template)

        def add(endpoint: Endpoint[C]) -> Endpoint[C]:
            self._table.append((method, re.compile(pattern), endpoint))
            return endpoint

        return add

    def matching(self, method: str, path: str) -> Iterator[tuple[Endpoint[C], dict[str, str]]]:
        for wanted, pattern, endpoint in self._table:
            if wanted == method and (match := pattern.fullmatch(path)):
                yield endpoint, {name: unquote(value) for name, value in match.groupdict().items()}
