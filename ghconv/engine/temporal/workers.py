"""Does the work that Temporal hands to this process."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError, SupersededError
from ghconv.domain.tasks import Job, Scope, Stage
from ghconv.engine.queue import Queue
from ghconv.engine.scheduler import limits
from ghconv.engine.temporal.service import SWEEP, Service, unusable
from ghconv.engine.temporal.workflows import HEARTBEAT, LONGEST_STEP, SweepWorkflow, ThreadWorkflow

log = structlog.get_logger()
logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # We log a failed step ourselves.

_ADVANCES_IN_A_STEP = 10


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
        return Worker(
            service.client,
            task_queue=service.queue(queue),
            workflows=[ThreadWorkflow, SweepWorkflow],
            activities=[self._advance_step, self._sweep_step],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_activities=self._at_once[queue],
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
