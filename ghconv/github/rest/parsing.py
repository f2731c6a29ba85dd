from typing import Any, TypeVar

import msgspec

from ghconv.domain.errors import Code, GitHubError
from ghconv.github.payloads import Payload, decode

T = TypeVar("T")


class GraphqlJson(Payload):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] | None = None


def one(shape: type[T], content: bytes) -> T:
    try:
        return decode(shape, content)
    except msgspec.DecodeError as error:
        # A proxy's error page looks like this too, so a write that ends here may have happened.
        raise GitHubError(
            Code.UNAVAILABLE, f"The answer is not what GitHub's API sends ({error}). Check api_url."
        ) from None


def many(shape: type[T], content: bytes) -> list[T]:
    return one(list[shape], content)  # type: ignore[valid-type]
