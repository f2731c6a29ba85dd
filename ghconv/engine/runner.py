"""Takes each event to its verdict, each task through its handler, and each effect to GitHub.

A scheduler calls only `advance`. Every step is one transaction, so the process can be killed anywhere.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import structlog

from ghconv import metrics
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.errors import NoVerdictYetError, StoreError, SupersededError
from ghconv.domain.events import Action, Event, Tries, Verdict
from ghconv.domain.tasks import Job, Stage, Task, TaskState
from ghconv.domain.threads import Thread, not_allowed
from ghconv.engine.claim import Claim, Handler
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.outbox import Outbox
from ghconv.engine.outcomes import Done, Failed, RetryAt
from ghconv.engine.policy import MOST_FAILURES, OUR_FAULT, Cause, after_failure, failure_of
from ghconv.engine.queue import Queue
from ghconv.engine.replies import Composer, apology
from ghconv.engine.tasks import Tasks
from ghconv.settings import LiveSettings

log = structlog.get_logger()

# In a crowd, this lets the first turns reach the model while the others still read their threads.
_PREPARING_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class Runner:
    live: LiveSettings
    queue: Queue
    events: Events
    tasks: Tasks
    effects: Effects
    composer: Composer
    outbox: Outbox
    decide: Callable[[Event], Awaitable[tuple[Event, Task | None]]]
    """Records an event's verdict. Returns the event, and the task that it has led to."""
    handlers: Mapping[str, Handler]
    """By the kind of work."""
    _preparing: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_PREPARING_AT_ONCE))

    async def advance(self, job: Job) -> None:
        """Does what is due. All that it touches is left ended, or with the time when it is next due."""
        match job.stage:
            case Stage.DECIDE:
                for task in await self.queue.not_in_line(job.thread_id):
                    await self._start(task)
                for event in await self.queue.undecided(job.thread_id):
                    if new := await self._decide(event):
                        await self._start(new)
            case Stage.ANSWER:
                if first := await self.queue.first_in_line(job.thread_id):
                    await self._run(first)
            case Stage.WRITE:
                if effect := await self.queue.next_write(job.thread_id):
                    sent = await self.outbox.send(effect)
                    facts = {"id": sent.id, "tool": sent.tool, "state": sent.state, "outcome": sent.outcome}
                    log.info("write", thread=sent.thread, **facts)

    async def _decide(self, event: Event) -> Task | None:
        with _logging_about(event.message.thread, event.key):
            try:
                event, task = await self.decide(event)
            except Exception as error:
                # No notice is posted: the author may be a stranger, who must not be able to cause one.
                waits = isinstance(error, NoVerdictYetError)
                outcome = self._apply_policy(error, event.tries, may_give_up=waits)
                event, task = await self.events.set_back(event, outcome, waits=waits), None
            _report(event, event.message.thread, event.verdict, has_ended=task is None and not event.due_at)
            return task

    async def _start(self, task: Task) -> None:
        """Runs a task that waits for no turn. One that has to wait in line gets 👀."""
        if not task.work.in_line:
            task = await self._run(task)
        if task.work.in_line and task.state is TaskState.QUEUED and task.event:
            await self.outbox.acknowledge(task.event.message)

    async def _run(self, task: Task) -> Task:
        with _logging_about(task.thread, task.key):
            reply_is_absent = False
            if task.state is not TaskState.READY:
                task, reply_is_absent = await self._work(task)
            if task.state is TaskState.READY:
                task = await self._send_last_word(task, reply_is_absent)
            verdict = task.event.verdict if task.event else Verdict(Action.ANSWER, "it was requested")
            _report(task, task.thread, verdict, has_ended=task.state.ended)
            return task

    async def _work(self, task: Task) -> tuple[Task, bool]:
        """Runs the handler and records its outcome. Also returns `Done.reply_is_absent`."""
        if not self.live.current.allows(repo := task.thread.repo.name):  # It was, when this was asked for.
            return await self._fail(task, Failed(None, not_allowed(repo))), False
        claim = Claim(self.tasks, task)
        try:
            outcome = await claim.run(self.handlers[task.work.kind], self._preparing)
            if isinstance(outcome, Done):
                draft = await self.composer.reply(claim.task, outcome)
                return await self.tasks.finish(claim.task, outcome, draft), outcome.reply_is_absent
        except Exception as error:
            told = await self.effects.reply_of(task, Purpose.OUTAGE.key(task.key))
            outcome = self._apply_policy(error, task.tries, may_give_up=bool(told and told.state.settled))
        if isinstance(outcome, RetryAt):
            return await self._wait(claim.task, outcome), False
        return await self._fail(claim.task, outcome), False

    def _apply_policy(self, error: Exception, tries: Tries, *, may_give_up: bool) -> RetryAt | Failed:
        if isinstance(error, StoreError | SupersededError):  # Nothing can be recorded, or nothing may be.
            raise error
        failure = failure_of(error, now(), self.live.current.secrets())
        if failure.cause is Cause.BUG:
            log.exception("unexpected error")
        return after_failure(failure, tries, now(), may_give_up=may_give_up)

    async def _wait(self, task: Task, retry: RetryAt) -> Task:
        if retry.tell and _is_owed_a_word(task):
            told = await self.outbox.send(await self.effects.add_reply(task, apology(task, *retry.tell)))
            if retry.steps_aside and told.due_at:  # Tomorrow would be too late to try that comment again.
                retry = replace(retry, at=min(retry.at, told.due_at))
        return await self.tasks.wait(task, retry)

    async def _fail(self, task: Task, failed: Failed) -> Task:
        notice = (
            await self.composer.notice(task, failed.summary)
            if failed.summary and _is_owed_a_word(task)
            else None
        )
        return await self.tasks.fail(task, failed, notice)

    async def _send_last_word(self, task: Task, is_absent: bool) -> Task:
        """Sends a task's reply or notice. The task holds its place in line until that is confirmed."""
        reply = await self.effects.reply_of(task, task.reply_key or "")
        assert reply, "a task is ready only together with its reply"
        reply = await self.outbox.send(reply, is_absent=is_absent)
        if reply.due_at:
            tries = task.tries if reply.outcome else None
            return await self.tasks.wait(
                task, RetryAt(reply.due_at, reply.outcome or "it is looked for", tries)
            )
        if reply.tool == Purpose.NOTICE:
            detail = (
                f"the notice is posted: {reply.url}"
                if reply.state is EffectState.DONE
                else str(reply.outcome)
            )
            return await self.tasks.end(task, TaskState.FAILED, detail)
        if reply.state is EffectState.DONE:
            return await self.tasks.end(task, TaskState.DONE, f"the {reply.tool} is posted: {reply.url}")
        summary = OUR_FAULT if reply.tries.failures >= MOST_FAILURES else "GitHub refused my reply"
        return await self._fail(task, Failed(summary, str(reply.outcome)))


def _is_owed_a_word(task: Task) -> bool:
    """Whoever may not ask can cause no comment but their own refusal."""
    return task.principal.role is None or task.principal.role.may_ask


def _logging_about(thread: Thread, key: str) -> AbstractContextManager[None]:
    return structlog.contextvars.bound_contextvars(thread=str(thread.ref), message=key)


def _report(work: Event | Task, thread: Thread, verdict: Verdict | None, *, has_ended: bool) -> None:
    if has_ended and verdict:
        metrics.MESSAGES.labels(work.state, verdict.action).inc()
        if work.state is TaskState.DONE and verdict.action is Action.ANSWER:
            metrics.REPLY_SECONDS.observe((now() - work.stored_at).total_seconds())
    if work.error and has_ended:
        log.error("failed", error=work.error, remedy=f"ghconv sessions retry {thread.ref}")
    elif work.error:
        log.warning("will be tried again", error=work.error, at=work.due_at)
    elif verdict:
        log.info(work.state, verdict=verdict.action, reason=verdict.reason)
