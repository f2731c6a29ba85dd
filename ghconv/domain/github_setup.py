"""Describes ghconv's set-up on GitHub: its App, its hook, and its permissions as the API names them."""

from collections.abc import Mapping
from dataclasses import dataclass

TOKEN_PERMISSIONS = {
    "issues": "write",
    "pull_requests": "write",
    "contents": "write",
    "statuses": "read",
    "actions": "read",
    "metadata": "read",
}
"""Replies, reviews and the tools need at least these permissions. A fine-grained token cannot have Checks."""

APP_PERMISSIONS = TOKEN_PERMISSIONS | {"checks": "read"}
ORG_PERMISSIONS = {"members": "read"}
"""`allowed_orgs` needs this. Only an organisation can grant it."""
DISCUSSION_PERMISSIONS = {"discussions": "write"}
DISCUSSION_EVENTS = ("discussion", "discussion_comment")
"""A new set-up asks for this permission and these events. One that lacks them loses only discussions."""

WRITE_ACCESS = "write access for its account"
SCOPE = "the scope "
"""This begins the name of a right that belongs to the token, and not to its account."""
TO_TELL_ROLES = "(to tell who may write)"
"""This ends the name of a right that is needed only to look up people's roles."""

_TITLES = {"pull_requests": "Pull requests", "statuses": "Commit statuses"}
EVENTS = ("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment")
NEWS_EVENTS = ("workflow_run", "check_suite", "status", "push")
"""These only make jobs react sooner. A new set-up asks for them, and no hook is faulted for lacking them."""


def hook_events(*, for_ci: bool) -> tuple[str, ...]:
    """Returns the events that a hook needs. Workflows run often, so theirs is only for a rule on CI."""
    return (*EVENTS, "workflow_run") if for_ci else EVENTS


def in_words(permissions: Mapping[str, str]) -> str:
    """Names permissions as GitHub's settings pages do."""
    return ", ".join(
        f"{_TITLES.get(name, name.capitalize())} ({'read and write' if level == 'write' else level})"
        for name, level in permissions.items()
    )


@dataclass(frozen=True, kw_only=True)
class HookSetup:
    url: str
    active: bool
    content_type: str
    events: tuple[str, ...]
    statuses: tuple[int, ...]
    """The HTTP statuses of its latest deliveries, newest first. 0 stands for no answer."""


@dataclass(frozen=True)
class NewApp:
    id: int
    slug: str
    page: str
    private_key: str
    webhook_secret: str | None
