"""Stores since when each rule has been in the settings, and each time that one was set off."""

from collections.abc import Collection, Iterator, Sequence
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
from ghconv.domain.messages import Message, On
from ghconv.domain.people import Principal, PrincipalKind, Role
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, Work
from ghconv.domain.threads import matches
from ghconv.engine.tasks import add_task_for, task_with_key
from ghconv.engine.transitions import move_task
from ghconv.features.rules import KIND
from ghconv.features.rules.additions import MOST_ADDITIONS, next_key, tasks_for_commit
from ghconv.features.rules.deciding import Counts, Occasion, key_of_a_push, limit_reached, task_key
from ghconv.features.rules.problems import note_dropped
from ghconv.settings import LiveSettings
from ghconv.settings.rules import Rule

_LAST_LOOK = "rules last seen"


@dataclass(frozen=True)
class Start:
    since: datetime
    last_due: datetime | None


@dataclass(frozen=True)
class Starts:
    """Holds the start of each rule. A rule starts anew wherever a change makes it hear of more."""

    by_scope: dict[tuple[str, str], Start]

    def of(self, rule: Rule, names: Collection[str]) -> Start | None:
        """`names` are all that one repository has had, since a renaming does not make a rule new there."""
        covering = (
            scope
            for pattern, scope in _scopes(rule)
            if pattern == "*" or any(matches(pattern, name) for name in names)
        )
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
    if rule.event is On.CI_FAILED:
        for_commit = tasks_for_commit(db, key, event.thread_id)
        if covered := _leave_to_an_earlier_task(db, event, for_commit):
            return covered
        key = next_key(key, for_commit)
        if answers := sum(bool(task.attempts) for task in for_commit):
            return _add_to_answer(db, event, rule, key, principal, answers)
    elif earlier := task_with_key(db, key):
        return earlier if _is_for(earlier, event) else "it has been set off for this already"
    if rule.event is On.SCHEDULE and db.scalar(select(tasks.c.id).where(*here, tasks.c.due_at.is_not(None))):
        return "it is still at work for an earlier time"
    if why := limit_reached(rule, occasion, _counts(db, event.thread_id, rule, occasion)):
        if rule.daily_limit:  # With none, the operator has switched it off.
            note_dropped(db, rule, event.message.thread, why)
        return why
    task = add_task_for(db, event, key, Work(kind=KIND), principal)
    firing = {"rule": rule.name, "day": _today(), "actor_id": occasion.actor.id, "by_bot": occasion.by_bot}
    db.execute(upsert(db, firings), {"task_id": task.id, **firing})
    return task


def _is_for(task: Task, event: Event) -> bool:
    return task.event is not None and task.event.id == event.id


def _is_same_run(one: Message, other: Message) -> bool:
    """An earlier release has stored a failure under another key."""
    return (one.url, one.created_at) == (other.url, other.created_at)


def _leave_to_an_earlier_task(db: Connection, event: Event, for_commit: Sequence[Task]) -> Task | str | None:
    """Returns the failure's own task if it has one, or says that a waiting task will see it."""
    if own := next((task for task in for_commit if _is_for(task, event)), None):
        return own
    if any(task.event and _is_same_run(task.event.message, event.message) for task in for_commit):
        return "it has been set off for this already"
    if waiting := next((task for task in for_commit if task.due_at and not task.attempts), None):
        # A worker may have just read the checks for it. The new version makes that one read them again.
        move_task(db, waiting, waiting.state, "more has failed", due_at=waiting.due_at)
        return "the answer for this commit is still to come, and will cover this"
    return None


def _add_to_answer(
    db: Connection, event: Event, rule: Rule, key: str, principal: Principal, answers: int
) -> Task | str:
    """An addition is part of the run that the commit has had, so it has a limit of its own."""
    if answers > MOST_ADDITIONS:
        why = f"its answer for this commit has been added to {MOST_ADDITIONS} times"
        note_dropped(db, rule, event.message.thread, why)
        return why
    return add_task_for(db, event, key, Work(kind=KIND), principal)


def _counts(db: Connection, thread_id: int, rule: Rule, occasion: Occasion) -> Counts:
    today = select(func.count()).where(firings.c.day == _today(), firings.c.rule == rule.name)
    asked = (tasks.c.principal != PrincipalKind.RULE) & tasks.c.role.in_([Role.MEMBER, Role.ADMIN])
    in_thread = tasks.outerjoin(firings), tasks.c.thread_id == thread_id
    latest = (
        select(func.max(tasks.c.id)).select_from(in_thread[0]).where(in_thread[1], asked | ~firings.c.by_bot)
    )
    since = (tasks.c.id > (db.scalar(latest) or 0), firings.c.rule == rule.name)
    by_members = today.join_from(firings, tasks).where(tasks.c.role == Role.MEMBER)
    return Counts(
        today=db.scalar(today) or 0,
        today_by_members=db.scalar(by_members) or 0,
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
