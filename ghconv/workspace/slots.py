"""Shares out the slots in which this machine runs commands. The setting `sandbox.at_once` says how many.

Each slot is a lock file, so that all of ghconv's processes count together. Anyone may be able to set a rule
off, so people go first: a rule only borrows a slot, and begins again later if a person has to wait. So that
this is rare, rules leave the first slot to people, unless it is the only one.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ghconv.workspace.locks import WAIT_SECONDS, alone, is_held, shared
from ghconv.workspace.watching import watched

T = TypeVar("T")


class _PersonWaitsError(Exception):
    """A rule must give back the slot that it has borrowed."""


@dataclass(frozen=True)
class Slots:
    folder: Path
    count: int

    async def for_a_person(self, work: Callable[[], Awaitable[T]]) -> T:
        async with AsyncExitStack() as holding:
            with shared(self._queue, os.O_CREAT):
                await holding.enter_async_context(alone(*self._locks))
            return await work()

    async def for_a_rule(self, work: Callable[[], Awaitable[T]]) -> T:
        """The work may be cancelled and called again."""
        while True:
            async with alone(*self._locks[1:] or self._locks):
                if not is_held(self._queue):
                    with suppress(_PersonWaitsError):
                        return await watched(work, self._until_a_person_waits)
            await asyncio.sleep(WAIT_SECONDS)

    @property
    def _locks(self) -> list[Path]:
        return [self.folder / f"slot-{number}.lock" for number in range(self.count)]

    @property
    def _queue(self) -> Path:
        """Each person holds this lock file while they wait for a slot."""
        return self.folder / "slot-queue.lock"

    async def _until_a_person_waits(self) -> _PersonWaitsError:
        while not is_held(self._queue):
            await asyncio.sleep(WAIT_SECONDS)
        return _PersonWaitsError()
