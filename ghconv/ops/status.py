"""Reports the state of the whole bot for `status` and the metrics, and pauses it."""

from collections import Counter
from datetime import datetime, timedelta

import msgspec
from sqlalchemy import Connection, Table, case, func, select

from ghconv.agent.spend import FIGURES
from ghconv.db.database import Queries, reads
from ghconv.db.facts import LAST_SWEEP, PAUSED, Facts, get_fact
from ghconv.db.problems import Problem, find_problems
from ghconv.db.rows import IS_REPLY, Condition, effects_where, find_effects, is_pending, to_effect
from ghconv.db.stores import is_shared
from ghconv.db.tables import dropped_deliveries, effects, events, findings, spend, tasks
from ghconv.domain.clock import now, stamp, today
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import TemporalError
from ghconv.domain.events import EventState
from ghconv.domain.feeds import LastSweep
from ghconv.domain.people import PrincipalKind
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import TaskState
from ghconv.engine.effects import IS_WAITING, UNDER_WAY
from ghconv.engine.scheduler import is_held
from ghconv.engine.upkeep import Progress
from ghconv.features.jobs.tally import count_by_state, latest_faults
from ghconv.features.reviews.findings import FindingState
from ghconv.ops.reports import Status, Workers
from ghconv.ops.sessions import IS_SENDING, SENDING, find_entries, has_failed
from ghconv.settings import Settings
from ghconv.store import open_store

_MOST_TROUBLED = 10
_WAITING = EventState.WAITING.value
_SHOWN_FOR = timedelta(days=7)
# A reply's task tells of it, and a progress comment is only a courtesy.
_IS_WORTH_TELLING = ~IS_REPLY & (effects.c.kind != Progress.KIND)
_IS_HELD_UP = UNDER_WAY & effects.c.queued & (effects.c.outage_since.is_not(None) | (effects.c.failures > 0))


class Overview(Queries):
    @reads
    def status(self, db: Connection) -> Status:
        earliest = (select(func.min(t.c.due_at)).where(is_pending(t)) for t in (events, tasks))
        spent = select(*FIGURES).where(spend.c.day == today())
        held = select(func.count()).where(findings.c.state == FindingState.HELD)
        delivered = (
            db.scalar(select(func.max(events.c.stored_at)).where(events.c.delivery_id.is_not(None))),
            db.scalar(select(func.max(dropped_deliveries.c.received_at))),
        )
        failed_tasks = select(tasks.c.id).where(has_failed(tasks)).correlate(None).scalar_subquery()
        paused, swept = get_fact(db, PAUSED), get_fact(db, LAST_SWEEP)
        return Status(
            paused_since=datetime.fromisoformat(paused) if paused else None,
            queue=_queue(db),
            oldest_due=min(filter(None, map(db.scalar, earliest)), default=None),
            troubled=find_entries(db, _is_troubled(db, events), _is_troubled(db, tasks))[-_MOST_TROUBLED:],
            problems=[*find_problems(db).values(), *map(_problem_with, _troubled_writes(db))],
            last_sweep=msgspec.json.decode(swept, type=LastSweep) if swept else None,
            last_delivery=max(filter(None, delivered), default=None),
            today=Usage(None, *db.execute(spent).one()),
            approvals=[each for each in find_effects(db, IS_WAITING) if each.state is EffectState.WAITING],
            held_findings=db.execute(held).scalar_one(),
            jobs=count_by_state(db),
            faulty_jobs=latest_faults(db, failed_tasks),
        )


def _queue(db: Connection) -> dict[str, int]:
    """Counts the events and tasks that need work or have failed, by the state that the terminal shows."""
    queue = Counter[str]()
    backs_off = (tasks.c.state == TaskState.RUNNING) & tasks.c.error.is_not(None)
    task_state = case((IS_SENDING, SENDING.value), (backs_off, _WAITING), else_=tasks.c.state)
    for table, state in ((events, events.c.state), (tasks, task_state)):
        states = select(state.label("state")).where(_is_open_or_failed(table)).subquery()
        counts = select(states.c.state, func.count()).group_by(states.c.state)
        queue.update(dict(db.execute(counts).all()))
    return dict(queue)


def _is_open_or_failed(table: Table) -> Condition:
    ids = select(table.c.id).correlate(None)
    return table.c.id.in_(ids.where(is_pending(table)).union(ids.where(has_failed(table))))


def _is_troubled(db: Connection, table: Table) -> Condition:
    with_errors = select(table.c.id).where(_is_open_or_failed(table), table.c.error.is_not(None))
    return table.c.id.in_(db.scalars(with_errors.order_by(table.c.id.desc()).limit(_MOST_TROUBLED)).all())


async def set_paused(settings: Settings, paused: bool) -> None:
    with open_store(settings) as database:
        await Facts(database).set(PAUSED, stamp(now()) if paused else None)


async def workers(settings: Settings) -> Workers:
    """Counts the workers: the holder of the lock, or those that poll Temporal."""
    if not is_shared(settings):
        return Workers(1 if is_held(settings.state_dir) else 0)
    from ghconv.engine.temporal.service import Service

    with open_store(settings) as database:
        try:
            return Workers(await (await Service.connect(settings, Facts(database))).workers())
        except TemporalError as error:
            return Workers(0, str(error))


def _troubled_writes(db: Connection) -> list[Effect]:
    """Returns the writes that have failed or are held up and that no failed request tells of, latest first.

    Those are the writes that a person approved or ordered, a rule's own, and the upkeep of a review's posts.
    """
    return _unmended(db, (_IS_HELD_UP | _has_failed_lately()) & _IS_WORTH_TELLING)[::-1]


def writes_to_retry(db: Connection, thread_id: int | None) -> list[Effect]:
    """Returns what may simply be tried again. A person's write that has failed needs a new decision."""
    here = [] if thread_id is None else [effects.c.thread_id == thread_id]
    pauses = _IS_HELD_UP & (effects.c.state == EffectState.READY)
    found = _unmended(db, pauses | (_has_failed_lately() & _IS_WORTH_TELLING), *here)
    return [write for write in found if write.state is EffectState.READY or write.operation.IS_UPKEEP]


def _problem_with(write: Effect) -> Problem:
    is_upkeep = write.operation.IS_UPKEEP
    if write.state is not EffectState.FAILED:
        remedy = "It will be tried again."
    elif is_upkeep:
        remedy = "Once that is mended: `ghconv sessions retry`."
    else:
        remedy = "Once that is mended, ask for it again."
    what = f"the {write.operation.NOUN}" if is_upkeep else f"{write.tool}, which {write.asker} asked for"
    detail = f"{str(write.outcome).rstrip('.')}. {remedy}"
    return Problem(f"{write.thread or 'a chat'}, {what}", detail, write.sent_at or write.created_at)


def _has_failed_lately() -> Condition:
    of_a_rule = select(tasks.c.id).where(
        tasks.c.id == effects.c.task_id, tasks.c.principal == PrincipalKind.RULE
    )
    is_a_rules = effects.c.waits_because.is_(None) & of_a_rule.exists()
    is_recent = effects.c.moved_at > now() - _SHOWN_FOR
    return (effects.c.state == EffectState.FAILED) & is_recent & (effects.c.queued | is_a_rules)


def _unmended(db: Connection, *conditions: Condition) -> list[Effect]:
    """Leaves out a failure once a later write of its kind is made there, or has taken over its post."""
    later = effects.alias()
    successor = select(later.c.id).where(
        later.c.thread_id.is_not_distinct_from(effects.c.thread_id),
        later.c.kind == effects.c.kind,
        later.c.position > effects.c.position,
    )
    made_since = successor.where(later.c.state == EffectState.DONE, later.c.created_at >= effects.c.moved_at)
    facts = (successor.exists().label("has_successor"), made_since.exists().label("was_made_since"))
    unmended = []
    for row in db.execute(effects_where(*conditions).add_columns(*facts)):
        write = to_effect(db, row)
        is_mended = row.has_successor if write.operation.IS_UPKEEP else row.was_made_since
        if write.state is not EffectState.FAILED or not is_mended:
            unmended.append(write)
    return unmended
