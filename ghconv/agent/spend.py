"""Reserves each model call at the most that it can cost, within the budget, and settles it afterwards."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, case, func, select, update

from ghconv.agent import failures, outages
from ghconv.agent.outages import Step
from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import update_rows
from ghconv.db.tables import spend, tasks
from ghconv.domain.clock import now
from ghconv.domain.errors import OverBudgetError
from ghconv.domain.spend import Account, CallEstimate, Reservation, Totals, Usage
from ghconv.domain.tasks import TaskState

_ABANDONED_AFTER = timedelta(minutes=15)  # What a call has reserved for this long counts as spent.
_KEPT_FOR_OTHERS = 0.1  # No one person can use this share of the day, whatever the model costs.
_NOTHING = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0)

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
_LATEST_ENDED = _LATEST.where(spend.c.settled).limit(outages.CALLS_IN_A_ROW)
_IN_TURN = select(func.sum(spend.c.tokens)).where(spend.c.turn == bindparam("name"))
_ABANDON = update(spend).where(spend.c.turn == bindparam("name"), ~spend.c.settled).values(settled=True)
_ADD = spend.insert().returning(spend.c.id)
_SETTLE = update(spend).where(spend.c.id == bindparam("call"))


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
    ) -> Reservation | None:
        """Checks and counts a call in one transaction, so that turns cannot overshoot together.

        During an outage it reserves the `probe` instead. Returns None if other calls have to end first.
        """
        db.execute(_ABANDON, {"name": account.turn})  # A turn makes one call at a time, so any other died.
        today = _today(account)
        step = _next_step(db, {"day": today["day"], "model": model})
        if step is Step.AWAIT_THE_PROBE:
            return None
        if step is Step.COME_BACK_LATER:
            pause = outages.PROBE_EVERY.total_seconds()
            raise failures.CallError(failures.DOWN, "Its latest calls all broke off", retry_after=pause)
        if step is Step.PROBE:
            need = probe
        in_turn, rows = db.scalar(_IN_TURN, {"name": account.turn}) or 0, db.execute(_TODAY, today).all()
        kept = kept_for_others(limits)
        spent = replace(_totals([row for row in rows if not row.under_way], kept), turn_tokens=in_turn)
        with_reserved = replace(_totals(rows, kept), turn_tokens=in_turn)
        if (output := output_allowed(limits, spent, with_reserved, need)) is None:
            return None
        tokens = need.input_tokens + output
        call = {"at": now(), "day": today["day"], "model": model, "tokens": tokens, "usd": need.usd(output)}
        call_id = db.execute(_ADD, vars(account) | call).scalar_one()
        return Reservation(call_id, output, spent, is_a_probe=step is Step.PROBE)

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
        booked = _totals(db.execute(_BROKEN_OFF_TODAY, _today(account)).all(), _NOTHING)
        part = outages.part_to_book(limits, share, booked, tokens, usd)
        tokens, usd = int(tokens * part), usd and usd * part
        ended = {"turn": before_retry(account.turn), "settled": True, "broken_off": True}
        db.execute(_SETTLE, {"call": reservation.id, "tokens": tokens, "usd": usd, **ended})

    @writes
    def follow_limits(self, db: Connection, limits: Totals) -> None:
        """If the limits have changed, what waits for tomorrow is tried again now."""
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


def _today(account: Account) -> dict[str, object]:
    return {"day": now().date().isoformat(), "person": account.person, "since": now() - _ABANDONED_AFTER}


def _next_step(db: Connection, calls: dict[str, object]) -> Step:
    if not outages.is_an_outage(db.scalars(_LATEST_ENDED, calls).all()):
        return Step.CALL
    latest = db.execute(_LATEST.limit(1), calls).one()
    return outages.step_in_an_outage(now() - latest.at, has_ended=latest.settled)


def _totals(rows: Sequence[Row[*tuple[Any, ...]]], kept: Totals) -> Totals:
    """Adds up a day's calls. Other people count as having spent at least what is `kept` for them."""
    own_tokens, own_usd = sum(row.own_tokens or 0 for row in rows), sum(row.own_usd or 0 for row in rows)
    return Totals(
        turn_tokens=0,
        daily_tokens=max(sum(row.tokens for row in rows), own_tokens + kept.daily_tokens),
        daily_usd=max(sum(row.usd or 0 for row in rows), own_usd + kept.daily_usd),
        person_daily_usd=own_usd,
    )


def kept_for_others(limits: Totals) -> Totals:
    tokens, usd = limits.daily_tokens * _KEPT_FOR_OTHERS, limits.daily_usd * _KEPT_FOR_OTHERS
    return replace(_NOTHING, daily_tokens=tokens, daily_usd=usd)


def before_retry(turn: str) -> str:
    """Returns the name under which a failed turn's spend stays, so that a retry has its whole budget."""
    return f"{turn} before"


def output_allowed(limits: Totals, spent: Totals, with_reserved: Totals, need: CallEstimate) -> int | None:
    """Returns the output cap, or None if running calls are in the way: most cost less than they reserve."""
    limit, room = _tightest(limits, spent, need)
    if room < need.least_room:
        fresh_day = kept_for_others(limits)
        raise OverBudgetError(limit, fits_a_day=_tightest(limits, fresh_day, need)[1] >= need.least_room)
    return room if _tightest(limits, with_reserved, need)[1] >= room else None


def less_reserve(limits: Totals, last_call: CallEstimate, *, daily: bool) -> Totals:
    """Returns the limits that leave room for a last call: `turn_tokens`, and with `daily` the others too."""
    tokens = last_call.input_tokens + last_call.output_tokens
    return limits.plus(-tokens, -(last_call.usd(last_call.output_tokens) or 0), daily=daily)


def input_allowed(limits: Totals, spent: Totals, like: CallEstimate, *, daily: bool) -> int:
    """Returns the longest prompt that a call can have, if its output and its prices are those of `like`."""
    rooms = [limits.turn_tokens - spent.turn_tokens - like.output_tokens]
    if daily:
        rooms.append(limits.daily_tokens - spent.daily_tokens - like.output_tokens)
    if daily and (price := like.price) and price.prompt:
        usd = min(limits.daily_usd - spent.daily_usd, limits.person_daily_usd - spent.person_daily_usd)
        rooms.append((usd - price.per_output_token * like.output_tokens) / price.prompt * like.input_tokens)
    return int(min(rooms))


def _tightest(limits: Totals, used: Totals, need: CallEstimate) -> tuple[str, int]:
    left = {name: limit - getattr(used, name) for name, limit in vars(limits).items()}
    rooms = {name: left[name] - need.input_tokens for name in ("daily_tokens", "turn_tokens")}
    if price := need.price:
        for name in ("daily_usd", "person_daily_usd"):
            spare, each = left[name] - price.prompt, price.per_output_token
            rooms[name] = spare / each if each else math.copysign(math.inf, spare)
    # A turn that is too large stays so tomorrow.
    name = "turn_tokens" if rooms["turn_tokens"] < need.least_room else min(rooms, key=rooms.__getitem__)
    return name, int(max(min(rooms[name], need.output_tokens), 0))
