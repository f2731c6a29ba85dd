"""Says whether an event sets a rule off, and why not. Every function here is pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ghconv.domain.clock import stamp
from ghconv.domain.messages import HEARD_TWICE_WITHIN, Message, On
from ghconv.domain.people import Person
from ghconv.settings.rules import Rule, is_same_category

DAILY_FOR_AN_OUTSIDER = 3
LONGEST_CHAIN = 3


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """Holds what was looked up about an event that may set rules off."""

    key: str
    """A rule is set off once for each key, however many events have it."""
    actor: Person
    by_member: bool
    by_bot: bool = False
    """The actor is another bot, or ghconv itself."""
    bots: tuple[str, ...] = ()
    """A rule must list each of these logins in its `bots`."""


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Holds how often a rule has been set off."""

    today: int
    today_by_members: int
    today_by_actor: int
    chain: int
    """It counts the times that a bot has set it off in this thread since a person last asked or acted."""


def shares_a_review(rule: Rule) -> bool:
    """A commit is reviewed once, however many of these rules ask for it."""
    return rule.reviews and rule.event in (On.PULL_REQUEST_OPENED, On.PULL_REQUEST_PUSHED)


def focus_of(rules: Sequence[Rule]) -> str:
    """Returns all that these rules ask a review to look at."""
    return " ".join(rule.review_focus for rule in rules if rule.reviews and rule.review_focus)


def reason_against_event(rule: Rule, message: Message, since: datetime | None) -> str | None:
    """Makes the checks that need no lookup. `since` is when the rule came, unless that does not matter."""
    if not rule.is_for(message.thread.repo.name):
        return f"it is only for {', '.join(rule.repos)}"
    if since and message.created_at < since:
        return f"this came before the rule did, at {stamp(since)}"
    if message.transferred:
        return f"the {message.thread.noun} was opened elsewhere, and transferred here"
    category = message.thread.category or ""
    if rule.categories and not any(is_same_category(category, each) for each in rule.categories):
        return f"it is only for the categories {', '.join(rule.categories)}, and this is in {category}"
    if rule.reviews and not message.thread.is_pull:
        return "only a pull request can be reviewed"
    return None


def reason_against_bots(rule: Rule, occasion: Occasion) -> str | None:
    listed = {login.removesuffix("[bot]") for login in rule.bots}
    unlisted = (login for login in occasion.bots if login.lower().removesuffix("[bot]") not in listed)
    return next((f"{login} is a bot, and is not in its bots" for login in unlisted), None)


def limit_reached(rule: Rule, occasion: Occasion, counts: Counts) -> str | None:
    """What is over a limit is dropped and not put off, so that a flood or a loop comes to an end.

    Half of the day's runs are kept for members. A limit of one cannot be halved, so each side has one run.
    """
    is_kept_for_it = occasion.by_member and rule.daily_limit == 1 and not counts.today_by_members
    if counts.today >= rule.daily_limit and not is_kept_for_it:
        return f"it has reached its daily_limit of {rule.daily_limit}"
    if not occasion.by_member and counts.today - counts.today_by_members >= max(rule.daily_limit // 2, 1):
        return f"those who are not members have used their half of its daily_limit of {rule.daily_limit}"
    if occasion.by_bot and counts.chain >= LONGEST_CHAIN:
        return f"bots have set it off {LONGEST_CHAIN} times in a row here, so it waits for a person to act"
    if not (occasion.by_member or occasion.by_bot) and counts.today_by_actor >= DAILY_FOR_AN_OUTSIDER:
        return (
            f"{occasion.actor.login} is not a member, and has set it off {DAILY_FOR_AN_OUTSIDER} times today"
        )
    return None


def task_key(rule: Rule, occasion_key: str) -> str:
    return f"rule:{rule.name}:{occasion_key}"


def key_of_a_push(key: str, earlier: Sequence[str]) -> str:
    """Gives a head a new key each time that it comes back. `earlier` has the rule's keys in the thread."""
    visits = [each for each in earlier if each.partition("~")[0] == key]
    if not visits:
        return key
    return visits[-1] if visits[-1] == earlier[-1] else f"{key}~{len(visits)}"


def keys_of_twins(rule: Rule, message: Message) -> list[str]:
    """Returns the keys that a task could have if the other transport had brought its event first."""
    if not message.what.HAS_NO_TIME_OF_ITS_OWN:
        return []
    most = int(HEARD_TWICE_WITHIN.total_seconds())
    times = (message.created_at + timedelta(seconds=seconds) for seconds in range(-most, most + 1) if seconds)
    return [task_key(rule, replace(message, created_at=at).key) for at in times]
