"""Stores since when each rule has been in the settings, and each time that one was set off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, func, select

from ghconv.agent.spend import FIGURES
from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import update_rows
from ghconv.db.tables import firings, rule_starts, spend, tasks
from ghconv.db.upsert import upsert
from ghconv.domain.clock import now
from ghconv.domain.events import Event
from ghconv.domain.people import Principal, PrincipalKind, Role
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.domain.threads import matches
from ghconv.engine.tasks import add_task_for, task_with_key
from ghconv.settings import LiveSettings
from ghconv.settings.rules import On, Rule
from ghconv.triggers import KIND
from ghconv.triggers.deciding import Counts, Occasion, key_of_a_push, limit_reached, task_key

_LAST_LOOK = "rules last seen"


@dataclass(frozen=True)
class Start:
    since: datetime
    last_due: datetime | None


@dataclass(frozen=True)
class Starts:
    """Holds the start of each rule. A rule starts anew wherever a change makes it hear of more."""

    by_scope: dict[tuple[str, str], Start]

    def of(self, rule: Rule, repo: str) -> Start | None:
        covering = (scope for pattern, scope in _scopes(rule) if pattern == "*" or matches(pattern, repo))
        found = (self.by_scope[rule.name, scope] for scope in covering if (rule.name, scope) in self.by_scope)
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
        """Also forgets the rules that are gone, so that one which comes back ignores the time between."""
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
    """A rule came when its file was written, though not before the settings were last seen without it."""
    last_look = get_fact(db, _LAST_LOOK)
    since = min(max(written_at, datetime.fromisoformat(last_look)), now()) if last_look else written_at
    if rows := [{"rule": name, "scope": scope, "since": since} for name, scope in _keys(rules)]:
        db.execute(upsert(db, rule_starts), rows)


def _scopes(rule: Rule) -> Iterator[tuple[str, str]]:
    for pattern in rule.repos or ["*"]:
        yield pattern, " ".join([rule.event, pattern, (rule.label or "").lower(), rule.cron or ""])


def _keys(rules: Sequence[Rule]) -> set[tuple[str, str]]:
    return {(rule.name, scope) for rule in rules for _, scope in _scopes(rule)}


def set_off(db: Connection, event: Event, rule: Rule, occasion: Occasion) -> Task | str:
    """Adds a rule's task, or returns why not. A crowd cannot pass the limits, since this is one write."""
    key, principal = task_key(rule, occasion.key), Principal.of_rule(rule.name, by_member=occasion.by_member)
    here = (tasks.c.thread_id == event.thread_id, tasks.c.login == principal.account.login)
    if rule.event is On.PULL_REQUEST_PUSHED:
        key = key_of_a_push(key, db.scalars(select(tasks.c.key).where(*here).order_by(tasks.c.id)).all())
    if earlier := task_with_key(db, key):
        if earlier.event is not None and earlier.event.id == event.id:
            return earlier
        # A failure that had passed before its task began does not use up that commit's one answer.
        if not (rule.event is On.CI_FAILED and earlier.state is TaskState.DONE and not earlier.attempts):
            return "it has been set off for this already"
    if rule.event is On.SCHEDULE and db.scalar(select(tasks.c.id).where(*here, tasks.c.due_at.is_not(None))):
        return "it is still at work for an earlier time"
    if why := limit_reached(rule, occasion, _counts(db, event.thread_id, rule, occasion)):
        return why
    task = add_task_for(db, event, key, Work(kind=KIND), principal)
    firing = {"rule": rule.name, "day": _today(), "actor_id": occasion.actor.id, "by_bot": occasion.by_bot}
    db.execute(upsert(db, firings), {"task_id": task.id, **firing})
    return task


def _counts(db: Connection, thread_id: int, rule: Rule, occasion: Occasion) -> Counts:
    today = select(func.count()).where(firings.c.day == _today(), firings.c.rule == rule.name)
    asked = (tasks.c.principal != PrincipalKind.RULE) & tasks.c.role.in_([Role.MEMBER, Role.ADMIN])
    in_thread = tasks.outerjoin(firings), tasks.c.thread_id == thread_id
    latest = (
        select(func.max(tasks.c.id)).select_from(in_thread[0]).where(in_thread[1], asked | ~firings.c.by_bot)
    )
    since = (tasks.c.id > (db.scalar(latest) or 0), firings.c.rule == rule.name)
    return Counts(
        today=db.scalar(today) or 0,
        today_by_actor=db.scalar(today.where(firings.c.actor_id == occasion.actor.id)) or 0,
        chain=db.scalar(select(func.count()).select_from(in_thread[0]).where(in_thread[1], *since)) or 0,
    )


def _today() -> str:
    return now().date().isoformat()


class Firings(Queries):
    @reads
    def today(self, db: Connection, rule: Rule) -> tuple[int, Usage]:
        """Returns how often a rule has been set off today, and what it has spent."""
        count = select(func.count()).where(firings.c.day == _today(), firings.c.rule == rule.name)
        account = Principal.of_rule(rule.name, by_member=True).account.login
        spent = select(*FIGURES).where(spend.c.day == _today(), spend.c.person == account)
        return db.scalar(count) or 0, Usage(rule.name, *db.execute(spent).one())
