"""A last check, made after every wait of ours and just before a write leaves this process."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("fence", default=None)


@contextmanager
def fenced(check: Callable[[], Awaitable[None]]) -> Iterator[None]:
    """Within it, a write is made only if `check` does not raise."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


async def pass_fence() -> None:
    if check := _check.get():
        await check()
