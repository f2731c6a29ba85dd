"""Does work under a watch that can call it off."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def watched(work: Callable[[], Awaitable[T]], watch: Callable[[], Awaitable[Exception]]) -> T:
    """If `watch` returns an error first, this cancels the work, waits for its end, and raises that error."""
    working, watching = asyncio.ensure_future(work()), asyncio.ensure_future(watch())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise watching.result()
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.gather(working, watching, return_exceptions=True)
