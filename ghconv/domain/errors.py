"""Errors, typed by what the caller can do. Each message ends with its remedy, where there is one."""

from enum import StrEnum


class GhconvError(Exception):
    """A failure that is shown as a message, never as a traceback."""

    @property
    def unauthenticated(self) -> bool:
        return False


class UsageError(GhconvError):
    """A wrong argument, setting or input file."""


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


class SupersededError(GhconvError):
    """A message was no longer in the state that its holder believed. Nothing was changed."""


class ModelError(GhconvError):
    """A turn failed. `summary` is safe to post; the full message is for the operator."""

    def __init__(self, summary: str, detail: str, *, final: bool = False, retry_after: float = 0) -> None:
        super().__init__(f"{summary}: {detail}")
        self.summary = summary
        self.final = final
        self.retry_after = retry_after


class Code(StrEnum):
    AUTH = "GITHUB_AUTH"
    RATE_LIMITED = "GITHUB_RATE_LIMITED"
    NOT_FOUND = "GITHUB_NOT_FOUND"
    VALIDATION = "GITHUB_VALIDATION"
    UNAVAILABLE = "GITHUB_UNAVAILABLE"
    PROVIDER_UNAVAILABLE = "GITHUB_PROVIDER_UNAVAILABLE"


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
        return self.code is Code.PROVIDER_UNAVAILABLE or (self.code is Code.AUTH and self.status != 403)

    @property
    def passing(self) -> bool:
        """The same request can succeed later: after an outage, a rate limit or a new token."""
        return self.unauthenticated or self.code in (Code.UNAVAILABLE, Code.RATE_LIMITED)
