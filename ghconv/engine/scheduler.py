"""Schedules work on one machine: the process that holds the state folder's lock does all of it."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import structlog
from filelock import FileLock, Timeout

from ghconv.domain.errors import StoreError, SupersededError
from ghconv.domain.tasks import Scope, Stage, WorkItem
from ghconv.engine.queue import Queue
from ghconv.places import Places


def worker_lock(state_dir: Path, name: str = "scheduler") -> FileLock:
    """Returns the lock of the process that does the work. Taking it raises `Timeout` if another has it."""
    path = state_dir / f"{name}.lock"
    try:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    except OSError as error:
        remedy = "Let this user write in the state folder, or set another state_dir."
        raise StoreError(f"Cannot write {path}: {error.strerror}. {remedy}") from None
    return FileLock(path, thread_local=False, blocking=False, mode=0o600)


def is_held(state_dir: Path) -> bool:
    if not state_dir.is_dir():
        return False
    with suppress(Timeout), worker_lock(state_dir):
        return False
    return True


log = structlog.get_logger()

_POLL_SECONDS = 0.5  # How soon we notice what another process stored, or a due time.
_CROWD = 8
_CROWD_LASTS_SECONDS = 0.1  # It must outlast a slow commit, during which nothing is stored.
_GIVE_WAY_SECONDS = 5
_LEAST_DECIDING = 16
_LOOKING = 4  # The tasks that wait share the processor and GitHub's limits with the requests of people.


class Scheduler(Protocol):
    """The seam between the runner and whatever decides when, and where, a work item runs."""

    def wake(self, arriving: int = 0) -> None: ...
    async def run(self) -> None: ...
    async def drain(self, scope: Scope) -> None: ...
    async def stop(self, grace: float = ...) -> None: ...


class Alarm:
    """Lets a loop rest until it is rung, or until it is time to look at the store again."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def rest(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self._rung.wait()
        self._rung.clear()


def limits(concurrency: int) -> dict[Stage, int]:
    """Returns how many work items of each stage may run at once. Verdicts and 👀 must keep ahead of turns."""
    deciding = max(concurrency, _LEAST_DECIDING)
    return dict.fromkeys(Stage, concurrency) | {Stage.DECIDE: deciding, Stage.WAKE: _LOOKING}


class LocalScheduler:
    def __init__(
        self, queue: Queue, advance: Callable[[WorkItem], Awaitable[None]], state_dir: Path, concurrency: int
    ) -> None:
        self._queue = queue
        self._advance = advance
        self._lock = worker_lock(state_dir)
        self._running: dict[WorkItem, asyncio.Task[None]] = {}
        self._alarm = Alarm()
        self._places = {stage: Places(most, self.wake) for stage, most in limits(concurrency).items()}
        self._crowded_until = 0.0

    def wake(self, arriving: int = 0) -> None:
        """Has the queue looked at soon. `arriving` is how many deliveries are waiting for the store."""
        if arriving >= _CROWD:
            self._crowded_until = time.monotonic() + _CROWD_LASTS_SECONDS
        self._alarm.ring()

    async def run(self) -> None:
        """Works until it is cancelled. While another process has the lock, it keeps trying for it."""
        if not self._holds_lock():
            log.info(
                "another process answers for this state folder; this one stores, and takes over if it ends"
            )
        while True:
            try:
                self._reap()
                if self._holds_lock():
                    self._start(await self._queue.due(Scope()))
            except StoreError as error:
                log.error("work is held up", error=str(error))
                await asyncio.sleep(2)
            except Exception:  # A bug that the runner could not record must not end all other work.
                log.exception("unexpected error")
                await asyncio.sleep(2)
            await self._alarm.rest()
            await self._give_way()
            # With many running, one look serves several that end.
            await asyncio.sleep(len(self._running) / 2000)

    async def drain(self, scope: Scope) -> None:
        """Returns once nothing in the scope is due. It does the work, or waits for the process that does."""
        while True:
            self._reap()
            idle = not self._running
            # A turn can lead to more tasks. Nobody else is there to see to them if we hold the lock.
            holding = self._holds_lock()
            due = await self._queue.due(replace(scope, up_to=None) if holding else scope)
            if holding:
                if idle and not due:
                    return
                self._start(due)
            elif not due and not await self._queue.is_busy(scope):
                return
            await self._alarm.rest()

    async def stop(self, grace: float = 0) -> None:
        """Gives running work some seconds to finish. What is cut short resumes at the next start."""
        tasks = list(self._running.values())
        try:
            if tasks and grace:
                await asyncio.wait(tasks, timeout=grace)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._running.clear()
            self._lock.release()

    def _holds_lock(self) -> bool:
        if not self._lock.is_locked:
            with suppress(Timeout):
                self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def _start(self, due: list[WorkItem]) -> None:
        busy = Counter(item.stage for item in self._running)
        is_crowded = time.monotonic() < self._crowded_until
        for item in due:
            if item in self._running or (is_crowded and busy[item.stage]):
                continue
            if self._places[item.stage].has_room_beside(busy[item.stage]):
                busy[item.stage] += 1
                self._running[item] = asyncio.create_task(self._work(item))

    async def _work(self, item: WorkItem) -> None:
        try:
            async with self._places[item.stage].take():
                await self._advance(item)
        except SupersededError as error:
            log.debug("superseded", error=str(error))
        finally:
            self.wake()

    def _reap(self) -> None:
        """Raises what a finished work item raised."""
        for item, task in list(self._running.items()):
            if task.done():
                del self._running[item]
                task.result()

    async def _give_way(self) -> None:
        """Starts no work while deliveries crowd in. GitHub drops what it cannot deliver; work can wait."""
        latest = time.monotonic() + _GIVE_WAY_SECONDS
        while (left := min(self._crowded_until, latest) - time.monotonic()) > 0:
            await asyncio.sleep(left)
