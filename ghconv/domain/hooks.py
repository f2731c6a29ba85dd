from dataclasses import dataclass

EVENTS = ("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment")


@dataclass(frozen=True, kw_only=True)
class HookSetup:
    url: str
    active: bool
    content_type: str
    events: tuple[str, ...]
    statuses: tuple[int, ...]
    """Those that its latest deliveries got, newest first. 0 if there was no answer."""


@dataclass(frozen=True)
class NewApp:
    id: int
    slug: str
    page: str
    private_key: str
    webhook_secret: str | None
