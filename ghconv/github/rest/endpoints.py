from ghconv.domain.people import Person
from ghconv.github.rest.client import Client


class Endpoints:
    """One part of the API. The provider that it is mixed into says which credential reaches what."""

    async def client(self, where: str | None) -> Client:
        """For `owner/name`, for an owner, or for nothing in particular."""
        raise NotImplementedError

    async def me(self) -> Person:
        raise NotImplementedError
