"""Adds the task of a rule that is set off, within the rule's limits. Each such time is a firing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import Connection, Select, func, select

from ghconv.agent.spend import FIGURES
from ghconv.db.database import Queries, reads
from ghconv.db.rows import find_tasks, upsert
from ghconv.db.tables import firings, spend, tasks
from ghconv.domain.clock import today
from ghconv.domain.events import Event
from ghconv.domain.messages import HEARD_TWICE_WITHIN, Message, On
from ghconv.domain.people import Principal, PrincipalKind, Role
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.engine.tasks import add_task_for, task_with_key
from ghconv.engine.transitions import move_task
from ghconv.features.jobs.keys import job_key, start_of_round_keys
from ghconv.features.rules import KIND
from ghconv.features.rules.occasions import Occasion
from ghconv.features.rules.problems import note_dropped
from ghconv.settings.rules import Rule

DAILY_FOR_AN_OUTSIDER = 3
LONGEST_CHAIN = 3
MOST_ADDITIONS = 5

_ALREADY = "it has been set off for this already"


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Holds how often a rule has been set off."""

    today: int
    today_by_members: int
    today_by_actor: int
    chain: int
    """How often bots have set it off in this thread since a person last asked or acted."""


def limit_reached(rule: Rule, occasion: Occasion, counts: Counts) -> str | None:
    """Says which limit keeps a rule from being set off, if one does.

    What is over a limit is dropped and not put off, so that a flood or a loop comes to an end.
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
    if visits[-1] == earlier[-1]:  # The head has not moved since, so this is the same push again.
        return visits[-1]
    return f"{key}~{len(visits)}"


def keys_of_twins(rule: Rule, message: Message) -> list[str]:
    """Returns the keys that a task could have if the other transport had brought its event first."""
    if not message.what.HAS_NO_TIME_OF_ITS_OWN:
        return []
    most = int(HEARD_TWICE_WITHIN.total_seconds())
    times = (message.created_at + timedelta(seconds=seconds) for seconds in range(-most, most + 1) if seconds)
    return [task_key(rule, replace(message, created_at=at).key) for at in times]


def tasks_for_commit(db: Connection, key: str, thread_id: int) -> list[Task]:
    """Returns the task that answers for a commit's failed CI, and its additions. `key` is any of theirs.

    A workflow that fails later is added to the first answer. Each addition is a task of its own, whose key is
    that of the first with a number after it.
    """
    first = key.partition("+")[0]
    is_one = (tasks.c.key == first) | tasks.c.key.startswith(f"{first}+", autoescape=True)
    return find_tasks(db, tasks.c.thread_id == thread_id, is_one)


def next_key(first: str, earlier: Sequence[Task]) -> str:
    """Returns the key of the next task for a commit whose CI has failed."""
    for task in earlier:
        if task.state is TaskState.DONE and not task.attempts:
            return task.key  # It found nothing to explain and has posted nothing, so its key serves again.
    return f"{first}+{len(earlier)}" if earlier else first


def set_off(db: Connection, event: Event, rule: Rule, occasion: Occasion) -> Task | str:
    """Adds a rule's task, or returns why not. This is one write, so events cannot race past a limit."""
    key, principal = task_key(rule, occasion.key), Principal.of_rule(rule.name, by_member=occasion.by_member)
    here = (tasks.c.thread_id == event.thread_id, tasks.c.login == principal.account.login)
    if rule.event is On.PULL_REQUEST_PUSHED:
        key = key_of_a_push(key, db.scalars(select(tasks.c.key).where(*here).order_by(tasks.c.id)).all())
    if rule.event is On.CI_FAILED:
        for_commit = tasks_for_commit(db, key, event.thread_id)
        if covered := _leave_to_an_earlier_task(db, event, for_commit):
            return covered
        key = next_key(key, for_commit)
        answers = [task for task in for_commit if task.attempts]
        if answers:
            return _add_to_answer(db, event, rule, key, principal, len(answers))
    elif earlier := task_with_key(db, key):
        return earlier if _is_for(earlier, event) else _ALREADY
    if rule.event is On.SCHEDULE and db.scalar(select(tasks.c.id).where(*here, tasks.c.due_at.is_not(None))):
        return "it is still at work for an earlier time"
    if why := limit_reached(rule, occasion, _counts(db, event.thread_id, rule, occasion)):
        if rule.daily_limit:  # A limit of 0 switches the rule off, which is no problem to report.
            note_dropped(db, rule, event.message.thread, why)
        return why
    task = add_task_for(db, event, key, Work(kind=KIND), principal)
    firing = {"rule": rule.name, "day": today(), "actor_id": occasion.actor.id, "by_bot": occasion.by_bot}
    db.execute(upsert(db, firings), {"task_id": task.id, **firing})
    return task


def _is_for(task: Task, event: Event) -> bool:
    return task.event is not None and task.event.id == event.id


def _is_same_run(one: Message, other: Message) -> bool:
    """Says whether two failures are one run's. An earlier release has stored a failure under another key."""
    return (one.url, one.created_at) == (other.url, other.created_at)


def _leave_to_an_earlier_task(db: Connection, event: Event, for_commit: Sequence[Task]) -> Task | str | None:
    """Returns the failure's own task if it has one, or says that a waiting task will see it."""
    for task in for_commit:
        if _is_for(task, event):
            return task
    if any(task.event and _is_same_run(task.event.message, event.message) for task in for_commit):
        return _ALREADY
    for task in for_commit:
        if task.due_at and not task.attempts:
            # A worker may have just read the checks for it. The new version makes that one read them again.
            move_task(db, task, task.state, "more has failed", due_at=task.due_at)
            return "the answer for this commit is still to come, and will cover this"
    return None


def _add_to_answer(
    db: Connection, event: Event, rule: Rule, key: str, principal: Principal, answers: int
) -> Task | str:
    """Adds the task for an addition. It is part of the commit's firing, so it has a limit of its own."""
    if answers > MOST_ADDITIONS:
        why = f"its answer for this commit has been added to {MOST_ADDITIONS} times"
        note_dropped(db, rule, event.message.thread, why)
        return why
    return add_task_for(db, event, key, Work(kind=KIND), principal)


def _counts(db: Connection, thread_id: int, rule: Rule, occasion: Occasion) -> Counts:
    fired = _count_today(rule)
    by_members = fired.join_from(firings, tasks).where(tasks.c.role == Role.MEMBER)
    return Counts(
        today=db.execute(fired).scalar_one(),
        today_by_members=db.execute(by_members).scalar_one(),
        today_by_actor=db.execute(fired.where(firings.c.actor_id == occasion.actor.id)).scalar_one(),
        chain=_chain(db, thread_id, rule),
    )


def _chain(db: Connection, thread_id: int, rule: Rule) -> int:
    """Counts a rule's firings in a thread since a member last asked there, or a person set a rule off."""
    in_thread = select(tasks.c.id).outerjoin(firings).where(tasks.c.thread_id == thread_id)
    is_asked = (tasks.c.principal != PrincipalKind.RULE) & tasks.c.role.in_([Role.MEMBER, Role.ADMIN])
    by_people = in_thread.where(is_asked | ~firings.c.by_bot)
    latest = db.scalar(by_people.order_by(tasks.c.id.desc()).limit(1)) or 0
    return len(db.scalars(in_thread.where(tasks.c.id > latest, firings.c.rule == rule.name)).all())


def _count_today(rule: Rule) -> Select[int]:
    return select(func.count()).where(firings.c.day == today(), firings.c.rule == rule.name)


class Firings(Queries):
    @reads
    def today(self, db: Connection, rule: Rule) -> tuple[int, Usage]:
        """Returns how often a rule has been set off today, and what it and its jobs have spent."""
        account = Principal.of_rule(rule.name, by_member=True).account.login
        # A job's spend is booked to the member for whom it runs.
        of_its_jobs = spend.c.turn.startswith(
            start_of_round_keys(job_key(task_key(rule, ""))), autoescape=True
        )
        spent = select(*FIGURES).where(spend.c.day == today(), (spend.c.person == account) | of_its_jobs)
        return db.execute(_count_today(rule)).scalar_one(), Usage(rule.name, *db.execute(spent).one())
