"""Turns the times of each schedule into events. Any process may do so, since a time has one key."""

from contextlib import suppress
from datetime import datetime, timedelta

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Scheduled
from ghconv.domain.people import OPERATOR
from ghconv.engine.events import Events
from ghconv.features.rules.store import RuleStarts
from ghconv.features.rules.threads import should_look, usable_thread
from ghconv.settings.rules import Rule


def latest_time(cron: str, at: datetime) -> datetime | None:
    from cronsim import CronSim  # Most settings have no schedule.

    return next(CronSim(cron, at.replace(microsecond=0) + timedelta(seconds=1), reverse=True), None)


def next_time(cron: str, at: datetime) -> datetime:
    from cronsim import CronSim

    return next(CronSim(cron, at))


async def follow_schedules(database: Database, access: Access) -> None:
    """Stores only the latest time that has come for each schedule, so that missed times count once.

    A time stays due until the rule's thread can be used.
    """
    for rule in [rule for rule in access.live.current.on if rule.thread]:
        due = await _time_due(database, access, rule)
        if not await should_look(database, rule, is_needed=due is not None):
            continue
        with suppress(GitHubError):
            if (thread := await usable_thread(database, access, rule)) and due:
                await Events(database).append(Scheduled(rule.name).message(thread, OPERATOR, due), "clock")
                await RuleStarts(database).mark_due(rule, due)


async def _time_due(database: Database, access: Access, rule: Rule) -> datetime | None:
    if not (rule.cron and rule.thread_ref):
        return None
    starts = await RuleStarts(database).current(access.live)
    start = starts.of(rule, access.live.names_of(rule.thread_ref.repo))
    latest = latest_time(rule.cron, now())
    return latest if start and latest and latest > (start.last_due or start.since) else None
