"""Defines the workflows. A history holds a thread's id, a stage and yes-or-no answers, and never text."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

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
