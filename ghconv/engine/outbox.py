"""Sends every effect in one way: look for it, record that it is being sent, and send it at GitHub's pace.

The runner sends a task's replies, the gate sends a tool's writes, and the stage WRITE sends what a
person has approved or ordered.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import structlog
from sqlalchemy import Connection, bindparam, delete, func, select, union_all

from ghconv.access.repo_names import RepoNames
from ghconv.db.database import Queries, writes
from ghconv.db.tables import Moment, events, pace, repos, tasks, threads
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import (
    Code,
    DeniedError,
    GitHubError,
    PostponedError,
    StoreError,
    SupersededError,
    if_found,
)
from ghconv.domain.events import Tries
from ghconv.domain.messages import Message
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Repo
from ghconv.engine.effects import Effects
from ghconv.engine.kinds import Answered, Sendable, SendContext
from ghconv.engine.outcomes import Failed
from ghconv.engine.policy import GIVE_UP_AFTER, MOST_CRASHES, Cause, Failure, after_failure, failure_of
from ghconv.engine.posts import Reply
from ghconv.engine.upkeep import Progress
from ghconv.github.fence import fenced
from ghconv.waits import watched

log = structlog.get_logger()

_LEAST_TIME_TO_SEND = timedelta(seconds=5)
_WATCH_SECONDS = 1
_INTERRUPTED = f"ghconv was stopped {MOST_CRASHES} times while it ran"
_PACED = "held back by pace_writes, to keep under GitHub's limits"
_CUT_SHORT = "ghconv was stopped before the server confirmed it, and it is not sent again"
_CALLED_OFF = "It was not confirmed before its turn began again."


_LIMITS = ((80, timedelta(minutes=1)), (500, timedelta(hours=1)))

_HERE = pace.c.installation == bindparam("installation")
# A write that lies well in the future was counted before the clock was set back.
_NTH_LATEST = (
    select(pace.c.at)
    .where(_HERE, pace.c.at < bindparam("soon", type_=Moment))
    .order_by(pace.c.at.desc())
    .offset(bindparam("skipped"))
    .limit(1)
)
_OPEN = union_all(
    select(events.c.thread_id).where(events.c.due_at.is_not(None)),
    select(tasks.c.thread_id).where(tasks.c.due_at.is_not(None), tasks.c.state != TaskState.WAITING),
).subquery()
_OWED = select(func.count()).select_from(
    select(_OPEN.c.thread_id)
    .join(threads, threads.c.id == _OPEN.c.thread_id)
    .join(repos)
    .where(repos.c.lower_name.startswith(bindparam("prefix")))
    .limit(500)
    .subquery()
)
_PRUNE = delete(pace).where(_HERE, pace.c.at < bindparam("before", type_=Moment))
_ADD = pace.insert()


class Pace(Queries):
    """Keeps under GitHub's limits on creating content, which it counts for each installation.

    `installation` is what `GitHub.installation_of` gives for the repository that is written to.
    """

    @writes
    def claim(self, db: Connection, installation: str, *, unasked: bool = False) -> datetime | None:
        """Counts a write if there is room for it. If there is none, returns when there will be.

        What nobody asked for leaves half of each limit to people.
        """
        rooms = [(limit // 2 if unasked else limit, window) for limit, window in _LIMITS]
        free_at = max(_free_at(db, installation, room, window) for room, window in rooms)
        if free_at > now():
            return free_at
        _count(db, installation)
        return None

    @writes
    def claim_spare(self, db: Connection, installation: str) -> bool:
        """Counts a reaction or a progress comment, only while half of each limit is free for replies."""
        owed = db.execute(_OWED, {"prefix": f"{installation}/" if installation else ""}).scalar_one()
        rooms = [(min(limit // 2, limit - owed), window) for limit, window in _LIMITS]
        if any(room < 1 or _free_at(db, installation, room, window) > now() for room, window in rooms):
            return False
        _count(db, installation)
        return True


def _free_at(db: Connection, installation: str, limit: int, window: timedelta) -> datetime:
    values = {"installation": installation, "skipped": limit - 1, "soon": now() + timedelta(minutes=1)}
    oldest: datetime | None = db.scalar(_NTH_LATEST, values)
    # A write reaches GitHub a moment after it is counted here.
    return oldest + window + timedelta(seconds=2) if oldest else now() - window


def _count(db: Connection, installation: str) -> None:
    db.execute(_PRUNE, {"installation": installation, "before": now() - timedelta(hours=2)})
    db.execute(_ADD, {"installation": installation, "at": now()})


@dataclass(frozen=True)
class Outbox:
    effects: Effects
    pace: Pace | None
    repo_names: RepoNames
    context: SendContext

    async def acknowledge(self, message: Message) -> None:
        """Adds 👀. That is only a courtesy, so it is not stored, is tried once, and gives way to replies."""
        repo = message.thread.repo.name
        if self.pace and not await self.pace.claim_spare(self.context.github.installation_of(repo)):
            return
        try:
            await self.context.github.add_eyes(message)
        except GitHubError as error:
            log.warning("could not add 👀", error=str(error))
        except Exception:  # A bug in a courtesy must not hold up the answer.
            log.exception("unexpected error")

    async def send(self, effect: Effect, *, is_absent: bool = False, repo: Repo | None = None) -> Effect:
        """Takes an effect one step on, if it is due. It is returned settled, or with its next due time.

        `is_absent` says that the caller has just looked for it. A turn passes the `repo` that it has read.
        """
        if effect.due_at is None or effect.due_at > now():
            return effect
        if effect.must_not_be_resent:
            return await self.effects.give_up(effect, _CUT_SHORT, Tries())
        asked = _sendable(effect)
        try:
            if effect.decided_by and asked.repo:  # It can have waited for days.
                repo = await self.repo_names.require_same_repo(asked.repo, effect.created_at)
            context = replace(self.context, repo_as_read=repo, answers={})
            # It looks before a first send too, since a store that was restored does not know what it sent.
            found = None if is_absent else await asked.look(effect, context)
        except Exception as error:
            return await self._on_failure(effect, error)
        if found:
            return await self.effects.settle(effect, EffectState.DONE, found, Tries())
        if _has_been_tried_for_a_day(effect):
            why = f"GitHub did not take it for a day: {effect.outcome}"
            return await self.effects.settle(effect, EffectState.FAILED, why, effect.tries)
        if held_back := await self._hold_back(effect):
            return held_back
        if asked.TAKES_LONG:
            return await self._send_slowly(effect, context)
        effect = await self.effects.mark_sending(effect, now() + self._resend_after)
        try:
            with fenced(self._check_before_writing(effect)) as fence:
                outcome = await asked.send(effect, context)
        except Exception as error:
            is_refusal = isinstance(error, GitHubError) and error.code is not Code.UNAVAILABLE
            if is_refusal or isinstance(error, DeniedError) or not fence.was_reached:
                return await self._on_failure(replace(effect, state=EffectState.READY), error)
            # It may have arrived, and can take a while to show.
            return await self._on_failure(effect, error, look_at=now() + self._resend_after)
        return await self._settle(effect, outcome)

    async def _send_slowly(self, effect: Effect, context: SendContext) -> Effect:
        """Sends a write that takes long. It has no deadline, and is cancelled once it is no longer ours.

        A scheduler hands a queue to one worker at a time, so it is begun again only if that one is lost.
        """
        if effect.state is EffectState.SENDING:  # An earlier attempt has ended with its process.
            effect = replace(effect, tries=replace(effect.tries, failures=effect.tries.failures + 1))
            if effect.tries.failures >= MOST_CRASHES:
                return await self.effects.settle(effect, EffectState.FAILED, _INTERRUPTED, effect.tries)
        effect = await self.effects.mark_sending(effect, now() + self._resend_after)
        try:
            sending = partial(_sendable(effect).send, effect, context)
            outcome = await watched(sending, partial(self._until_superseded, effect))
        except Exception as error:
            return await self._on_failure(replace(effect, state=EffectState.READY), error)
        return await self._settle(effect, outcome)

    async def _until_superseded(self, effect: Effect) -> SupersededError:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                with suppress(StoreError):
                    await self.effects.check_version(effect)
            except SupersededError as error:
                return error

    async def _settle(self, effect: Effect, ended: str | Answered) -> Effect:
        if isinstance(ended, Answered):
            return await self.effects.settle(
                effect, ended.state, ended.outcome, Tries(), ended.result, ended.operation
            )
        return await self.effects.settle(effect, EffectState.DONE, ended, Tries())

    async def call_off_writes(self, task: Task) -> None:
        """Settles the writes of a turn that is about to begin anew, and sends none of them.

        The turn is then told which of them arrived. Otherwise it could ask for one again in other words.
        """
        for effect in await self.effects.asked_by(task):
            if effect.waits_because or (effect.state.settled and not effect.is_in_doubt):
                continue
            if effect.sent_at and (shows_by := effect.sent_at + self._resend_after) > now():
                raise PostponedError(f"{effect.tool} is not confirmed yet", shows_by)
            found = None
            with if_found(), suppress(DeniedError):
                found = await _sendable(effect).look(effect, self.context)
            if found:
                await self.effects.settle(effect, EffectState.DONE, found, Tries())
            elif effect.must_not_be_resent:
                await self.effects.give_up(effect, _CALLED_OFF, Tries())
            else:
                await self.effects.settle(effect, EffectState.FAILED, _CALLED_OFF, Tries())

    async def _hold_back(self, effect: Effect) -> Effect | None:
        """Counts a write against GitHub's limits. If there is no room, returns it postponed or dropped."""
        if self.pace is None or not effect.operation.IS_PACED:
            return None
        installation, asked = self.context.github.installation_of(effect.operation.repo), effect.operation
        if isinstance(asked, Progress) and asked.body:  # If it waited, it would hold up approved writes.
            if await self.pace.claim_spare(installation):
                return None
            return await self.effects.settle(effect, EffectState.FAILED, _PACED, Tries())
        if free_at := await self.pace.claim(installation, unasked=effect.is_unasked):
            return await self.effects.postpone(effect, EffectState.READY, _PACED, free_at, effect.tries)
        return None

    def _check_before_writing(self, effect: Effect) -> Callable[[], Awaitable[None]]:
        deadline = now() + max(self._resend_after / 2, _LEAST_TIME_TO_SEND)

        async def still_ours() -> None:
            """Raises in a worker that stalled, and woke after another took over or is about to."""
            await self.effects.check_version(effect)
            if now() > deadline:
                why = "The write was not sent in time, and is looked for first."
                raise GitHubError(Code.UNAVAILABLE, why)

        return still_ours

    async def _on_failure(self, effect: Effect, error: Exception, look_at: datetime | None = None) -> Effect:
        failure = diagnose(error, self.context.live.current.secrets())
        outcome = after_failure(failure, effect.tries, now(), may_give_up=False)
        if isinstance(outcome, Failed):
            tries = Tries(effect.tries.failures + 1 if failure.cause is Cause.BUG else effect.tries.failures)
            return await self.effects.give_up(effect, outcome.detail, tries)
        due_at, tries = max(outcome.at, look_at or outcome.at), outcome.tries or effect.tries
        return await self.effects.postpone(effect, effect.state, outcome.why, due_at, tries)

    @property
    def _resend_after(self) -> timedelta:
        return timedelta(seconds=self.context.live.current.resend_after)


def diagnose(error: Exception, secrets: Collection[str]) -> Failure:
    """Names the cause of the error that is being handled, and logs a bug with its traceback."""
    if isinstance(error, StoreError | SupersededError):  # Nothing can be recorded, or nothing may be.
        raise error
    if (failure := failure_of(error, now(), secrets)).cause is Cause.BUG:
        log.exception("unexpected error")
    return failure


def _sendable(effect: Effect) -> Sendable:
    assert isinstance(effect.operation, Sendable), "the features list only kinds that can be sent"
    return effect.operation


def _has_been_tried_for_a_day(effect: Effect) -> bool:
    """Says whether to give up a write that is absent. A reply is never given up: nobody could be told."""
    since, last_try = effect.tries.outage_since, effect.sent_at
    is_overdue = bool(since and last_try and last_try - since > GIVE_UP_AFTER)
    return is_overdue and not isinstance(effect.operation, Reply)
