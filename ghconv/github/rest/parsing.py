from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ghconv.domain.errors import Code, GitHubError
from ghconv.github.payloads import Payload

P = TypeVar("P", bound=Payload)


class GraphqlJson(Payload):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] | None = None


def one(shape: type[P], content: bytes) -> P:
    row: P = _parse(shape, content)
    return row


def many(shape: type[P], content: bytes) -> list[P]:
    rows: list[P] = _parse(list[shape], content)  # type: ignore[valid-type]
    return rows


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _parse(shape: Any, content: bytes) -> Any:
    try:
        return _adapter(shape).validate_json(content)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        detail = " ".join([".".join(map(str, problem["loc"])), problem["msg"]]).strip()
        # A proxy's error page looks like this too, so a write that ends here may have happened.
        raise GitHubError(
            Code.UNAVAILABLE, f"The answer is not what GitHub's API sends ({detail}). Check api_url."
        ) from None
