"""Makes checks just before a write leaves this process, whichever code began it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ghconv.domain.errors import DeniedError


@dataclass
class Fence:
    """Holds the check that each write must pass, such as that its effect is still ours to send."""

    check: Callable[[], Awaitable[None]]
    was_reached: bool = False
    """Says whether a write has been begun. Until then, a failure has surely written nothing."""


_fence: ContextVar[Fence | None] = ContextVar("fence", default=None)
_only_reading = ContextVar("only_reading", default=False)


@contextmanager
def fenced(check: Callable[[], Awaitable[None]]) -> Iterator[Fence]:
    """Lets a write within the block go out only if `check` does not raise."""
    token = _fence.set(fence := Fence(check))
    try:
        yield fence
    finally:
        _fence.reset(token)


@contextmanager
def past_the_fence() -> Iterator[None]:
    """Lets out a write that only clears up after ourselves, which a worker owes even once it is too late."""
    token = _fence.set(None)
    try:
        yield
    finally:
        _fence.reset(token)


async def check_fence() -> None:
    """Makes the fence's check. Our transport calls this just before it sends anything but a GET."""
    if fence := _fence.get():
        await fence.check()
        fence.was_reached = True


@contextmanager
def only_reading() -> Iterator[None]:
    """Refuses every write within the block."""
    token = _only_reading.set(True)
    try:
        yield
    finally:
        _only_reading.reset(token)


def begin_write() -> None:
    """Raises where writes are refused, and otherwise notes that one begins. The runtime calls this."""
    if _only_reading.get():
        raise DeniedError("a tool can write only through the gate")
    if fence := _fence.get():  # A provider from another package does not call `check_fence`.
        fence.was_reached = True
