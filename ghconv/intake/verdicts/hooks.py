"""Defines how a feature takes part in a verdict. The decider knows the features only through these hooks."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol, TypeAlias

from sqlalchemy import Connection

from ghconv.domain.errors import GitHubError, NoVerdictYetError
from ghconv.domain.events import Event, Verdict
from ghconv.domain.people import Role
from ghconv.domain.tasks import Task, Work
from ghconv.domain.threads import Repo, Thread


@dataclass(frozen=True)
class Decision:
    """Holds a verdict, with the author's role and the work that they have asked for."""

    verdict: Verdict
    role: Role | None = None
    work: Work | None = None
    happening: str | None = None
    """What has happened, if the event is one in which nobody can ask for anything, such as a push."""


@dataclass(frozen=True, kw_only=True)
class Venue:
    """Describes a thread that a feature keeps for a purpose of its own, such as an issue in an inbox."""

    home: Repo
    """The repository whose settings apply there, and whose members may ask."""
    question_kind: str
    """The kind of task that answers a question there."""
    why_closed: str | None = None
    """Why nothing may be answered there at present. Edits and deletions are still followed."""


class Planner(Protocol):
    def __call__(self, *, role: Role, question: bool, edited: bool) -> Work:
        """Returns the work for a comment. With `question`, its text goes to the model."""


@dataclass(frozen=True, kw_only=True)
class ReadComment:
    """Holds what a comment says to the bot, and the way to turn that into work."""

    asks: bool
    """Whether it addresses the bot in a line that is no command."""
    has_commands: bool
    says_more: bool
    """Whether it has lines of its author's that do not address the bot."""
    plan: Planner

    @property
    def addressed(self) -> bool:
        return self.asks or self.has_commands


class Reaction(NamedTuple):
    """Holds a task that an event has set off, or `None` if it has not, and what the verdict says of that."""

    task: Task | None
    reason: str
    why_not: str | None = None
    """The cause alone, if no task was set off."""


React: TypeAlias = Callable[[Connection], list[Reaction]]
"""Adds the tasks that an event sets off. It runs in the transaction of the verdict."""


@dataclass(frozen=True, kw_only=True)
class VerdictHooks:
    """Holds one feature's part in every verdict. The hooks are called in this order, and each is optional."""

    put_off: Callable[[Event], tuple[str, datetime] | None] | None = None
    """Returns why an event is not decided yet, and when it will be."""
    claim_thread: Callable[[Thread], Awaitable[Venue | None]] | None = None
    """Returns the venue of a thread that is the feature's own."""
    judge: Callable[[Event], Awaitable[Decision | None]] | None = None
    """Decides the events that are the feature's own. Any other is decided as something that a person said."""
    read_comment: Callable[[str, str, Thread, Venue | None], ReadComment] | None = None
    """Reads a comment, given its text, the bot's name and where it stands. Exactly one feature has this."""
    consider: Callable[[Event], Awaitable[React]] | None = None
    """Looks up what an event sets off besides its author's request. It is not called in a claimed thread."""
    take_over: Callable[[Connection, Event, Decision], Decision] | None = None
    """May give an event to work that is under way, in the transaction of its verdict."""
    follow_up: Callable[[Event], Awaitable[None]] | None = None
    """Is given the event once its verdict is stored."""


@contextmanager
def looking_up(what: str) -> Iterator[None]:
    """Makes the verdict wait if GitHub fails within the block."""
    try:
        yield
    except GitHubError as error:
        raise NoVerdictYetError(f"{what} could not be looked up: {error}") from None
