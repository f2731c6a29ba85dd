"""Reports the state of the whole for `status` and the metrics, and pauses it."""

from collections import Counter
from datetime import datetime

import msgspec
from sqlalchemy import Connection, Table, case, func, select

from ghconv.agent.spend import FIGURES
from ghconv.db.database import Queries, reads
from ghconv.db.facts import LAST_SWEEP, PAUSED, Facts, get_fact
from ghconv.db.opening import is_shared, open_store
from ghconv.db.problems import find_problems
from ghconv.db.rows import Condition, find_effects
from ghconv.db.tables import dropped_deliveries, events, findings, spend, tasks
from ghconv.domain.clock import now, stamp
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import TemporalError
from ghconv.domain.events import EventState
from ghconv.domain.spend import Usage
from ghconv.domain.status import LastSweep, Status, Workers
from ghconv.domain.tasks import TaskState
from ghconv.engine.effects import IS_WAITING
from ghconv.engine.lock import is_held
from ghconv.features.reviews.findings import FindingState
from ghconv.ops.sessions import IS_SENDING, SENDING, find_entries, has_failed
from ghconv.ops.troubled_writes import problem_with, troubled_writes
from ghconv.settings import Settings

_MOST_TROUBLED = 10
_WAITING = EventState.WAITING.value


class Overview(Queries):
    @reads
    def status(self, db: Connection) -> Status:
        queue = Counter[str]()
        backs_off = (tasks.c.state == TaskState.RUNNING) & tasks.c.error.is_not(None)
        task_state = case((IS_SENDING, SENDING.value), (backs_off, _WAITING), else_=tasks.c.state)
        for table, state in ((events, events.c.state), (tasks, task_state)):
            states = select(state.label("state")).where(_is_open_or_failed(table)).subquery()
            counts = select(states.c.state, func.count()).group_by(states.c.state)
            queue.update(dict(db.execute(counts).all()))
        earliest = (select(func.min(t.c.due_at)).where(t.c.due_at.is_not(None)) for t in (events, tasks))
        spent = select(*FIGURES).where(spend.c.day == now().date().isoformat())
        held = select(func.count()).where(findings.c.state == FindingState.HELD)
        delivered = (
            db.scalar(select(func.max(events.c.stored_at)).where(events.c.delivery_id.is_not(None))),
            db.scalar(select(func.max(dropped_deliveries.c.received_at))),
        )
        paused, swept = get_fact(db, PAUSED), get_fact(db, LAST_SWEEP)
        return Status(
            paused_since=datetime.fromisoformat(paused) if paused else None,
            queue=dict(queue),
            oldest_due=min(filter(None, map(db.scalar, earliest)), default=None),
            troubled=find_entries(db, _is_troubled(db, events), _is_troubled(db, tasks))[-_MOST_TROUBLED:],
            problems=[*find_problems(db).values(), *map(problem_with, troubled_writes(db))],
            last_sweep=msgspec.json.decode(swept, type=LastSweep) if swept else None,
            last_delivery=max(filter(None, delivered), default=None),
            today=Usage(None, *db.execute(spent).one()),
            approvals=[each for each in find_effects(db, IS_WAITING) if each.state is EffectState.WAITING],
            held_findings=db.execute(held).scalar_one(),
        )


def _is_open_or_failed(table: Table) -> Condition:
    ids = select(table.c.id).correlate(None)
    return table.c.id.in_(ids.where(table.c.due_at.is_not(None)).union(ids.where(has_failed(table))))


def _is_troubled(db: Connection, table: Table) -> Condition:
    with_errors = select(table.c.id).where(_is_open_or_failed(table), table.c.error.is_not(None))
    return table.c.id.in_(db.scalars(with_errors.order_by(table.c.id.desc()).limit(_MOST_TROUBLED)).all())


async def set_paused(settings: Settings, paused: bool) -> None:
    with open_store(settings) as database:
        await Facts(database).set(PAUSED, stamp(now()) if paused else None)


async def workers(settings: Settings) -> Workers:
    if not is_shared(settings):
        return Workers(int(is_held(settings.state_dir)))
    from ghconv.engine.temporal.service import Service

    with open_store(settings) as database:
        try:
            return Workers(await (await Service.connect(settings, Facts(database))).workers())
        except TemporalError as error:
            return Workers(0, str(error))
