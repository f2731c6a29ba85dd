"""Reserves each model call at the most that it can cost, within the budget, and settles it afterwards."""

import json
import math
from datetime import timedelta
from typing import Literal

from sqlalchemy import Connection, bindparam, case, func, select, update

from ghconv.db.database import Queries, reads, writes
from ghconv.db.facts import get_fact, set_fact
from ghconv.db.rows import update_rows
from ghconv.db.tables import spend, tasks
from ghconv.domain.clock import now
from ghconv.domain.errors import OverBudgetError
from ghconv.domain.spend import Account, CallEstimate, Reservation, Totals, Usage
from ghconv.domain.tasks import TaskState

_ABANDONED_AFTER = timedelta(minutes=15)  # What a call has reserved for this long counts as spent.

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
        """Checks and counts a call in one transaction, so that turns cannot overshoot together."""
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


def before_retry(turn: str) -> str:
    """Returns the name under which a failed turn's spend stays, so that a retry has its whole budget."""
    return f"{turn} before"


def output_allowed(limits: Totals, spent: Totals, with_reserved: Totals, need: CallEstimate) -> int | None:
    """Returns the output cap, or None if running calls are in the way: most cost less than they reserve."""
    limit, room = _tightest(limits, spent, need)
    if room < need.least_room:
        fresh_day = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0)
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
