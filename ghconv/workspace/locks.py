"""Takes locks on files and folders. They hold among processes, and end when their holder is killed."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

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
