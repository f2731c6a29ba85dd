"""One attempt at work that needs the model: counted first, and ended with a notice if it keeps failing."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ghconv.domain.clock import next_day, now
from ghconv.domain.errors import ModelError, OverBudgetError, StoreError
from ghconv.domain.messages import Message, StoredMessage
from ghconv.domain.posts import Purpose
from ghconv.engine.policy import MAX_CRASHES, MAX_FAILURES, next_turn
from ghconv.redaction import redact
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker import texts
from ghconv.worker.composing import compose
from ghconv.worker.crew import Crew
from ghconv.worker.setbacks import give_up, or_set_back

T = TypeVar("T")

_WATCH_SECONDS = 1


async def attempt(
    crew: Crew,
    stored: StoredMessage,
    settings: Settings,
    work: Callable[[StoredMessage], Awaitable[StoredMessage]],
    given: Sequence[Message],
) -> StoredMessage:
    """`given` are the texts from GitHub with which the model begins."""
    if stored.crashes + stored.was_cut_short >= MAX_CRASHES:
        summary = "I kept being interrupted"
        return await give_up(
            crew, stored, summary, f"{summary}: {MAX_CRASHES} attempts ended with the process."
        )
    stored = await crew.store.turns.begin(stored, given)
    return await or_set_back(crew, stored, _outcome(crew, stored, settings, work(stored)))


async def _outcome(
    crew: Crew, stored: StoredMessage, settings: Settings, work: Awaitable[StoredMessage]
) -> StoredMessage:
    store = crew.store
    try:
        return await work
    except OverBudgetError as error:
        if not error.resets:
            return await give_up(crew, stored, "it needs more than my budget for one request", str(error))
        text = (texts.DELAY if error.fits_a_day else texts.DELAY_UNTIL_RAISED).format(
            asker=texts.address(stored.message.author)
        )
        delay = replace(compose(Purpose.DELAY, text, stored.message, settings), until=next_day())
        return await store.turns.defer(stored, str(error), delay)
    except ModelError as error:
        why = redact(str(error), settings.secrets())
        if error.final or stored.failures + 1 >= MAX_FAILURES:
            return await give_up(crew, stored, error.summary, why)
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
