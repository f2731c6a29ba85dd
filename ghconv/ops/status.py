"""The state of the whole, for `status` and the metrics, and pausing it."""

from collections import Counter
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, case, func, select

from ghconv.agent.spend import FIGURES
from ghconv.db.database import Queries, reads
from ghconv.db.facts import LAST_SWEEP, PAUSED, Facts, get_fact
from ghconv.db.opening import is_shared, open_store
from ghconv.db.rows import find_effects
from ghconv.db.tables import dropped_deliveries, events, findings, spend, tasks
from ghconv.domain.clock import now, stamp
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import TemporalError
from ghconv.domain.spend import Usage
from ghconv.domain.status import LastSweep, Status, Workers
from ghconv.engine.effects import IS_WAITING
from ghconv.engine.lock import is_held
from ghconv.ops.entries import IS_SENDING, SENDING, find_entries
from ghconv.ops.sessions import has_failed
from ghconv.reviews.findings import FindingState
from ghconv.settings import Settings

_MOST_TROUBLED = 10


class Overview(Queries):
    @reads
    def status(self, db: Connection) -> Status:
        queue = Counter[str]()
        for table, state in (
            (events, events.c.state),
            (tasks, case((IS_SENDING, SENDING.value), else_=tasks.c.state)),
        ):
            states = select(state.label("state")).where(_is_open_or_failed(table)).subquery()
            queue.update(
                dict(db.execute(select(states.c.state, func.count()).group_by(states.c.state)).all())
            )
        due = (
            db.scalar(select(func.min(t.c.due_at)).where(t.c.due_at.is_not(None))) for t in (events, tasks)
        )
        delivered = (
            db.scalar(select(func.max(events.c.stored_at)).where(events.c.delivery_id.is_not(None))),
            db.scalar(select(func.max(dropped_deliveries.c.received_at))),
        )
        paused, swept = get_fact(db, PAUSED), get_fact(db, LAST_SWEEP)
        return Status(
            paused_since=datetime.fromisoformat(paused) if paused else None,
            queue=dict(queue),
            oldest_due=min(filter(None, due), default=None),
            troubled=find_entries(db, _is_troubled(db, events), _is_troubled(db, tasks))[-_MOST_TROUBLED:],
            last_sweep=msgspec.json.decode(swept, type=LastSweep) if swept else None,
            last_delivery=max(filter(None, delivered), default=None),
            today=Usage(
                None, *db.execute(select(*FIGURES).where(spend.c.day == now().date().isoformat())).one()
            ),
            approvals=[
                effect for effect in find_effects(db, IS_WAITING) if effect.state is EffectState.WAITING
            ],
            held_findings=db.execute(
                select(func.count()).where(findings.c.state == FindingState.HELD)
            ).scalar_one(),
        )


def _is_open_or_failed(table: Table) -> ColumnElement[bool]:
    open_ones, failed = (
        select(table.c.id).where(c).correlate(None) for c in (table.c.due_at.is_not(None), has_failed(table))
    )
    return table.c.id.in_(open_ones.union(failed))


def _is_troubled(db: Connection, table: Table) -> ColumnElement[bool]:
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
