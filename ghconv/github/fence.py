"""Makes checks just before a write leaves this process, whichever code began it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ghconv.domain.errors import DeniedError

_check: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("fence", default=None)
_only_reading = ContextVar("only_reading", default=False)


@contextmanager
def fenced(check: Callable[[], Awaitable[None]]) -> Iterator[None]:
    """Lets a write within the block go out only if `check` does not raise."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


async def check_fence() -> None:
    if check := _check.get():
        await check()


@contextmanager
def only_reading() -> Iterator[None]:
    """Refuses every write within the block."""
    token = _only_reading.set(True)
    try:
        yield
    finally:
        _only_reading.reset(token)


def refuse_if_only_reading() -> None:
    if _only_reading.get():
        raise DeniedError("a tool can write only through the gate")
