"""Checks a set-up. `doctor` prints every diagnosis, and `init` stops at the first failure.

A check is a coroutine that returns what it saw, or raises an error whose message ends with the remedy.
`checkup.py` runs them all.
"""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from ghconv.domain.errors import GhconvError


class NonFatalError(GhconvError):
    """A check raises this for what is worth a warning, though ghconv works."""


@dataclass(frozen=True)
class Diagnosis:
    """Holds the name of a check, and what it saw or the error that it raised."""

    check: str
    found: str | GhconvError

    @property
    def failure(self) -> GhconvError | None:
        return None if isinstance(self.found, str | NonFatalError) else self.found

    @property
    def result(self) -> Literal["ok", "warning", "failure"]:
        if isinstance(self.found, str):
            return "ok"
        return "failure" if self.failure else "warning"

    @property
    def detail(self) -> str:
        return str(self.found)


async def diagnose(name: str, check: Awaitable[str]) -> Diagnosis:
    try:
        return Diagnosis(name, await check)
    except GhconvError as error:
        return Diagnosis(name, error)
