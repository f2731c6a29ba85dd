"""Says what a rule may do. It has no more than its settings give it, whoever has set it off."""

from ghconv.domain.operations import Operation
from ghconv.domain.people import Principal, Role
from ghconv.domain.threads import Thread
from ghconv.settings import Settings
from ghconv.settings.rules import Rule

SHARE_OF_THE_DAY = 0.8
"""A rule stops once this much of the day's budget is spent. The rest is for people who ask."""
OUTSIDERS_SHARE = 0.5
"""Work for whoever is not a member stops at this much of the day's budget, or of a rule's own."""
OUTSIDERS_TOKENS = 200_000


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
