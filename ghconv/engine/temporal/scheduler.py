"""Hands what the store says is due to Temporal, and does the work that Temporal hands to this process."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from ghconv.db.facts import Facts
from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError, SupersededError, TemporalError
from ghconv.domain.tasks import Job, Scope, Stage
from ghconv.engine.queue import Queue
from ghconv.engine.scheduler import Alarm, limits
from ghconv.engine.temporal.service import (
    HEARTBEAT,
    LONGEST_STEP,
    SWEEP,
    Service,
    SweepWorkflow,
    ThreadWorkflow,
    unusable,
)
from ghconv.engine.temporal.workers import JobSlots
from ghconv.settings import Settings

log = structlog.get_logger()

_STARTS_AT_ONCE = 50
_CHECK_SCHEDULE_SECONDS = 30
_CHECK_WORKERS_SECONDS = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 30
logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # We log a failed step ourselves.

_ADVANCES_IN_A_STEP = 10


class _Backoff(NamedTuple):
    """Spaces out a job's restarts, which matter only if its workflow ended just as more work came."""

    again_at: float = 0
    pause: float = _FIRST_PAUSE / 2


class TemporalScheduler:
    def __init__(
        self,
        settings: Settings,
        queue: Queue,
        facts: Facts,
        advance: Callable[[Job], Awaitable[None]],
        sweep: Callable[[], Awaitable[object]],
    ) -> None:
        self._settings, self._queue, self._facts = settings, queue, facts
        self._workers = TemporalWorkers(queue, advance, sweep, settings.concurrency, self._done)
        self._alarm = Alarm()
        self._backoffs: dict[Job, _Backoff] = {}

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
        """Starts a workflow for each job that is due, and returns whether there was any."""
        due, at = await self._queue.due(scope), time.monotonic()
        self._backoffs = {job: self._backoffs.get(job, _Backoff()) for job in due}
        ready = [(job, backoff) for job, backoff in self._backoffs.items() if backoff.again_at <= at]
        for job, backoff in ready[:_STARTS_AT_ONCE]:
            pause = _FIRST_PAUSE if await service.start(job) else min(2 * backoff.pause, _LONGEST_PAUSE)
            self._backoffs[job] = _Backoff(time.monotonic() + pause, pause)
            self._alarm.ring()
        return bool(due)

    def _done(self, job: Job | None) -> None:
        if job:
            self._backoffs.pop(job, None)
        self._alarm.ring()


class TemporalWorkers:
    """Runs one Temporal worker for each task queue. A step answers whether more may be due."""

    def __init__(
        self,
        queue: Queue,
        advance: Callable[[Job], Awaitable[None]],
        sweep: Callable[[], Awaitable[object]],
        concurrency: int,
        on_done: Callable[[Job | None], None],
    ) -> None:
        self._queue, self._advance, self._sweep, self._on_done = queue, advance, sweep, on_done
        self._at_once = {str(stage): most for stage, most in limits(concurrency).items()} | {SWEEP: 1}
        self._only_thread: int | None = None
        self._workers: dict[str, tuple[Worker, asyncio.Task[None]]] = {}
        self._slots: dict[str, JobSlots] = {}
        self._steps: set[asyncio.Task[bool]] = set()

    def poll(self, service: Service, queues: Iterable[str], only_thread: int | None = None) -> None:
        """Raises if Temporal has ended a worker, and the next call starts another."""
        self._only_thread = only_thread
        for name in queues:
            if name not in self._workers:
                worker = self._worker(service, name)
                self._workers[name] = worker, asyncio.create_task(worker.run())
        ended = [self._workers.pop(name)[1] for name, (_, task) in list(self._workers.items()) if task.done()]
        if errors := [task.exception() for task in ended]:
            raise unusable(errors[0])

    async def stop(self, grace: float) -> None:
        """Stops the workers after the grace period. What is cut short goes to another worker."""
        workers, self._workers = self._workers.values(), {}
        endings = (ending for worker, running in workers for ending in (worker.shutdown(), running))
        stopping = asyncio.gather(*endings, return_exceptions=True)
        try:
            if self._steps and grace:
                await asyncio.wait(self._steps, timeout=grace)
        finally:
            for step in self._steps:
                step.cancel()
            await asyncio.wait([stopping], timeout=3)  # With Temporal down, that never ends.

    def _worker(self, service: Service, queue: str) -> Worker:
        self._slots[queue] = slots = JobSlots(self._at_once[queue])
        return Worker(
            service.client,
            task_queue=service.queue(queue),
            workflows=[ThreadWorkflow, SweepWorkflow],
            activities=[self._advance_step, self._sweep_step],
            workflow_runner=UnsandboxedWorkflowRunner(),
            tuner=slots.tuner(),
            # A frozen worker swallows a task with each open poll, and each workflow that it keeps.
            max_concurrent_activity_task_polls=1,
            max_concurrent_workflow_task_polls=2,
            max_cached_workflows=0,
            max_heartbeat_throttle_interval=HEARTBEAT,
            graceful_shutdown_timeout=LONGEST_STEP,
        )

    @activity.defn(name="advance")
    async def _advance_step(self, thread_id: int, stage: str) -> bool:
        if self._only_thread not in (None, thread_id):
            return False  # It is still due in the store, so whoever wants it done starts it again.
        return await self._with_heartbeats(self._advance_while_due(Job(thread_id, Stage(stage))))

    @activity.defn(name="sweep")
    async def _sweep_step(self) -> bool:
        async def sweep() -> bool:
            await self._sweep()
            self._on_done(None)
            return False

        return await self._with_heartbeats(sweep())

    async def _advance_while_due(self, job: Job) -> bool:
        for _ in range(_ADVANCES_IN_A_STEP):
            if not await self._queue.due(Scope(job.thread_id, stages=(job.stage,))):
                self._on_done(job)
                return False
            if activity.is_worker_shutdown() or not await _is_still_ours():
                break
            try:
                async with self._slots[job.stage].places.take():
                    await self._advance(job)
            except SupersededError:  # Going on could take the work back from the one who took it over.
                break
        return True

    async def _with_heartbeats(self, work: Coroutine[Any, Any, bool]) -> bool:
        self._steps.add(step := asyncio.create_task(work))
        try:
            while not (await asyncio.wait([step], timeout=HEARTBEAT.total_seconds()))[0]:
                activity.heartbeat()
            return step.cancelled() or step.result()
        except Exception as error:
            log.error("work is held up", error=str(error), exc_info=not isinstance(error, GhconvError))
            raise ApplicationError(type(error).__name__) from None  # Its text stays out of the history.
        finally:
            step.cancel()
            self._steps.discard(step)


async def _is_still_ours() -> bool:
    """Says whether this step is still ours. Temporal gives a stalled process's steps to another."""
    step = activity.info()
    if now() - step.started_time < HEARTBEAT:
        return True
    try:
        handle = activity.client().get_async_activity_handle(task_token=step.task_token)
        await handle.heartbeat(rpc_timeout=HEARTBEAT)
    except RPCError:
        return False
    return True
