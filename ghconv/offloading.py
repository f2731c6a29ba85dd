"""Keeps long work from holding up the event loop, which the webhook and every conversation share."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# The loop lets go of Python's lock for each query and each packet. By default it would then wait 5 ms for a
# busy thread to hand the lock back, hundreds of times in one turn.
_SWITCH_SECONDS = 0.0002
_SLICE_SECONDS = 0.002  # Another turn waits this long at each of its own hundred steps.


async def off_loop(size: int, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`size` is the length of the text. Work waits only behind texts of about the same length."""
    return await asyncio.wrap_future(_thread_for(len(str(max(size, 100)))).submit(work, *args, **kwargs))


async def yielding(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets other work go on now and then, in a long loop whose own awaits may never wait."""
    yield_at = time.monotonic() + _SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() > yield_at:
            await asyncio.sleep(0)
            yield_at = time.monotonic() + _SLICE_SECONDS


@cache
def _thread_for(digits: int) -> ThreadPoolExecutor:
    sys.setswitchinterval(_SWITCH_SECONDS)
    return ThreadPoolExecutor(1, f"text-{digits}")
