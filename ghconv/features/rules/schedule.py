"""Keeps each rule's times: since when it has been in the settings, and when its schedule is due."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select

from ghconv.access.access import Access
from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import update_rows, upsert
from ghconv.db.tables import rule_starts
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Scheduled
from ghconv.domain.people import OPERATOR
from ghconv.domain.threads import matches
from ghconv.engine.events import Events
from ghconv.features.rules.problems import should_look, usable_thread
from ghconv.settings import LiveSettings
from ghconv.settings.rules import Rule

_LAST_LOOK = "rules last seen"


@dataclass(frozen=True)
class Start:
    """Holds when a rule came, and the last time on its schedule that was made an event."""

    since: datetime
    last_due: datetime | None


@dataclass(frozen=True)
class Starts:
    """Holds the start of each rule. A rule starts anew wherever a change makes it hear of more."""

    by_scope: dict[tuple[str, str], Start]

    def of(self, rule: Rule, names: Collection[str]) -> Start | None:
        """Returns a rule's start in one repository.

        `names` are all that the repository has had, since a renaming does not make a rule new there.
        """
        found = []
        for pattern, scope in _scopes(rule):
            start = self.by_scope.get((rule.name, scope))
            if start and (pattern == "*" or any(matches(pattern, name) for name in names)):
                found.append(start)
        return min(found, key=lambda start: start.since, default=None)

    def first_of(self, rule: Rule) -> datetime | None:
        return min((self.by_scope[key].since for key in _keys([rule]) & self.by_scope.keys()), default=None)


class RuleStarts(Queries):
    async def current(self, live: LiveSettings) -> Starts:
        """Returns the starts of the rules that are in force, and first records any that is new."""
        rules, starts = live.current.on, await self.stored()
        if _keys(rules) - starts.by_scope.keys():
            await self._add(rules, live.written_at)
            return await self.stored()
        return starts

    @reads
    def stored(self, db: Connection) -> Starts:
        return Starts(
            {(r.rule, r.scope): Start(r.since, r.last_due) for r in db.execute(select(rule_starts))}
        )

    @writes
    def follow(self, db: Connection, live: LiveSettings) -> None:
        """Records new rules and forgets old ones, so that one which comes back ignores the time between."""
        _add_starts(db, live.current.on, live.written_at)
        stored = {*db.execute(select(rule_starts.c.rule, rule_starts.c.scope))}
        for name, scope in stored - _keys(live.current.on):
            db.execute(delete(rule_starts).where(rule_starts.c.rule == name, rule_starts.c.scope == scope))
        set_fact(db, _LAST_LOOK, now().replace(microsecond=0).isoformat())

    @writes
    def mark_due(self, db: Connection, rule: Rule, due: datetime) -> None:
        update_rows(db, rule_starts, rule_starts.c.rule == rule.name, last_due=due)

    @writes
    def _add(self, db: Connection, rules: Sequence[Rule], written_at: datetime) -> None:
        _add_starts(db, rules, written_at)


def _add_starts(db: Connection, rules: Sequence[Rule], written_at: datetime) -> None:
    """Records the start of each rule that has none."""
    # A rule came when its file was written, though not before the settings were last seen without it.
    since = written_at
    if last_look := get_fact(db, _LAST_LOOK):
        since = min(max(written_at, datetime.fromisoformat(last_look)), now())
    if rows := [{"rule": name, "scope": scope, "since": since} for name, scope in _keys(rules)]:
        db.execute(upsert(db, rule_starts), rows)


def _scopes(rule: Rule) -> Iterator[tuple[str, str]]:
    """Yields each of a rule's patterns of repositories, with the stored name of what it hears of there."""
    for pattern in rule.repos or ["*"]:
        yield pattern, " ".join([rule.event, pattern, (rule.label or "").lower(), rule.cron or ""])


def _keys(rules: Sequence[Rule]) -> set[tuple[str, str]]:
    return {(rule.name, scope) for rule in rules for _, scope in _scopes(rule)}


def latest_time(cron: str, at: datetime) -> datetime | None:
    from cronsim import CronSim  # Most settings have no schedule.

    return next(CronSim(cron, at.replace(microsecond=0) + timedelta(seconds=1), reverse=True), None)


def next_time(cron: str, at: datetime) -> datetime:
    from cronsim import CronSim

    return next(CronSim(cron, at))


async def follow_schedules(database: Database, access: Access) -> None:
    """Stores the latest time that has come for each schedule as an event, so that missed times count once.

    Any process may do so, since a time has one key. A time stays due until the rule's thread can be used.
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
    if start is None or latest is None:
        return None
    return latest if latest > (start.last_due or start.since) else None
