"""Reserves each model call at the most that it can cost, within the budget, and settles it afterwards."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from enum import Enum, auto
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, case, func, select, update

from ghconv.agent import budget
from ghconv.agent.budget import Account, CallEstimate, OutageStep, Reservation
from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import update_rows
from ghconv.db.tables import spend, tasks
from ghconv.domain.clock import now, today
from ghconv.domain.spend import Totals, Usage
from ghconv.domain.tasks import TaskState

_ABANDONED_AFTER = timedelta(minutes=15)  # What a call has reserved for this long counts as spent.

_UNDER_WAY = (~spend.c.settled & (spend.c.at > bindparam("since"))).label("under_way")
_TODAY = (
    select(
        _UNDER_WAY,
        func.sum(spend.c.tokens).label("tokens"),
        func.sum(spend.c.usd).label("usd"),
        func.sum(case((spend.c.person == bindparam("person"), spend.c.tokens))).label("own_tokens"),
        func.sum(case((spend.c.person == bindparam("person"), spend.c.usd))).label("own_usd"),
    )
    .where(spend.c.day == bindparam("day"))
    .group_by("under_way")
)
_BROKEN_OFF_TODAY = _TODAY.where(spend.c.broken_off)
_LATEST = (
    select(spend.c.broken_off, spend.c.settled, spend.c.at)
    .where(spend.c.day == bindparam("day"), spend.c.model == bindparam("model"))
    .order_by(spend.c.id.desc())
)
_LATEST_ENDED = _LATEST.where(spend.c.settled).limit(budget.CALLS_IN_A_ROW)
_IN_TURN = select(func.sum(spend.c.tokens), func.sum(spend.c.usd)).where(spend.c.turn == bindparam("name"))
_ABANDON = update(spend).where(spend.c.turn == bindparam("name"), ~spend.c.settled).values(settled=True)
_ADD = spend.insert().returning(spend.c.id)
_SETTLE = update(spend).where(spend.c.id == bindparam("call"))


class Delay(Enum):
    """Says why a call cannot be made yet."""

    FOR_OTHER_CALLS = auto()
    FOR_AN_OUTAGE = auto()


class Spend(Queries):
    @writes
    def reserve(
        self,
        db: Connection,
        account: Account,
        model: str,
        limits: Totals,
        need: CallEstimate,
        probe: CallEstimate,
    ) -> Reservation | Delay:
        """Checks and counts a call in one transaction, so that turns cannot overshoot together.

        During an outage it reserves the `probe` instead. Raises if the budget does not pay for it.
        """
        db.execute(_ABANDON, {"name": account.turn})  # A turn makes one call at a time, so any other died.
        of_today = _values_for_today(account)
        step = _next_step(db, {"day": of_today["day"], "model": model})
        if step is OutageStep.AWAIT_THE_PROBE:
            return Delay.FOR_OTHER_CALLS
        if step is OutageStep.COME_BACK_LATER:
            return Delay.FOR_AN_OUTAGE
        if step is OutageStep.PROBE:
            need = probe
        turn_tokens, turn_usd = db.execute(_IN_TURN, {"name": account.turn}).one()
        in_turn = {"turn_tokens": turn_tokens or 0, "turn_usd": turn_usd or 0}
        rows = db.execute(_TODAY, of_today).all()
        kept = budget.kept_for_others(limits)
        spent = replace(_totals([row for row in rows if not row.under_way], kept), **in_turn)
        with_reserved = replace(_totals(rows, kept), **in_turn)
        if (output := budget.output_allowed(limits, spent, with_reserved, need)) is None:
            return Delay.FOR_OTHER_CALLS
        tokens = need.input_tokens + output
        call = {
            "at": now(),
            "day": of_today["day"],
            "model": model,
            "tokens": tokens,
            "usd": need.usd(output),
        }
        call_id = db.execute(_ADD, vars(account) | call).scalar_one()
        return Reservation(call_id, output, spent, is_a_probe=step is OutageStep.PROBE)

    @writes
    def settle(self, db: Connection, reservation: Reservation, tokens: int, usd: float | None) -> None:
        db.execute(_SETTLE, {"call": reservation.id, "tokens": tokens, "usd": usd, "settled": True})

    @writes
    def write_off(
        self, db: Connection, reservation: Reservation, account: Account, limits: Totals, share: float
    ) -> None:
        """Settles a call that broke off. It counts against the day, but not against its turn.

        It counts only as far as all such calls stay within a `share` of the limits.
        """
        tokens, usd = db.execute(
            select(spend.c.tokens, spend.c.usd).where(spend.c.id == reservation.id)
        ).one()
        booked = _totals(
            db.execute(_BROKEN_OFF_TODAY, _values_for_today(account)).all(), budget.NOTHING_SPENT
        )
        part = budget.part_to_book(limits, share, booked, tokens, usd)
        tokens = int(tokens * part)
        if usd is not None:
            usd *= part
        ended = {"turn": before_retry(account.turn), "settled": True, "broken_off": True}
        db.execute(_SETTLE, {"call": reservation.id, "tokens": tokens, "usd": usd, **ended})

    @writes
    def follow_limits(self, db: Connection, limits: Totals) -> None:
        """Makes the tasks that wait for tomorrow due at once, if the limits have changed."""
        if get_fact(db, "budget") != (in_force := json.dumps(vars(limits))):
            set_fact(db, "budget", in_force)
            deferred = (tasks.c.due_at.is_not(None), tasks.c.state == TaskState.DEFERRED)
            update_rows(db, tasks, *deferred, due_at=now())

    @reads
    def usage(
        self, db: Connection, by: Literal["day", "repo", "person", "thread", "model"], days: int
    ) -> list[Usage]:
        """Returns the spend by group: days in order, and any other groups with the largest first."""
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


def _values_for_today(account: Account) -> dict[str, object]:
    return {"day": today(), "person": account.person, "since": now() - _ABANDONED_AFTER}


def _next_step(db: Connection, calls: dict[str, object]) -> OutageStep:
    if not budget.is_an_outage(db.scalars(_LATEST_ENDED, calls).all()):
        return OutageStep.CALL
    latest = db.execute(_LATEST.limit(1), calls).one()
    return budget.step_in_an_outage(now() - latest.at, has_ended=latest.settled)


def _totals(rows: Sequence[Row[*tuple[Any, ...]]], kept: Totals) -> Totals:
    """Adds up a day's calls. Other people count as having spent at least what is `kept` for them."""
    own_tokens, own_usd = sum(row.own_tokens or 0 for row in rows), sum(row.own_usd or 0 for row in rows)
    return Totals(
        turn_tokens=0,
        turn_usd=0,
        daily_tokens=max(sum(row.tokens for row in rows), own_tokens + kept.daily_tokens),
        daily_usd=max(sum(row.usd or 0 for row in rows), own_usd + kept.daily_usd),
        person_daily_usd=own_usd,
    )


def before_retry(turn: str) -> str:
    """Returns the name under which a failed turn's spend stays, so that a retry has its whole budget."""
    return f"{turn} before"
