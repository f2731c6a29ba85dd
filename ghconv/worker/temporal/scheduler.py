"""Hands what the store says is due to Temporal, and does the work that Temporal hands back."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from ghconv.domain.errors import GhconvError, SupersededError
from ghconv.domain.jobs import Job, Scope, Stage
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker.scheduler import Alarm, due_jobs, limits
from ghconv.worker.temporal.service import Service
from ghconv.worker.temporal.workflows import HEARTBEAT, SweepWorkflow, ThreadWorkflow

log = structlog.get_logger()
logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # We log a failed step ourselves.

_STARTS_AT_ONCE = 50
_ADVANCES_IN_A_STEP = 10
_LONGEST_STEP = timedelta(minutes=20)


class TemporalScheduler:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        advance: Callable[[Job], Awaitable[None]],
        sweep: Callable[[], Awaitable[object]],
    ) -> None:
        self._settings, self._store, self._advance, self._sweep = settings, store, advance, sweep
        self._alarm = Alarm()
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._steps: set[asyncio.Future[Any]] = set()
        self._started: dict[Job, tuple[float, float]] = {}
        """When each may be asked for again, and the pause before that."""

    def wake(self, arriving: int = 0) -> None:
        self._alarm.ring()

    async def run(self) -> None:
        """Until cancelled.

        Every look starts from the store, so a crash or an outage before it loses nothing.
        """
        service = None
        while True:
            try:
                if service is None:
                    connected = await Service.connect(self._settings, self._store)
                    await connected.schedule_sweep(self._settings.sweep_interval)
                    self._poll(service := connected, (*Stage, "sweep"))
                    log.info("working for Temporal", queues=service.queue("*"))
                await self._dispatch(service, Scope())
            except GhconvError as error:
                log.error("work is held up", error=str(error))
                await asyncio.sleep(2)
            await self._alarm.rest()

    async def drain(self, scope: Scope) -> None:
        """Meanwhile this process works too, so a command ends even when no other is running."""
        service = await Service.connect(self._settings, self._store)
        self._poll(service, scope.stages)
        while await self._dispatch(service, scope) or await self._store.queue.is_posting(scope):
            await self._alarm.rest()

    async def stop(self, grace: float = _LONGEST_STEP.total_seconds()) -> None:
        """What is cut short goes to another worker.

        A command may have taken another thread's turn, and finishes it.
        """
        workers, self._workers = self._workers, {}
        stopping = asyncio.gather(
            *(worker.shutdown() for worker in workers), *workers.values(), return_exceptions=True
        )
        try:
            await asyncio.wait([stopping], timeout=min(grace, 5))  # With Temporal down, that never ends.
            if self._steps and grace > 5:
                await asyncio.wait([stopping], timeout=grace - 5)
        finally:
            for step in self._steps:
                step.cancel()
            await asyncio.wait([stopping], timeout=3)

    async def _dispatch(self, service: Service, scope: Scope) -> bool:
        for polling in self._workers.values():
            if polling.done():
                raise RuntimeError("Temporal ended this worker") from polling.exception()
        due, at = await due_jobs(self._store, scope, self._alarm), time.monotonic()
        self._started = {job: self._started[job] for job in due if job in self._started}
        for job in [job for job in due if job not in self._started or self._started[job][0] <= at][
            :_STARTS_AT_ONCE
        ]:
            await service.start(job)
            # Asking again is only for a workflow that ended just as more came. A backlog must not be asked
            # for often.
            pause = min(2 * self._started.get(job, (0, 1))[1], 60)
            self._started[job] = time.monotonic() + pause, pause
            self._alarm.ring()
        return bool(due)

    def _poll(self, service: Service, queues: Iterable[str]) -> None:
        at_once: dict[str, int] = {**limits(self._settings.concurrency), "sweep": 1}  # type: ignore[dict-item]
        for name in queues:
            worker = Worker(
                service.client,
                task_queue=service.queue(name),
                workflows=[ThreadWorkflow, SweepWorkflow],
                activities=[self._advance_step, self._sweep_step],
                workflow_runner=UnsandboxedWorkflowRunner(),
                max_concurrent_activities=at_once[name],
                # A frozen worker swallows a task with each poll that it has open, and each workflow that it
                # keeps.
                max_concurrent_activity_task_polls=1,
                max_concurrent_workflow_task_polls=2,
                max_cached_workflows=0,
                graceful_shutdown_timeout=_LONGEST_STEP,
            )
            self._workers[worker] = asyncio.create_task(worker.run())

    @activity.defn(name="advance")
    async def _advance_step(self, thread_id: int, stage: str) -> bool:
        async def advance() -> bool:
            for _ in range(_ADVANCES_IN_A_STEP):
                with suppress(SupersededError):
                    await self._advance(job)
                if job not in await self._store.queue.due(Scope(thread_id, stages=(job.stage,))):
                    self._started.pop(job, None)
                    return False
            return True

        job = Job(thread_id, Stage(stage))
        return await self._beating(advance())

    @activity.defn(name="sweep")
    async def _sweep_step(self) -> bool:
        async def sweep() -> bool:
            await self._sweep()
            return False

        return await self._beating(sweep())

    async def _beating(self, work: Awaitable[bool]) -> bool:
        self._steps.add(step := asyncio.ensure_future(work))
        try:
            while not (await asyncio.wait([step], timeout=HEARTBEAT.total_seconds()))[0]:
                activity.heartbeat()
            return step.result()
        except Exception as error:
            log.error("work is held up", error=str(error), exc_info=not isinstance(error, GhconvError))
            raise ApplicationError(type(error).__name__) from None  # Its text stays out of the history.
        finally:
            step.cancel()
            self._steps.discard(step)
            self._alarm.ring()
