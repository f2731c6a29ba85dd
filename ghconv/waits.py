"""Waits without holding up the event loop: for a child's output, and for work that can be called off.

Children are started with `subprocess.Popen`. The loop's own way would copy the whole worker for each of them,
and would give them sockets, which a command cannot open as /dev/stdout.
"""

import asyncio
import io
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

_CHUNK = 2**16
_SMALL_CHUNK, _SMALL_CHUNKS_AT_FULL_SPEED = 2**10, 200
_PAUSE_SECONDS = 0.01


async def readable(descriptor: int) -> None:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(descriptor)


async def read_up_to(descriptor: int, size: int) -> bytes:
    """Reads until the pipe is closed, or has given so many bytes."""
    content, small_chunks = io.BytesIO(), 0
    while content.tell() < size:
        await readable(descriptor)
        if not (chunk := os.read(descriptor, min(size - content.tell(), _CHUNK))):
            break
        content.write(chunk)
        if len(chunk) < _SMALL_CHUNK:
            small_chunks += 1
            # A loop around `echo` would otherwise wake the worker for each of millions of lines.
            if small_chunks > _SMALL_CHUNKS_AT_FULL_SPEED:
                await asyncio.sleep(_PAUSE_SECONDS)
    return content.getvalue()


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
