"""Holds the outcome of one check of a set-up, which `doctor` prints and `init` stops at."""

from collections.abc import Awaitable
from dataclasses import dataclass

from ghconv.domain.errors import GhconvError
from ghconv.domain.status import Diagnosis


class NonFatalError(GhconvError):
    """Something is worth a warning, though ghconv works."""


@dataclass(frozen=True)
class Outcome:
    check: str
    result: str | GhconvError

    @property
    def failure(self) -> GhconvError | None:
        return None if isinstance(self.result, str | NonFatalError) else self.result

    @property
    def diagnosis(self) -> Diagnosis:
        if isinstance(self.result, str):
            return Diagnosis(self.check, "ok", self.result)
        return Diagnosis(self.check, "failure" if self.failure else "warning", str(self.result))


async def outcome_of(name: str, check: Awaitable[str]) -> Outcome:
    try:
        return Outcome(name, await check)
    except GhconvError as error:
        return Outcome(name, error)
