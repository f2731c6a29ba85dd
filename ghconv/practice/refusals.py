"""What the practice GitHub refuses in a repository before a request reaches its endpoint."""

import re

from ghconv.practice.records import Thread
from ghconv.practice.routing import Call, RefusedError

# The permission that each part of a repository's API needs. The first match counts, and either name will do.
_PERMISSIONS = {
    "/issues/(comments|events)": ("issues", "pull_requests"),
    "/issues": ("issues",),
    "/pulls": ("pull_requests",),
    "/actions": ("actions",),
    "/check-runs|/commits/.+/check-runs$": ("checks",),
    "/commits/.+/status$": ("statuses",),
    "/commits|/contents|/git": ("contents",),
    "/hooks": ("repository_hooks",),
}
_CREATES_CONTENT = re.compile(r"/(issues|pulls|comments|replies|reviews)$")
_ADDS_TO_A_THREAD = re.compile(r"/(comments|replies|reviews|reactions)$")


def check(call: Call, path: str) -> None:
    """Raises GitHub's refusal, if it has one. `path` is what follows the repository's name."""
    thread = _thread_in(call, path)
    _check_permission(call, "/pulls" if thread and thread.is_pull else path)
    if path.startswith("/pulls") and not call.repo.has_pulls:
        raise RefusedError(404, "Not Found")
    if not call.repo.has_issues and (path == "/issues" or (thread and not thread.is_pull)):
        raise RefusedError(410, "Issues are disabled for this repo")
    if call.request.method != "GET":
        _check_write(call, path, thread)


def _check_permission(call: Call, path: str) -> None:
    level = "read" if call.request.method == "GET" else "write"
    names = next((names for part, names in _PERMISSIONS.items() if re.match(part, path)), None)
    if names is None or (level == "read" and not call.repo.private and path != "/hooks"):
        return
    installed = not call.grant.installation or call.permission(call.repo)
    if not (installed and any(call.grant.allows(name, level) for name in names)):
        holder = "integration" if call.grant.installation else "personal access token"
        accepted = {"X-Accepted-GitHub-Permissions": "; ".join(f"{name}={level}" for name in names)}
        raise RefusedError(403, f"Resource not accessible by {holder}", **accepted)


def _check_write(call: Call, path: str, thread: Thread | None) -> None:
    if call.repo.archived:
        raise RefusedError(403, "Repository was archived so is read-only.")
    passes_locks = not call.grant.installation and call.can_push()
    if thread and thread.locked and _ADDS_TO_A_THREAD.search(path) and not passes_locks:
        raise RefusedError(403, "Unable to create comment because issue is locked.")
    if call.world.too_quick and _CREATES_CONTENT.search(path):
        call.world.too_quick -= 1
        raise RefusedError.invalid("IssueComment", "base", "was submitted too quickly", code="abuse")


def _thread_in(call: Call, path: str) -> Thread | None:
    """The thread that the path names, by its number or by one of its comments."""
    threads = call.repo.threads
    if "number" in call.names:
        return next((thread for thread in threads if thread.number == call.number("number")), None)
    if path.startswith("/issues/comments/"):
        return next((t for t in threads for comment in t.comments if comment.id == call.number("id")), None)
    if path.startswith("/pulls/comments/"):
        return next((t for t in threads for c in t.review_comments if c.id == call.number("id")), None)
    return None
