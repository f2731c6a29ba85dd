"""The state of the whole, for `status` and the metrics."""

from datetime import datetime

import msgspec
from sqlalchemy import Connection, func, select

from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.messages import State
from ghconv.domain.spend import Usage
from ghconv.domain.status import LastSweep, Status
from ghconv.reviews.findings import FindingState
from ghconv.store.database import Section, reads, writes
from ghconv.store.facts import PAUSED, get_fact, set_fact
from ghconv.store.queue import IS_FAILED
from ghconv.store.rows import find_effects, find_messages
from ghconv.store.spend import FIGURES
from ghconv.store.tables import deliveries, effects, findings, messages, spend, spool

_LAST_SWEEP = "last sweep"


class Overview(Section):
    @writes
    def record_sweep(self, db: Connection, sweep: LastSweep) -> None:
        set_fact(db, _LAST_SWEEP, msgspec.json.encode(sweep).decode())

    @reads
    def status(self, db: Connection) -> Status:
        unsettled, failed = (
            select(messages.c.id).where(c).correlate(None)
            for c in (messages.c.due_at.is_not(None), IS_FAILED)
        )
        open_ones = messages.c.id.in_(unsettled.union(failed))
        queue = dict(
            db.execute(
                select(messages.c.state, func.count()).where(open_ones).group_by(messages.c.state)
            ).all()
        )
        if spooled := db.scalar(select(func.count()).select_from(spool)):
            queue[State.STORED] = queue.get(State.STORED, 0) + spooled
        troubled = (
            select(messages.c.id)
            .where(open_ones, messages.c.error.is_not(None))
            .order_by(messages.c.id.desc())
        )
        paused, swept = get_fact(db, PAUSED), get_fact(db, _LAST_SWEEP)
        return Status(
            paused_since=datetime.fromisoformat(paused) if paused else None,
            queue=queue,
            oldest_due=db.scalar(select(func.min(messages.c.due_at)).where(open_ones)),
            troubled=find_messages(db, messages.c.id.in_(db.scalars(troubled.limit(10)).all())),
            last_sweep=msgspec.json.decode(swept, type=LastSweep) if swept else None,
            last_delivery=db.scalar(select(func.max(deliveries.c.received_at))),
            today=Usage(
                None, *db.execute(select(*FIGURES).where(spend.c.day == now().date().isoformat())).one()
            ),
            approvals=[
                e
                for e in find_effects(db, effects.c.state == EffectState.WAITING)
                if e.state is EffectState.WAITING
            ],
            held_findings=db.execute(
                select(func.count()).where(findings.c.state == FindingState.HELD)
            ).scalar_one(),
        )
