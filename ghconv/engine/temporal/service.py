"""Defines ghconv's workflows and names in a Temporal namespace, and makes its calls there.

A workflow's history holds a thread's id, a stage and yes-or-no answers, and never any text.
"""

import asyncio
import logging
import os
import socket
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, timedelta
from functools import cache
from typing import Self

from temporalio import client as temporal
from temporalio import workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, DescribeTaskQueueResponse
from temporalio.common import RetryPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, TLSConfig

from ghconv.db.facts import Facts
from ghconv.domain.clock import now
from ghconv.domain.errors import TemporalError, UsageError
from ghconv.domain.tasks import Stage, WorkItem
from ghconv.settings import Settings
from ghconv.settings.sources import read_text

HEARTBEAT = timedelta(seconds=2)
LONGEST_STEP = timedelta(hours=2)
TASK_TIMEOUT = timedelta(seconds=8)  # How long a workflow waits for a frozen worker that swallowed its task.

_MOST_STEPS = 20  # Then it goes on with an empty history.


async def _step(name: str, *arguments: object) -> bool:
    result: bool = await workflow.execute_activity(
        name,
        args=arguments,
        start_to_close_timeout=LONGEST_STEP,
        heartbeat_timeout=4 * HEARTBEAT,
        retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=5)),
    )
    return result


@workflow.defn(name="ghconv-thread")
class ThreadWorkflow:
    @workflow.run
    async def run(self, thread_id: int, stage: str) -> None:
        for _ in range(_MOST_STEPS):
            if not await _step("advance", thread_id, stage):
                return
        workflow.continue_as_new(args=(thread_id, stage))


@workflow.defn(name="ghconv-sweep")
class SweepWorkflow:
    @workflow.run
    async def run(self) -> None:
        await _step("sweep")


SWEEP = "sweep"

_WORKER = "worker"
_POLLS_LAST = timedelta(seconds=75)  # An idle worker asks for work once a minute.
_TAKEN_WITHIN = timedelta(seconds=5)  # However many turns it is running.


@dataclass(frozen=True)
class Service:
    """A connection to Temporal."""

    client: temporal.Client
    prefix: str
    """Begins each of our names. It is made from the store's id, so that two bots can share a namespace."""

    @classmethod
    async def connect(cls, settings: Settings, facts: Facts, *, as_worker: bool = False) -> Self:
        store_id = await facts.get("id") or await facts.first("id", uuid.uuid4().hex[:8])
        key = settings.temporal_api_key.reveal() if settings.temporal_api_key else None
        async with _temporal_errors():
            client = await temporal.Client.connect(
                str(settings.temporal_address),
                namespace=settings.temporal_namespace,
                identity=f"{_WORKER if as_worker else 'command'} {os.getpid()}@{socket.gethostname()}",
                runtime=_runtime(),
                api_key=key,
                tls=_tls(settings),
            )
        return cls(client, f"ghconv-{store_id}")

    def queue(self, name: str) -> str:
        return f"{self.prefix}-{name}"

    async def start(self, item: WorkItem) -> bool:
        """Starts a work item's workflow, or returns False if it runs already. That keeps turns serial."""
        async with _temporal_errors():
            try:
                await self.client.start_workflow(
                    ThreadWorkflow.run,
                    args=(item.thread_id, item.stage.value),
                    id=f"{self.queue(item.stage)}-{item.thread_id}",
                    task_queue=self.queue(item.stage),
                    task_timeout=TASK_TIMEOUT,
                )
            except WorkflowAlreadyStartedError:
                return False
        return True

    async def schedule_sweep(self, seconds: float, *, update: bool) -> None:
        """Creates the sweep's schedule. Without `update`, one that exists keeps its interval."""
        name = self.queue(SWEEP)
        interval = temporal.ScheduleIntervalSpec(timedelta(seconds=max(round(seconds), 1)))
        skip = temporal.ScheduleOverlapPolicy.SKIP
        schedule = temporal.Schedule(
            temporal.ScheduleActionStartWorkflow(SweepWorkflow.run, id=name, task_queue=name),
            temporal.ScheduleSpec(intervals=[interval]),
            temporal.SchedulePolicy(overlap=skip, catchup_window=timedelta(minutes=1)),
            temporal.ScheduleState(paused=not seconds),
        )
        async with _temporal_errors():
            try:
                await self.client.create_schedule(name, schedule, trigger_immediately=bool(seconds))
            except temporal.ScheduleAlreadyRunningError:
                if update:
                    handle = self.client.get_schedule_handle(name)
                    await handle.update(lambda _: temporal.ScheduleUpdate(schedule))

    async def workers(self) -> int:
        """Counts the workers that have lately asked for work, but not a command that does its own."""
        pollers = (await self._describe(Stage.ANSWER)).pollers
        lately = (p.identity for p in pollers if now() - p.last_access_time.ToDatetime(UTC) < _POLLS_LAST)
        return len({identity for identity in lately if identity.startswith(_WORKER)})

    async def is_unattended(self, stages: Iterable[Stage]) -> bool:
        """Says whether no worker runs. One that has ended is still counted a while, but its tasks wait."""
        waits = [(await self._describe(stage)).stats.approximate_backlog_age for stage in stages]
        return any(wait.ToTimedelta() > _TAKEN_WITHIN for wait in waits) or not await self.workers()

    async def _describe(self, stage: Stage) -> DescribeTaskQueueResponse:
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=self.queue(stage)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
            report_stats=True,
        )
        async with _temporal_errors():
            return await self.client.workflow_service.describe_task_queue(request)


@cache
def _runtime() -> Runtime:
    """Forwards the client's logs to ours. Left alone, it prints coloured lines among our JSON."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    logs = LoggingConfig(TelemetryFilter(core_level="WARN", other_level="ERROR"), forwarding)
    return Runtime(telemetry=TelemetryConfig(logging=logs))


def _tls(settings: Settings) -> TLSConfig | bool:
    paths = settings.temporal_tls_ca, settings.temporal_tls_cert, settings.temporal_tls_key
    ca, cert, key = (read_text(path).encode() if path else None for path in paths)
    if bool(cert) != bool(key):
        raise UsageError("Mutual TLS needs both temporal_tls_cert and temporal_tls_key. Set both or neither.")
    if ca or cert:
        return TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)
    return settings.temporal_tls or settings.temporal_api_key is not None  # A key is never sent in the clear.


@asynccontextmanager
async def _temporal_errors() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(10):
            yield
    except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
        raise unusable(error) from None


def unusable(error: BaseException | None) -> TemporalError:
    cause = str(error).partition("\n")[0][:300].rstrip(".") or "no answer"
    return TemporalError(f"Cannot use Temporal: {cause}. Check temporal_address and its other settings.")
