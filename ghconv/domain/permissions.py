"""The permissions that ghconv asks for, by the names that GitHub's API gives them."""

from collections.abc import Mapping

TOKEN_PERMISSIONS = {
    "issues": "write",
    "pull_requests": "write",
    "contents": "write",
    "statuses": "read",
    "actions": "read",
    "metadata": "read",
}
"""The least that replies, reviews and every tool need. A fine-grained token cannot have Checks."""

APP_PERMISSIONS = TOKEN_PERMISSIONS | {"checks": "read"}
ORG_PERMISSIONS = {"members": "read"}
"""What `allowed_orgs` needs. Only an organisation can grant it."""

WRITE_ACCESS = "write access for its account"

_TITLES = {"pull_requests": "Pull requests", "statuses": "Commit statuses"}


def in_words(permissions: Mapping[str, str]) -> str:
    """Names permissions as GitHub's settings pages do."""
    return ", ".join(
        f"{_TITLES.get(name, name.capitalize())} ({'read and write' if level == 'write' else level})"
        for name, level in permissions.items()
    )
