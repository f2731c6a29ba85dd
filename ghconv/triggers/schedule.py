"""Turns the times of each schedule into events. Any process may do so, since a time has one key."""

from datetime import datetime, timedelta

import structlog

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.messages import Kind, happening
from ghconv.domain.people import OPERATOR
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.engine.events import Events
from ghconv.settings.rules import Rule
from ghconv.triggers.store import RuleStarts

log = structlog.get_logger()


def latest_time(cron: str, at: datetime) -> datetime | None:
    from cronsim import CronSim  # Most settings have no schedule.

    return next(CronSim(cron, at.replace(microsecond=0) + timedelta(seconds=1), reverse=True), None)


def next_time(cron: str, at: datetime) -> datetime:
    from cronsim import CronSim

    return next(CronSim(cron, at))


async def follow_schedules(database: Database, access: Access) -> None:
    """Stores only the latest time that has come for each schedule, so that missed times count once."""
    rules = [
        (rule, rule.cron, ref) for rule in access.live.current.on if rule.cron and (ref := rule.thread_ref)
    ]
    starts = await RuleStarts(database).current(access.live) if rules else None
    for rule, cron, ref in rules:
        start, due = starts and starts.of(rule, ref.repo), latest_time(cron, now())
        if start and due and due > (start.last_due or start.since):
            await _store(database, access, rule, ref, due)


async def _store(database: Database, access: Access, rule: Rule, ref: ThreadRef, due: datetime) -> None:
    try:
        thread = await thread_at(access, await access.github.repo(ref.repo), ref.number)
        await Events(database).append(happening(Kind.SCHEDULED, thread, OPERATOR, due, rule.name), "clock")
    except GitHubError as error:
        log.error("a schedule cannot reach its thread", rule=rule.name, thread=str(ref), error=str(error))
        if error.retryable:
            return
    await RuleStarts(database).mark_due(rule, due)


async def thread_at(access: Access, repo: Repo, number: int) -> Thread:
    """Reads a thread, and refuses one that was transferred, since a rule is for one repository."""
    issue = await access.github.issue(ref := ThreadRef(repo.name, number, is_discussion=None))
    if issue.was_transferred_from(ref):
        raise GitHubError(
            Code.NOT_FOUND, f"{repo.name}#{number} was transferred. Give the rule another thread."
        )
    return issue.thread(repo)
