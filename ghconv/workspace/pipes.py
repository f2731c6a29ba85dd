"""Reads from a child process without holding up the event loop.

Children are started with `subprocess.Popen`. The loop's own way would copy the whole worker for each of them,
and would give them sockets, which a command cannot open as /dev/stdout.
"""

import asyncio
import os


async def readable(descriptor: int) -> None:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(descriptor)


async def read_up_to(descriptor: int, size: int) -> bytes:
    """Reads until the pipe is closed, or has given so many bytes."""
    content = bytearray()
    while len(content) < size:
        await readable(descriptor)
        if not (chunk := os.read(descriptor, min(size - len(content), 2**16))):
            break
        content += chunk
    return bytes(content)
