"""Each model call: reserved at the most that it can cost, and settled at what it did."""

import json
from datetime import timedelta
from typing import Literal

from sqlalchemy import Connection, bindparam, case, func, select, update

from ghconv.agent.budget import output_allowed
from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import update_rows
from ghconv.db.tables import spend, tasks
from ghconv.domain.clock import now
from ghconv.domain.spend import Account, CallEstimate, Reservation, Totals, Usage
from ghconv.domain.tasks import TaskState

_ABANDONED_AFTER = timedelta(minutes=15)  # No turn lasts longer. What it reserved then counts as spent.

_UNDER_WAY = (~spend.c.settled & (spend.c.at > bindparam("since"))).label("under_way")
_TODAY = (
    select(
        _UNDER_WAY,
        func.sum(spend.c.tokens).label("tokens"),
        func.sum(spend.c.usd).label("usd"),
        func.sum(case((spend.c.person == bindparam("person"), spend.c.usd))).label("own_usd"),
    )
    .where(spend.c.day == bindparam("day"))
    .group_by("under_way")
)
_IN_TURN = select(func.sum(spend.c.tokens)).where(spend.c.turn == bindparam("name"))
_ABANDON = update(spend).where(spend.c.turn == bindparam("name"), ~spend.c.settled).values(settled=True)
_ADD = spend.insert().returning(spend.c.id)
_SETTLE = update(spend).where(spend.c.id == bindparam("call"))


class Spend(Queries):
    @writes
    def reserve(
        self, db: Connection, account: Account, model: str, limits: Totals, need: CallEstimate
    ) -> Reservation | None:
        """Checked and counted in one transaction, so that turns at once cannot overshoot together."""
        db.execute(_ABANDON, {"name": account.turn})  # A turn makes one call at a time, so any other died.
        day, in_turn = now().date().isoformat(), db.scalar(_IN_TURN, {"name": account.turn}) or 0
        since = now() - _ABANDONED_AFTER
        rows = db.execute(_TODAY, {"day": day, "person": account.person, "since": since}).all()
        spent, with_reserved = (
            Totals(
                turn_tokens=in_turn,
                daily_tokens=sum(row.tokens for row in counted),
                daily_usd=sum(row.usd or 0 for row in counted),
                person_daily_usd=sum(row.own_usd or 0 for row in counted),
            )
            for counted in ([row for row in rows if not row.under_way], rows)
        )
        if (output := output_allowed(limits, spent, with_reserved, need)) is None:
            return None
        tokens = need.input_tokens + output
        call = {"at": now(), "day": day, "model": model, "tokens": tokens, "usd": need.usd(output)}
        return Reservation(db.execute(_ADD, vars(account) | call).scalar_one(), output, spent)

    @writes
    def settle(self, db: Connection, reservation: Reservation, tokens: int, usd: float | None) -> None:
        db.execute(_SETTLE, {"call": reservation.id, "tokens": tokens, "usd": usd, "settled": True})

    @writes
    def write_off(self, db: Connection, reservation: Reservation, account: Account) -> None:
        """Lets a failed call count against the day, but no longer against its turn."""
        db.execute(_SETTLE, {"call": reservation.id, "turn": before_retry(account.turn)})

    @writes
    def follow_limits(self, db: Connection, limits: Totals) -> None:
        """If they have changed, what waits for tomorrow is tried again now."""
        if get_fact(db, "budget") != (in_force := json.dumps(vars(limits))):
            set_fact(db, "budget", in_force)
            deferred = (tasks.c.due_at.is_not(None), tasks.c.state == TaskState.DEFERRED)
            update_rows(db, tasks, *deferred, due_at=now())

    @reads
    def usage(
        self, db: Connection, by: Literal["day", "repo", "person", "thread", "model"], days: int
    ) -> list[Usage]:
        """Days in order. Otherwise the largest first."""
        since = (now().date() - timedelta(days=days - 1)).isoformat()
        query = select(spend.c[by], *FIGURES).where(spend.c.day >= since).group_by(spend.c[by])
        order = spend.c.day if by == "day" else func.sum(spend.c.tokens).desc()
        return [Usage(*row) for row in db.execute(query.order_by(order))]


FIGURES = (
    func.count(),
    func.coalesce(func.sum(spend.c.tokens), 0),
    func.sum(spend.c.usd),
    func.coalesce(func.sum(case((spend.c.usd.is_(None), spend.c.tokens))), 0),
)


def before_retry(turn: str) -> str:
    """The name under which a failed turn's spend stays, so that a retry has the turn's whole budget."""
    return f"{turn} before"
