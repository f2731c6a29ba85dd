"""Hands the work items that the store says are due to Temporal."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

import structlog

from ghconv.db.facts import Facts
from ghconv.domain.errors import GhconvError, TemporalError
from ghconv.domain.tasks import Scope, Stage, WorkItem
from ghconv.engine.queue import Queue
from ghconv.engine.scheduler import Alarm
from ghconv.engine.temporal.service import (
    SWEEP,
    Service,
)
from ghconv.engine.temporal.workers import TemporalWorkers
from ghconv.settings import Settings

log = structlog.get_logger()

_STARTS_AT_ONCE = 50
_CHECK_SCHEDULE_SECONDS = 30
_CHECK_WORKERS_SECONDS = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 30
_CLOSING_SECONDS = 2  # A workflow outlasts its last step by a moment, and cannot be started again until then.
_PAUSE_WHILE_CLOSING = 0.2


class _Backoff(NamedTuple):
    """Spaces out a work item's restarts, which matter only if its workflow ended just as more work came."""

    again_at: float = 0
    pause: float = _FIRST_PAUSE / 2


class TemporalScheduler:
    def __init__(
        self,
        settings: Settings,
        queue: Queue,
        facts: Facts,
        advance: Callable[[WorkItem], Awaitable[None]],
        sweep: Callable[[], Awaitable[object]],
    ) -> None:
        self._settings, self._queue, self._facts = settings, queue, facts
        self._workers = TemporalWorkers(queue, advance, sweep, settings.concurrency, self._done)
        self._alarm = Alarm()
        self._backoffs: dict[WorkItem, _Backoff] = {}
        self._ended_at: dict[WorkItem, float] = {}

    def wake(self, arriving: int = 0) -> None:
        self._alarm.ring()

    async def run(self) -> None:
        """Works until it is cancelled. Every look starts from the store, so a crash loses nothing."""
        service, check_at = None, 0.0
        while True:
            try:
                service = service or await self._join()
                self._workers.poll(service, (*Stage, SWEEP))
                await self._dispatch(service, Scope())
                if time.monotonic() > check_at:  # Temporal may have lost its data.
                    check_at = time.monotonic() + _CHECK_SCHEDULE_SECONDS
                    await service.schedule_sweep(self._settings.sweep_interval, update=False)
            except GhconvError as error:
                log.error("work is held up", error=str(error))
                await asyncio.sleep(2)
            await self._alarm.rest()

    async def drain(self, scope: Scope) -> None:
        """Returns once nothing in the scope is due. If no worker runs, this process does the work."""
        try:
            await self._drain(await Service.connect(self._settings, self._facts), scope)
        except TemporalError as error:
            stored = "What you asked for is stored, and is done once it can be."
            raise TemporalError(f"{error} {stored}") from None

    async def stop(self, grace: float = 0) -> None:
        await self._workers.stop(grace)

    async def _join(self) -> Service:
        service = await Service.connect(self._settings, self._facts, as_worker=True)
        await service.schedule_sweep(self._settings.sweep_interval, update=True)
        log.info("working for Temporal", queues=service.queue("*"))
        return service

    async def _drain(self, service: Service, scope: Scope) -> None:
        check_at, alone = 0.0, False
        while await self._dispatch(service, scope) or await self._queue.is_busy(scope):
            if not alone and time.monotonic() > check_at:
                check_at = time.monotonic() + _CHECK_WORKERS_SECONDS
                alone = await service.is_unattended(scope.stages)
            if alone:
                scope = replace(scope, up_to=None)  # A turn can lead to more tasks.
                self._workers.poll(service, scope.stages, scope.thread_id)
            await self._alarm.rest()

    async def _dispatch(self, service: Service, scope: Scope) -> bool:
        """Starts a workflow for each work item that is due, and returns whether there was any."""
        due, at = await self._queue.due(scope), time.monotonic()
        self._backoffs = {item: self._backoffs.get(item, _Backoff()) for item in due}
        self._ended_at = {item: t for item, t in self._ended_at.items() if at - t < _CLOSING_SECONDS}
        ready = [(item, backoff) for item, backoff in self._backoffs.items() if backoff.again_at <= at]
        for item, backoff in ready[:_STARTS_AT_ONCE]:
            is_started = await service.start(item)
            pause = _FIRST_PAUSE if is_started else min(2 * backoff.pause, _LONGEST_PAUSE)
            ended_at = self._ended_at.get(item)
            if ended_at and (ended_at > at or not is_started):  # If it is still due, that is for new work.
                pause = _PAUSE_WHILE_CLOSING
            self._backoffs[item] = _Backoff(time.monotonic() + pause, pause)
            self._alarm.ring()
        return bool(due)

    def _done(self, item: WorkItem | None) -> None:
        if item:
            self._backoffs.pop(item, None)
            self._ended_at[item] = time.monotonic()
        self._alarm.ring()
