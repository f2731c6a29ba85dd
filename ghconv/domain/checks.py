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
    """Holds a check run, or a commit status."""

    name: str
    state: str
    """This is the check's conclusion, or its status until it has one."""
    summary: str = ""
    url: str = ""
    job_id: int | None = None
    """It is set for a GitHub Actions job, which has a log."""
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
    """It holds one sentence for each kind of check that the credential could not read."""

    @property
    def state(self) -> str:
        """Returns failure, pending, success or none; or unknown, if none failed but not all were read."""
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
