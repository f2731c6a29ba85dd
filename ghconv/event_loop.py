"""Keeps long work from holding up the event loop, which the webhook and every conversation share."""

import asyncio
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# The loop lets go of Python's lock for each query and each packet. By default it would then wait 5 ms for a
# busy thread to hand the lock back, hundreds of times in one turn.
_SWITCH_SECONDS = 0.0002
_SLICE_SECONDS = 0.002  # Another turn waits this long at each of its own hundred steps.


async def off_loop(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs work that grows with a text in a thread."""
    return await asyncio.wrap_future(_threads().submit(work, *args, **kwargs))


async def on_second_loop(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that does long work between its waits. Its connections belong to that loop."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _second_loop()))


async def yielding(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets other work go on now and then, in a long loop whose own awaits may never wait."""
    yield_at = time.monotonic() + _SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() > yield_at:
            await asyncio.sleep(0)
            yield_at = time.monotonic() + _SLICE_SECONDS


@cache
def _threads() -> ThreadPoolExecutor:
    """Returns a pool with so many threads that short work never waits in line behind long work."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    return ThreadPoolExecutor(64, "text")


@cache
def _second_loop() -> asyncio.AbstractEventLoop:
    sys.setswitchinterval(_SWITCH_SECONDS)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="second-loop", daemon=True).start()
    return loop
