"""Decides which of the rights that a credential lacks are needed under the settings in force."""

from collections.abc import Collection, Sequence

from ghconv.domain.permissions import APP_PERMISSIONS, WRITE_ACCESS, in_words


def rights_problem(
    repo: str, missing: Sequence[str], *, tools: Collection[str], writes: bool, looks_up_roles: bool
) -> str | None:
    """`missing` has `name: level` for a permission, and a provider's own words for anything else.

    `tools` are those that are offered, and `writes` tells whether any of them writes.
    """
    lacking = {
        name: level
        for name, level in _needed(tools).items()
        if f"{name}: {level}" in missing or f"{name}: read" in missing
    }
    excused = () if writes or looks_up_roles else (WRITE_ACCESS,)
    others = [r for r in missing if r.partition(": ")[0] not in APP_PERMISSIONS and r not in excused]
    if not (lacking or others):
        return None
    named = ", ".join([*others, *(f"{name}: {level}" for name, level in lacking.items())])
    if not lacking:
        return f"The credential lacks {named} on {repo}. Grant that on GitHub."
    return (
        f"The credential lacks {named} on {repo}. In the token's or App's settings on GitHub, include "
        f"this repository and grant {in_words(lacking)}. Its owner may have to approve the change."
    )


def _needed(tools: Collection[str]) -> dict[str, str]:
    """Replies and reviews always need write on issues and pull requests, and read on contents."""
    unused = set() if "github_get_checks" in tools else {"checks", "statuses"}
    if not ("github_get_checks" in tools or "github_get_job_log" in tools):
        unused.add("actions")
    needed = {name: level for name, level in APP_PERMISSIONS.items() if name not in unused}
    return needed if "github_commit" in tools else needed | {"contents": "read"}
