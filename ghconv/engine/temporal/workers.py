"""Does the work that Temporal hands to this process, and takes a work item only if it has a place."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    UnsandboxedWorkflowRunner,
    Worker,
    WorkerTuner,
)

from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError, SupersededError
from ghconv.domain.tasks import Scope, Stage, WorkItem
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
from ghconv.places import Places

log = structlog.get_logger()
logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # We log a failed step ourselves.

_ADVANCES_IN_A_STEP = 10
_OTHER_SLOTS = FixedSizeSlotSupplier(100)  # This is Temporal's default, for all but the activities.


class ActivitySlots(CustomSlotSupplier):
    """Takes a work item only when it can start at once, so that the other work items go to other machines."""

    def __init__(self, count: int) -> None:
        self._alarm = Alarm()
        self.places = Places(count, self._alarm.ring)
        self._loop = asyncio.get_running_loop()
        self._permits: set[SlotPermit] = set()

    def tuner(self) -> WorkerTuner:
        return WorkerTuner.create_composite(
            activity_supplier=self,
            workflow_supplier=_OTHER_SLOTS,
            local_activity_supplier=_OTHER_SLOTS,
            nexus_supplier=_OTHER_SLOTS,
        )

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while (permit := self.try_reserve_slot(ctx)) is None:
            await self._alarm.rest()
        return permit

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        if not self.places.has_room_beside(len(self._permits)):
            return None
        self._permits.add(permit := SlotPermit())
        return permit

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        """A slot counts from when it is reserved, so there is nothing to record."""

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._permits.discard(ctx.permit)
        # Temporal calls this from a thread of its own, and can do so after the loop has closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._alarm.ring)


class TemporalWorkers:
    """Runs one Temporal worker for each task queue. A step answers whether more may be due."""

    def __init__(
        self,
        queue: Queue,
        advance: Callable[[WorkItem], Awaitable[None]],
        sweep: Callable[[], Awaitable[object]],
        concurrency: int,
        on_done: Callable[[WorkItem | None], None],
    ) -> None:
        self._queue, self._advance, self._sweep, self._on_done = queue, advance, sweep, on_done
        self._at_once = {str(stage): most for stage, most in limits(concurrency).items()} | {SWEEP: 1}
        self._only_thread: int | None = None
        self._workers: dict[str, tuple[Worker, asyncio.Task[None]]] = {}
        self._slots: dict[str, ActivitySlots] = {}
        self._steps: set[asyncio.Task[bool]] = set()

    def poll(self, service: Service, queues: Iterable[str], only_thread: int | None = None) -> None:
        """Starts a worker for each queue that has none. Raises if Temporal has ended one."""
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
        self._slots[queue] = slots = ActivitySlots(self._at_once[queue])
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
        return await self._with_heartbeats(self._advance_while_due(WorkItem(thread_id, Stage(stage))))

    @activity.defn(name="sweep")
    async def _sweep_step(self) -> bool:
        async def sweep() -> bool:
            await self._sweep()
            self._on_done(None)
            return False

        return await self._with_heartbeats(sweep())

    async def _advance_while_due(self, item: WorkItem) -> bool:
        for _ in range(_ADVANCES_IN_A_STEP):
            if not await self._queue.due(Scope(item.thread_id, stages=(item.stage,))):
                self._on_done(item)
                return False
            if activity.is_worker_shutdown() or not await _is_still_ours():
                break
            try:
                async with self._slots[item.stage].places.take():
                    await self._advance(item)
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
