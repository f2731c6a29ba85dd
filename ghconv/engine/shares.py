"""Decides which turns may have the places in which turns run, and in which order."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    """Says whose turn it is. The lowest goes first."""

    MEMBER = 0
    MEMBERS_RULE = 1
    VISITOR = 2
    OUTSIDERS_RULE = 3


class DueTurn(NamedTuple):
    thread_id: int
    rank: int
    asker: str


def in_fair_order(turns: Iterable[DueTurn], for_others: int) -> list[int]:
    """Returns the threads that may run. `turns` begins with those under way, so that they keep their places.

    All that no member asked for shares `for_others` places, and the rules that outsiders set off get half of
    those. Within a rank, each asker's first turn goes before anyone's second.
    """
    for_outsiders = max(for_others // 2, 1)
    turns_of = Counter[str]()
    order: dict[int, tuple[int, int]] = {}
    for turn in turns:
        if turn.thread_id in order:
            continue
        if turn.rank != Rank.MEMBER:
            if not for_others or (turn.rank == Rank.OUTSIDERS_RULE and not for_outsiders):
                continue
            for_others -= 1
        if turn.rank == Rank.OUTSIDERS_RULE:
            for_outsiders -= 1
        turns_of[turn.asker] += 1
        order[turn.thread_id] = (turn.rank, turns_of[turn.asker])
    return sorted(order, key=lambda thread_id: order[thread_id])
