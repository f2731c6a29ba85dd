"""Takes locks on files and folders, and shares out the slots for commands, which are lock files too.

A lock holds among processes, and ends when its holder is killed.
"""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ghconv.waits import watched

T = TypeVar("T")

_WAIT_SECONDS = 0.05


@asynccontextmanager
async def alone(*locks: Path) -> AsyncIterator[int]:
    """Waits for any one of these lock files. A child process that is given the descriptor holds it too."""
    while True:
        for lock in locks:
            with ExitStack() as holding:
                try:
                    descriptor = holding.enter_context(exclusive(lock, os.O_CREAT))
                except BlockingIOError:
                    continue
                yield descriptor
                return
        await asyncio.sleep(_WAIT_SECONDS)


def _is_held(lock: Path) -> bool:
    with suppress(BlockingIOError), exclusive(lock, os.O_CREAT):
        return False
    return True


@contextmanager
def exclusive(path: Path, flags: int = 0) -> Iterator[int]:
    """Takes a lock for oneself. Raises `BlockingIOError` at once if anyone else holds it."""
    with _opened(path, flags) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor


@contextmanager
def shared(path: Path, flags: int = 0) -> Iterator[int]:
    """Takes a lock along with others. That blocks, so nobody may hold it exclusively for long."""
    with _opened(path, flags) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield descriptor


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class _PersonWaitsError(Exception):
    """A rule must give back the slot that it has borrowed."""


@dataclass(frozen=True)
class Slots:
    """Shares out the slots in which this machine runs commands. The setting `sandbox.at_once` says how many.

    Each slot is a lock file, so that all of ghconv's processes count together. Anyone may be able to set a
    rule off, so people go first: a rule only borrows a slot, and begins again later if a person has to wait.
    So that this is rare, rules leave the first slot to people, unless it is the only one.
    """

    folder: Path
    count: int

    async def for_a_person(self, work: Callable[[], Awaitable[T]]) -> T:
        async with AsyncExitStack() as holding:
            with shared(self._queue, os.O_CREAT):
                await holding.enter_async_context(alone(*self._locks))
            return await work()

    async def for_a_rule(self, work: Callable[[], Awaitable[T]]) -> T:
        """Does work in a borrowed slot. The work may be cancelled and called again."""
        while True:
            async with alone(*self._locks[1:] or self._locks):
                if not _is_held(self._queue):
                    with suppress(_PersonWaitsError):
                        return await watched(work, self._until_a_person_waits)
            await asyncio.sleep(_WAIT_SECONDS)

    @property
    def _locks(self) -> list[Path]:
        return [self.folder / f"slot-{number}.lock" for number in range(self.count)]

    @property
    def _queue(self) -> Path:
        """Returns the lock file that each person holds while they wait for a slot."""
        return self.folder / "slot-queue.lock"

    async def _until_a_person_waits(self) -> _PersonWaitsError:
        while not _is_held(self._queue):
            await asyncio.sleep(_WAIT_SECONDS)
        return _PersonWaitsError()
