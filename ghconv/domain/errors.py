"""Errors, typed by what the caller can do. Each message ends with its remedy, where there is one."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from typing import TypeVar

T = TypeVar("T")


class GhconvError(Exception):
    """A failure that is shown as a message, never as a traceback."""

    needs_another_token = False
    """The token lacks a scope, so nothing that is granted to its account would help."""

    @property
    def unauthenticated(self) -> bool:
        return False

    @property
    def misconfigured(self) -> bool:
        return False


class UsageError(GhconvError):
    """A wrong argument, setting or input file."""

    @property
    def misconfigured(self) -> bool:
        return True


class DeniedError(GhconvError):
    """A rule forbids what was asked. The message names the rule, and is safe to post."""


class MovedAwayError(GhconvError):
    """A thread was transferred to a repository in which ghconv does not work, so nothing is posted there."""


class WorkspaceError(GhconvError):
    """Git or the sandbox has failed. The message is for the model, and holds no secret."""


class UnconfirmedError(GhconvError):
    """A write got no answer, and may have been made. It is not sent again."""


class PostponedError(GhconvError):
    """Work cannot go on yet. It resumes from what is stored."""

    def __init__(self, why: str, until: datetime, outage_since: datetime | None = None) -> None:
        super().__init__(why)
        self.until = until
        self.outage_since = outage_since
        """When an outage began to hold up the write that it waits for, if one does."""


class NoVerdictYetError(GhconvError):
    """An event cannot be decided until a lookup on GitHub succeeds."""


class InterruptedTooOftenError(GhconvError):
    """So many attempts at a task have ended with the process that the task itself may be the cause."""


class UnfinishedError(GhconvError):
    """A command did only part of its work."""

    def __init__(self, message: str, *, unauthenticated: bool) -> None:
        super().__init__(message)
        self._unauthenticated = unauthenticated

    @property
    def unauthenticated(self) -> bool:
        return self._unauthenticated


class StoreError(GhconvError):
    """The store could not be read or written. Nothing was changed."""


class TemporalError(GhconvError):
    """Temporal cannot be used. What is stored stays stored, and is done once it can."""


class SupersededError(GhconvError):
    """An event, task or effect was no longer as its holder had seen it. Nothing was changed."""


class ModelError(GhconvError):
    """A turn failed. `summary` is safe to post; the full message is for the operator."""

    def __init__(
        self, summary: str, detail: str, *, final: bool = False, outage: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(f"{summary}: {detail}")
        self.summary = summary
        self.final = final
        """Whether another try of the same request is pointless."""
        self.outage = outage
        """Whether any request would fail now, for a cause that passes or that the operator can mend."""
        self.retry_after = retry_after


class OverBudgetError(GhconvError):
    """The next model call could pass one of the limits in `[budget]`."""

    def __init__(self, limit: str, *, fits_a_day: bool) -> None:
        self.limit, self.fits_a_day, self.resets = limit, fits_a_day, not limit.startswith("turn_")
        again = "Wait for 00:00 UTC" if fits_a_day and self.resets else "Ask for less at a time"
        super().__init__(f"The next model call could pass budget.{limit}. {again}, or raise it.")


class Code(StrEnum):
    AUTH = "GITHUB_AUTH"
    RATE_LIMITED = "GITHUB_RATE_LIMITED"
    NOT_FOUND = "GITHUB_NOT_FOUND"
    VALIDATION = "GITHUB_VALIDATION"
    ABORTED = "GITHUB_ABORTED"
    UNAVAILABLE = "GITHUB_UNAVAILABLE"
    PROVIDER_DUPLICATE = "GITHUB_PROVIDER_DUPLICATE"
    PROVIDER_CONFIGURED_MISSING = "GITHUB_PROVIDER_CONFIGURED_MISSING"
    PROVIDER_CONFIGURED_UNAVAILABLE = "GITHUB_PROVIDER_CONFIGURED_UNAVAILABLE"
    PROVIDER_UNAVAILABLE = "GITHUB_PROVIDER_UNAVAILABLE"
    PROVIDER_AMBIGUOUS = "GITHUB_PROVIDER_AMBIGUOUS"


GONE = 410
"""GitHub's status for a thread that was deleted."""


class GitHubError(GhconvError):
    def __init__(
        self, code: Code, message: str, *, status: int | None = None, retry_after_ms: int | None = None
    ) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.status = status
        self.retry_after_ms = retry_after_ms

    @property
    def unauthenticated(self) -> bool:
        """There is no credential, or it is not accepted at all (a 403 only lacks one permission)."""
        missing = self.code in (Code.PROVIDER_UNAVAILABLE, Code.PROVIDER_CONFIGURED_UNAVAILABLE)
        return missing or (self.code is Code.AUTH and self.status != 403)

    @property
    def misconfigured(self) -> bool:
        is_unclear = self.code in (Code.PROVIDER_DUPLICATE, Code.PROVIDER_AMBIGUOUS)
        return is_unclear or self.code is Code.PROVIDER_CONFIGURED_MISSING

    @property
    def retryable(self) -> bool:
        """Whether the same request can succeed later: after an outage, a rate limit or a new credential."""
        later = self.code in (Code.UNAVAILABLE, Code.RATE_LIMITED, Code.ABORTED)
        return later or self.unauthenticated or self.misconfigured


class NoSuchThreadError(GitHubError):
    """A repository that can be read has no thread of any kind with this number."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.NOT_FOUND, message, status=404)


@contextmanager
def if_found() -> Iterator[None]:
    """Skips the rest of the block if GitHub does not have what it asks for."""
    try:
        yield
    except GitHubError as error:
        if error.code is not Code.NOT_FOUND:
            raise


async def if_allowed(reading: Awaitable[T]) -> T | None:
    """Awaits a read, and returns `None` for what the credential is refused, or the server does not have."""
    try:
        return await reading
    except GitHubError as error:
        if error.retryable:
            raise
        return None
