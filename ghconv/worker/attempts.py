"""One attempt at work that needs the model: counted first, and ended with a notice if it keeps failing."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ghconv.domain.clock import now
from ghconv.domain.errors import ModelError, StoreError
from ghconv.domain.messages import StoredMessage
from ghconv.rules.patience import MAX_CRASHES, MAX_FAILURES, next_turn
from ghconv.rules.secrets import redact
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker.composing import compose_notice

T = TypeVar("T")

_WATCH_SECONDS = 1


async def attempt(
    store: Store,
    stored: StoredMessage,
    settings: Settings,
    work: Callable[[StoredMessage], Awaitable[StoredMessage]],
) -> StoredMessage:
    try:
        if stored.crashes + stored.was_cut_short >= MAX_CRASHES:
            raise ModelError(
                "I kept being interrupted", f"{MAX_CRASHES} attempts ended with the process.", final=True
            )
        stored = await store.turns.begin(stored)
        return await work(stored)
    except ModelError as error:
        why = redact(str(error), settings.secrets())
        if error.final or stored.failures + 1 >= MAX_FAILURES:
            return await store.turns.give_up(
                stored, why, compose_notice(stored.message, error.summary, settings)
            )
        return await store.turns.stumble(
            stored, why, next_turn(stored.failures + 1, now(), error.retry_after)
        )


async def while_held(store: Store, stored: StoredMessage, work: Coroutine[Any, Any, T]) -> T:
    """Ends the work soon after its message is stopped or taken over, by whichever process."""
    task = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([task], timeout=_WATCH_SECONDS))[0]:
            with suppress(StoreError):
                await store.queue.check_held(stored)
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
