"""Decides what a turn may touch, from the settings alone.

`home` is the thread's repository, and a chat may have none. A rule has no more rights than its settings give
it, whoever has set it off.
"""

from dataclasses import dataclass

from ghconv.domain.operations import Operation
from ghconv.domain.people import Principal, Role
from ghconv.domain.threads import Repo, Thread, matches
from ghconv.settings import Policy, Settings
from ghconv.settings.rules import Rule

_ASK_BY_DEFAULT = ("github_commit", "github_create_pull_request", "run_online")
# With no guardrail of its own, a tool follows that of the one that does the same by other means.
_FOLLOWS = {
    **dict.fromkeys(("grep", "list_files", "git_log", "git_blame", "git_show"), "github_get_file"),
    "github_label": "github_update_issue",
    "github_list_labels": "github_list_issues",
    "github_reply_to_review": "github_add_comment",
    "github_update_pull_request": "github_create_pull_request",
}
SHARE_OF_THE_DAY = 0.8
"""A rule stops once this much of the day's budget is spent. The rest is for people who ask."""
OUTSIDERS_SHARE = 0.5
"""Work for whoever is not a member stops at this much of the day's budget, or of a rule's own."""
OUTSIDERS_TOKENS = 200_000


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
    if home is None:
        return settings.allows(target.name)
    if target.id == home.id:
        return True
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


def reason_to_ask(tool: str, policy: Policy, *, is_ordered: bool = False) -> str | None:
    """Says why the settings make a write wait for a person, if they do.

    A write that a member has ordered waits only for a guardrail that the operator has written.
    """
    if policy.autonomy == "ask":
        return 'autonomy is "ask"'
    default = "ask" if tool in _ASK_BY_DEFAULT and not is_ordered else "allow"
    if (_guardrail(tool, policy) or default) == "ask":
        return "the guardrails say so"
    return None


def _guardrail(tool: str, policy: Policy) -> str | None:
    """Returns the guardrail that the operator has written for a tool, if there is one."""
    for name in (tool.lower(), _FOLLOWS.get(tool)):
        if name in policy.guardrails:
            return policy.guardrails[name]
    return None


def settings_for(principal: Principal, settings: Settings) -> Settings:
    """Returns a repository's settings as they bind this principal. A rule's and a visitor's are narrower."""
    is_for_an_outsider = principal.role is Role.VISITOR
    if principal.rule is None and not is_for_an_outsider:
        return settings
    rule, budget = settings.rule_named(principal.rule), settings.budget
    share = OUTSIDERS_SHARE if is_for_an_outsider else SHARE_OF_THE_DAY
    limits = {"daily_tokens": int(budget.daily_tokens * share), "daily_usd": budget.daily_usd * share}
    narrower: dict[str, object] = {}
    if principal.rule and not (rule and rule.run):
        narrower["sandbox"] = settings.sandbox.model_copy(update={"enabled": False})
    if principal.serves_an_outsider:
        limits["turn_tokens"] = min(budget.turn_tokens, OUTSIDERS_TOKENS)
        limits["person_daily_usd"] = budget.person_daily_usd * OUTSIDERS_SHARE
        narrower["shares"] = ()
    return settings.model_copy(update=narrower | {"budget": budget.model_copy(update=limits)})


def applies_listed_labels(operation: Operation, rule: Rule | None, thread: Thread | None) -> bool:
    """Says whether a write does nothing but add labels that a rule lists, to the rule's own thread."""
    if rule is None or thread is None or not operation.only_adds_labels_to(thread):
        return False
    return all(map(rule.lists, operation.labels_added_to(thread.number)))
