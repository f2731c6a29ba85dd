"""Holds what came of a command that ghconv itself has run."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Run:
    command: str
    status: int | None
    """Its exit status, unless it was stopped."""
    stopped: str | None
    """The limit that it passed, if it did."""
    output: str

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        if self.stopped:
            return f"was stopped, since {self.stopped}"
        return f"{'passed' if self.passed else 'failed'} with exit status {self.status}"


@dataclass(frozen=True, kw_only=True)
class Proof:
    """Holds one command's runs on a pull request's head, and on the commit from which that set out."""

    head: str
    at_head: Run
    base: str
    at_base: Run

    @property
    def reproduced(self) -> bool:
        """A command that was stopped at a limit has shown nothing."""
        return bool(self.at_head.status) and self.at_base.passed
