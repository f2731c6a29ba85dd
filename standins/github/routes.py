"""Defines what the stand-in GitHub's own endpoints are handed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ghconv.practice.records import Thread, User
from ghconv.practice.routes import ApiCall, RefusedError
from standins.github.records import FullRepo, Installation, InstallationGrant, full
from standins.github.shapes import FullShapes
from standins.github.world import FullWorld


@dataclass(frozen=True)
class FullCall(ApiCall):
    world: FullWorld
    at: datetime
    """The time by the server's clock, which a test can set apart from ours."""

    @property
    def shapes(self) -> FullShapes:
        return self.world.shapes

    @property
    def repo(self) -> FullRepo:
        return full(super().repo)

    @property
    def thread(self) -> Thread:
        if self.number("number") in self.repo.deleted:
            raise RefusedError(410, "This issue was deleted")
        return super().thread

    @property
    def account(self) -> Installation | User:
        """Whose quota the request is charged to."""
        return self.grant.installation if isinstance(self.grant, InstallationGrant) else self.user

    def visible(self) -> Sequence[FullRepo]:
        return [full(repo) for repo in super().visible()]
