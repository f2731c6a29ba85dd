"""Shares out the places in which a machine runs turns. The setting `concurrency` says how many there are.

A turn gives up its place while it waits for the sandbox, so that long commands hold up no plain question.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

_MOST_WITHOUT_A_PLACE = 200  # Each keeps its conversation in memory.


@dataclass
class _Place:
    among: "Places"
    is_held: bool = True


_own_place = ContextVar[_Place | None]("own_place", default=None)


class Places:
    def __init__(self, count: int, on_freed: Callable[[], None]) -> None:
        """Makes `count` places. `on_freed` is called when a work item gives up its place before its end."""
        self._count, self._on_freed = count, on_freed
        self._free = asyncio.Semaphore(count)
        self._given_up = 0

    def has_room_beside(self, running: int) -> bool:
        """Says whether one more work item may start. One that wants its place back counts, and goes first."""
        return running - self._given_up < self._count

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        """Holds a place for the work item that runs inside."""
        await self._free.acquire()
        token = _own_place.set(place := _Place(self))
        try:
            yield
        finally:
            _own_place.reset(token)
            if place.is_held:
                self._free.release()

    @asynccontextmanager
    async def give_up(self, place: _Place) -> AsyncIterator[None]:
        """Frees a work item's place for a while. One that is cancelled meanwhile ends without one."""
        if not place.is_held or self._given_up >= _MOST_WITHOUT_A_PLACE:
            yield
            return
        place.is_held = False
        self._given_up += 1
        self._free.release()
        self._on_freed()
        try:
            yield
        finally:
            self._given_up -= 1
            if not isinstance(sys.exception(), asyncio.CancelledError):
                await self._free.acquire()
                place.is_held = True


@asynccontextmanager
async def without_a_place() -> AsyncIterator[None]:
    """Lets other work run during a long wait, and then waits for a place again. A chat has none to give."""
    place = _own_place.get()
    async with place.among.give_up(place) if place else nullcontext():
        yield
