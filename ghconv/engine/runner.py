"""Takes each event to its verdict, each task through its handler, and each effect to GitHub.

A scheduler calls only `advance`: for one request, first in the stage DECIDE and then in the stage ANSWER.
Every step is one transaction, so the process can be killed anywhere.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import structlog

from ghconv import metrics
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, Purpose
from ghconv.domain.errors import NoVerdictYetError
from ghconv.domain.events import Action, Event, Verdict
from ghconv.domain.tasks import Stage, Task, TaskState, WorkItem
from ghconv.domain.threads import Repo, Thread, not_allowed
from ghconv.engine.claim import Claim, Handler, ProgressComments
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.outbox import Outbox, diagnose
from ghconv.engine.outcomes import Done, Failed, Outcome, RetryAt, Wait
from ghconv.engine.policy import MOST_FAILURES, OUR_FAULT, after_failure
from ghconv.engine.queue import Queue
from ghconv.engine.replies import Composer, apology
from ghconv.engine.tasks import Tasks
from ghconv.settings import LiveSettings

log = structlog.get_logger()

# In a crowd, this lets the first turns reach the model while the others still read their threads.
_PREPARING_AT_ONCE = 48


@dataclass(frozen=True, kw_only=True)
class Runner:
    live: LiveSettings
    queue: Queue
    events: Events
    tasks: Tasks
    effects: Effects
    composer: Composer
    progress: ProgressComments
    outbox: Outbox
    decide: Callable[[Event], Awaitable[tuple[Event, Task | None]]]
    """Records an event's verdict. Returns the event, and the first task that it has led to."""
    follow_renames: Callable[[Repo], Awaitable[None]]
    """Makes sure that the settings in force are those of this repository, whatever it is called by now."""
    handlers: Mapping[str, Handler]
    """The handler of each kind of work."""
    _preparing: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_PREPARING_AT_ONCE))

    async def advance(self, item: WorkItem) -> None:
        """Does what is due. All that it touches is left ended, or with the time when it is next due."""
        match item.stage:
            case Stage.DECIDE:
                for task in await self.queue.immediate(item.thread_id):
                    await self._start(task)
                for event in await self.queue.undecided(item.thread_id):
                    if new := await self._decide(event):
                        await self._start(new)
            case Stage.ANSWER:
                if first := await self.queue.next_serial(item.thread_id):
                    await self._run(first)
            case Stage.WRITE | Stage.RUN:
                if effect := await self.queue.next_write(item.thread_id, item.stage):
                    await self._write(effect)
            case Stage.WAKE:
                if woken := await self.queue.next_woken(item.thread_id):
                    await self._start(woken)

    async def _write(self, effect: Effect) -> None:
        if self.live.current.allows(home := await self.effects.home_of(effect)):
            effect = await self.outbox.send(effect)
        else:
            effect = await self.effects.settle(effect, EffectState.FAILED, not_allowed(home), effect.tries)
        facts = {"id": effect.id, "tool": effect.tool, "state": effect.state, "outcome": effect.outcome}
        log.info("write", thread=effect.thread, **facts)

    async def _decide(self, event: Event) -> Task | None:
        """Gives an event its verdict. A failure posts no notice, since a stranger must not cause one."""
        task = None
        with _logging_about(event.message.thread, event.key):
            try:
                event, task = await self.decide(event)
            except Exception as error:
                # Only a lookup is given up. An edit must be followed in the end, and turns wait for that.
                waits = isinstance(error, NoVerdictYetError)
                failure = diagnose(error, self.live.current.secrets())
                outcome = after_failure(failure, event.tries, now(), may_give_up=waits)
                event = await self.events.record_failure(event, outcome, waits=waits)
            _report(event, event.message.thread, event.verdict, has_ended=task is None and not event.due_at)
        return task

    async def _start(self, task: Task) -> None:
        """Runs a task at once unless it is serial and waits for the stage ANSWER. Then a person gets 👀."""
        if not task.work.serial:
            task = await self._run(task)
        if (
            task.work.serial
            and task.state is TaskState.QUEUED
            and task.event
            and not task.principal.is_automatic
        ):
            await self.outbox.acknowledge(task.event.message)

    async def _run(self, task: Task) -> Task:
        """Runs a task's handler unless its reply is written already, and then sends that."""
        event = None if task.was_requested else task.event
        with _logging_about(task.thread, event.key if event else task.key):
            outcome, was_waiting = None, task.state is TaskState.WAITING
            if task.state is not TaskState.READY:
                task, outcome = await self._work(task)
            if isinstance(outcome, RetryAt):
                task = await self._postpone(task, outcome)
            elif isinstance(outcome, Failed):
                task = await self._fail(task, outcome)
            # A task that waits no longer is due in the stage DECIDE, which may be sending its reply by now.
            if task.state is TaskState.READY and not was_waiting:
                is_absent = isinstance(outcome, Done) and outcome.reply_is_absent
                task = await self._send_final_comment(task, is_absent)
            verdict = event.verdict if event else task.as_requested
            _report(task, task.thread, verdict, has_ended=task.state.ended)
            is_answered = task.state is TaskState.DONE and verdict and verdict.action is Action.ANSWER
            if is_answered and not await self.tasks.has_waited(task):  # A wait of days is no slow reply.
                metrics.REPLY_SECONDS.observe((now() - task.stored_at).total_seconds())
        return task

    async def _work(self, task: Task) -> tuple[Task, Outcome]:
        """Runs the handler, and stores what it has done. The policy turns any error into an outcome."""
        repo = task.thread.repo.name
        if not self.live.current.allows(repo):  # It may have left allowed_repos since the task was queued.
            return task, Failed(None, not_allowed(repo))
        claim = Claim(self.tasks, task, self.progress.show)
        try:
            await self.follow_renames(task.thread.repo)
            outcome = await claim.run(self.handlers[task.work.kind], self._preparing)
            if isinstance(outcome, Wait):
                return await self.tasks.wait(claim.task, outcome), outcome
            if not isinstance(outcome, Done):
                return claim.task, outcome
            draft = await self.composer.reply(claim.task, outcome)
            return await self.tasks.finish(claim.task, outcome, draft), outcome
        except Exception as error:
            failure = diagnose(error, self.live.current.secrets())
        # It gives up only once GitHub has posted or refused the comment about the outage. Before that, a
        # notice could not be posted either.
        outage_comment = await self.effects.reply_of(task, Purpose.OUTAGE.key(task.key))
        may_give_up = bool(outage_comment and outage_comment.state.settled) or await self._had_a_notice(task)
        return claim.task, after_failure(failure, claim.task.tries, now(), may_give_up=may_give_up)

    async def _postpone(self, task: Task, retry: RetryAt) -> Task:
        is_expected = task.state is not TaskState.WAITING and _may_be_notified(task)
        if retry.tell and is_expected and not await self._had_a_notice(task):
            comment = await self.outbox.send(await self.effects.add_reply(task, apology(task, *retry.tell)))
            if retry.defers and comment.due_at:  # Tomorrow would be too late to try that comment again.
                retry = replace(retry, at=min(retry.at, comment.due_at))
        return await self.tasks.postpone(task, retry)

    async def _had_a_notice(self, task: Task) -> bool:
        """Says whether its asker was told of a failure. A retry then posts no notice and no promise."""
        return await self.effects.with_key(Purpose.NOTICE.key(task.key)) is not None

    async def _fail(self, task: Task, failed: Failed) -> Task:
        if failed.summary and _may_be_notified(task):
            return await self.tasks.fail(task, failed, await self.composer.notice(task, failed.summary))
        return await self.tasks.fail(task, failed, None)

    async def _send_final_comment(self, task: Task, is_absent: bool) -> Task:
        """Sends a task's reply or notice. The next serial task waits until that is confirmed."""
        stored = await self.effects.reply_of(task, task.reply_key or "")
        assert stored, "a task is ready only together with its reply"
        comment = await self.outbox.send(stored, is_absent=is_absent)
        if comment.due_at and comment.outcome:
            return await self.tasks.postpone(task, RetryAt(comment.due_at, comment.outcome, task.tries))
        if comment.due_at:  # A process was killed while it sent this.
            return await self.tasks.postpone(task, RetryAt(comment.due_at, "it is looked for"))
        detail = f"the {comment.tool} is posted: {comment.url}" if comment.url else str(comment.outcome)
        if comment.tool == Purpose.NOTICE:
            return await self.tasks.end(task, TaskState.FAILED, detail)
        if comment.state is EffectState.DONE:
            return await self.tasks.end(task, TaskState.DONE, detail)
        summary = OUR_FAULT if comment.tries.failures >= MOST_FAILURES else "GitHub refused my reply"
        return await self._fail(task, Failed(summary, detail))


def _may_be_notified(task: Task) -> bool:
    """Says whether a task may apologise. Nobody waits for automatic work, and a stranger is owed nothing."""
    role = task.principal.role
    return not task.principal.is_automatic and (role is None or role.may_ask)


def _logging_about(thread: Thread, key: str) -> AbstractContextManager[None]:
    return structlog.contextvars.bound_contextvars(thread=str(thread.ref), message=key)


def _report(work: Event | Task, thread: Thread, verdict: Verdict | None, *, has_ended: bool) -> None:
    if has_ended and verdict:
        metrics.MESSAGES.labels(work.state, verdict.action).inc()
    if work.error and has_ended:
        log.error("failed", error=work.error, remedy=f"ghconv sessions retry {thread.ref}")
    elif work.error:
        log.warning("will be tried again", error=work.error, at=work.due_at)
    elif verdict and work.state is not TaskState.WAITING:  # One that waits may look every few seconds.
        log.info(work.state, verdict=verdict.action, reason=verdict.reason)
