from dataclasses import dataclass

_RED = ("failure", "error", "timed_out", "cancelled", "action_required", "startup_failure")
_GREEN = ("success", "neutral", "skipped", "stale")


@dataclass(frozen=True)
class Annotation:
    path: str
    line: int
    level: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Check:
    """A check run, or a commit status."""

    name: str
    state: str
    """Its conclusion, or its status until it has one."""
    summary: str = ""
    url: str = ""
    job_id: int | None = None
    """Set if it is a GitHub Actions job, which has a log."""
    annotations: tuple[Annotation, ...] = ()

    @property
    def failed(self) -> bool:
        return self.state in _RED


@dataclass(frozen=True)
class Checks:
    sha: str
    items: tuple[Check, ...]
    truncated: bool = False
    unread: tuple[str, ...] = ()
    """One sentence for each kind of check that the credential could not read."""

    @property
    def state(self) -> str:
        """Is failure, pending, success or none; or unknown, if nothing failed but not all could be read."""
        if any(check.failed for check in self.items):
            return "failure"
        if any(check.state not in _GREEN for check in self.items):
            return "pending"
        if self.unread:
            return "unknown"
        return "success" if self.items else "none"


@dataclass(frozen=True)
class JobLog:
    text: str
    truncated: bool = False
    """Its beginning was cut."""
