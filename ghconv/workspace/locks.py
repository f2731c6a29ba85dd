"""Takes locks on files and folders. They hold among processes, and end when their holder is killed."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ghconv.workspace.waits import watched

WAIT_SECONDS = 0.05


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
        await asyncio.sleep(WAIT_SECONDS)


def is_held(lock: Path) -> bool:
    with suppress(BlockingIOError), exclusive(lock, os.O_CREAT):
        return False
    return True


@contextmanager
def exclusive(path: Path, flags: int = 0) -> Iterator[int]:
    """Raises `BlockingIOError` at once if anyone else holds the lock."""
    with _opened(path, flags) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor


@contextmanager
def shared(path: Path, flags: int = 0) -> Iterator[int]:
    """It blocks, so it is only for a lock that nobody holds exclusively for more than a moment."""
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
