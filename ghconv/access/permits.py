"""Decides what a turn may touch. `home` is the thread's repository, and a chat may have none."""

from dataclasses import dataclass

from ghconv.domain.people import Role
from ghconv.domain.threads import Repo, matches
from ghconv.settings import Policy, Settings

_ASK_BY_DEFAULT = ("github_commit", "github_create_pull_request")
# With no guardrail of its own, a tool follows that of the one that does the same by other means.
_FOLLOWS = {
    **dict.fromkeys(("grep", "list_files", "git_log", "git_blame", "git_show"), "github_get_file"),
    "github_label": "github_update_issue",
    "github_list_labels": "github_list_issues",
    "github_reply_to_review": "github_add_comment",
    "github_update_pull_request": "github_create_pull_request",
}


@dataclass(frozen=True)
class Permit:
    """Declares who may use a tool. By default it is for members, and can write nothing."""

    tool: str
    writes: bool = False
    admins_only: bool = False
    visitors_too: bool = False


def is_shared(name: str, policy: Policy) -> bool:
    return any(matches(pattern, name) for pattern in policy.shares)


def may_name(name: str, home: Repo | None, settings: Settings) -> bool:
    """Says whether a name may be looked up at all, so that no answer tells whether a hidden one exists."""
    near_home = home is not None and (matches(home.name, name) or is_shared(name, settings))
    return settings.allows(name) or near_home


def may_read(target: Repo, home: Repo | None, settings: Settings) -> bool:
    if home is None or target.id == home.id:
        return home is not None or settings.allows(target.name)
    if target.private:
        return home.private and is_shared(target.name, settings)
    return may_name(target.name, home, settings) and not home.is_more_open_than(target)


def may_write(target: Repo, home: Repo | None, settings: Settings) -> bool:
    if home is None:
        return settings.allows(target.name)
    return target.id == home.id or is_shared(target.name, settings)


def denial(permit: Permit, role: Role, policy: Policy) -> str | None:
    """Says why this tool is closed to this role, if it is."""
    if not role.may_ask:
        return "the asker may no longer start work here"
    if _guardrail(permit.tool, policy) == "deny":
        return f"guardrails deny {permit.tool}"
    if permit.admins_only and role is not Role.ADMIN:
        return f"{permit.tool} is for admins"
    if (permit.writes or not permit.visitors_too) and not role.trusted:
        return f"{permit.tool} is for members"
    if permit.writes and policy.autonomy == "read":
        return 'autonomy is "read"'
    return None


def reason_to_ask(tool: str, policy: Policy) -> str | None:
    """Says why the settings make a write wait for a person, if they do."""
    if policy.autonomy == "ask":
        return 'autonomy is "ask"'
    if _guardrail(tool, policy) == "ask":
        return "the guardrails say so"
    return None


def _guardrail(tool: str, policy: Policy) -> str:
    default = "ask" if tool in _ASK_BY_DEFAULT else "allow"
    return policy.guardrails.get(tool.lower()) or policy.guardrails.get(_FOLLOWS.get(tool, ""), default)
