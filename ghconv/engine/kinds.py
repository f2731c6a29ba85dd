"""What a feature subclasses to declare a kind of effect, and what the outbox gives that kind."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from ghconv.db.database import Database
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.operations import Operation
from ghconv.domain.threads import Repo
from ghconv.settings import LiveSettings

if TYPE_CHECKING:  # A command that only reads the store does without the HTTP client.
    from ghconv.access.roles import Bot
    from ghconv.github import GitHub


class Closable(Protocol):
    async def aclose(self) -> None: ...


T = TypeVar("T")
Resource = TypeVar("Resource", bound=Closable)


class Resources(Protocol):
    def __call__(self, kind: type[Resource], /) -> Resource:
        """Returns the process's one object of a class, such as a feature's pool of connections."""


@dataclass(frozen=True, kw_only=True)
class SendContext:
    """What every kind of effect is given in order to look for a write and to send it."""

    github: "GitHub"
    live: LiveSettings
    database: Database
    bot: "Bot"
    check_thread: Callable[[int], Awaitable[None]]
    """Takes a thread's id, and raises if that thread has moved."""
    resource: Resources
    repo_as_read: Repo | None = None
    """The effect's repository, if its turn or this attempt has read that already."""
    answers: dict[object, Any] | None = None
    """What `once` has read. The outbox begins it anew for each attempt."""

    async def once(self, read: Callable[..., Awaitable[T]], *arguments: Hashable) -> T:
        """Makes a read that both `look` and `send` need only once, since the one follows the other."""
        if self.answers is None:
            return await read(*arguments)
        if (key := (read, *arguments)) not in self.answers:
            self.answers[key] = await read(*arguments)
        return cast(T, self.answers[key])


@dataclass(frozen=True)
class Answered:
    """How a write has ended whose receiver answers in words of its own."""

    state: EffectState
    outcome: str
    result: str | None
    """The receiver's words. They are for the model, and are never posted."""
    operation: Operation | None = None
    """The operation with what else it has brought back, if anything. It is stored along with the outcome."""


@dataclass(frozen=True, kw_only=True)
class Sendable(Operation, ABC):
    """A kind of effect. `Operation` lists the properties that it can declare.

    Both methods raise `DeniedError` to give a write up with a reason, and leave other errors to the outbox.
    """

    @abstractmethod
    async def look(self, effect: Effect, context: SendContext) -> str | None:
        """Returns the outcome if the write was made already, or `None` to have it sent.

        It runs before each send, since a process can be killed after its write has arrived. If a repeat is
        harmless, always return `None`.
        """

    @abstractmethod
    async def send(self, effect: Effect, context: SendContext) -> str | Answered:
        """Makes the write, and returns its outcome: as a rule, the address of what was written."""
