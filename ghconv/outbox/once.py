"""The one way in which a write goes out: look for it, record that it is sent, send it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from ghconv.domain.clock import now
from ghconv.domain.errors import Code, DeniedError, GitHubError, StoreError, SupersededError, unexpected
from ghconv.engine.policy import next_try
from ghconv.github.fence import fenced
from ghconv.store.pace import Pace

log = structlog.get_logger()

_TIME_TO_LEAVE = timedelta(seconds=5)


@dataclass(frozen=True)
class Sent:
    outcome: str


@dataclass(frozen=True)
class Later:
    why: str
    due_at: datetime
    may_exist: bool


@dataclass(frozen=True)
class Refused:
    why: str


@dataclass(frozen=True)
class Once:
    resend_after: timedelta
    pace: Pace | None

    async def send(
        self,
        look: Callable[[], Awaitable[str | None]],
        begin: Callable[[datetime], Awaitable[None]],
        write: Callable[[], Awaitable[str]],
        *,
        check_held: Callable[[], Awaitable[None]],
        since: datetime,
        may_exist: bool,
    ) -> Sent | Later | Refused:
        """`begin` is given the time at which to look again, should nothing more be recorded."""
        try:
            # Before a first send too: a store restored from a backup does not know what it sent.
            if found := await look():
                return Sent(found)
        except GitHubError as error:
            return _held_up(error, since, may_exist)
        except Exception as error:
            return self._after_fault(error, may_exist)
        if self.pace and (free_at := await self.pace.claim()):
            return Later("held back by pace_writes, to keep under GitHub's limits", free_at, may_exist=False)
        await begin(now() + self.resend_after)
        deadline = now() + max(self.resend_after / 2, _TIME_TO_LEAVE)

        async def still_ours() -> None:
            """A worker that stalled may wake after another took over, or just as one is about to."""
            await check_held()
            if now() > deadline:
                raise GitHubError(
                    Code.UNAVAILABLE, "The write was not sent in time, and is looked for first."
                )

        try:
            with fenced(still_ours):
                return Sent(await write())
        except DeniedError as error:
            return Refused(str(error))
        except GitHubError as error:
            if error.code is Code.UNAVAILABLE:  # It may exist, and may take a while to show.
                return Later(str(error), now() + self.resend_after, may_exist=True)
            return _held_up(error, since, may_exist=False)
        except Exception as error:
            return self._after_fault(error, may_exist=True)

    def _after_fault(self, error: Exception, may_exist: bool) -> Later:
        if isinstance(error, StoreError | SupersededError):  # Nothing can be recorded, or nothing may be.
            raise error
        log.exception("unexpected error")
        return Later(unexpected(error), now() + self.resend_after, may_exist)


def _held_up(error: GitHubError, since: datetime, may_exist: bool) -> Later | Refused:
    return (
        Later(str(error), next_try(since, now(), error), may_exist)
        if error.retryable
        else Refused(str(error))
    )
