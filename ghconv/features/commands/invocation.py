"""Defines what a command is handed when it runs, and collects what a comment's commands have to say."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ghconv.access.provenance import FROM_MEMBERS, Provenance
from ghconv.domain.effects import Effect, EffectState, NewEffect, effect_key
from ghconv.domain.messages import Message
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread
from ghconv.engine.effects import Effects
from ghconv.engine.kinds import Sendable
from ghconv.features.commands.table import Command

if TYPE_CHECKING:
    from ghconv.features.feature import Services


@dataclass(frozen=True)
class Subject:
    """Names the thread that a command or a turn is about. In an inbox's issue, that is the pull request."""

    thread_id: int
    thread: Thread
    question_kind: str | None = None
    """The kind of task that answers questions in the stand-in, such as the inbox's issue, if there is one."""
    why_not_here: str | None = None
    """The refusal that commands get if the stand-in is out of use, as an issue in a former inbox is."""


@dataclass(frozen=True)
class Held:
    """Counts things of one sort that wait for a person in a thread, and that `/approve` does not decide."""

    label: str
    """What `/status` calls them."""
    count: int
    advice: str
    """What to write instead, for somebody who has tried `/approve`."""


@dataclass(frozen=True, kw_only=True)
class CommandHooks:
    """Holds a feature's part in the running of every command. Each hook is optional."""

    question_kind: str | None = None
    """The kind of task that answers a question in an ordinary thread. Exactly one feature has this."""
    subject_of: Callable[["Services", Thread], Awaitable[Subject | None]] | None = None
    """Returns the thread that another stands for, if it stands for one."""
    held_in: Callable[["Services", int], Awaitable[Held]] | None = None
    """Counts what it holds for a person in the thread with this id."""
    status: Callable[["Invocation"], Awaitable[str | None]] | None = None
    """Returns a line for `/status`, if it has lasting work in the thread."""
    stop: Callable[["Invocation"], Awaitable[str | None]] | None = None
    """Stops that work for a `/stop`, and returns what the reply says of it, if there was any."""
    take_question: Callable[["Services", Task], Awaitable[bool]] | None = None
    """Gives that work the words beside a comment's commands, in place of a turn. Returns whether it has."""
    texts_after_edit: Callable[["Services", Message], Awaitable[Mapping[str, str]]] | None = None
    """Is given an edited comment, and maps each text that its commands have kept to what that says now.

    A text that is left out is erased.
    """


def usual_question_kind(services: "Services") -> str:
    (kind,) = (hooks.question_kind for hooks in command_hooks(services) if hooks.question_kind)
    return kind


async def subject_of(services: "Services", task: Task) -> Subject:
    """Returns the thread that a task's thread stands for, or else that thread itself."""
    for hooks in command_hooks(services):
        if hooks.subject_of and (subject := await hooks.subject_of(services, task.thread)):
            return subject
    return Subject(task.thread_id, task.thread)


def command_hooks(services: "Services") -> Sequence[CommandHooks]:
    return [feature.command_hooks for feature in services.features]


@dataclass
class Report:
    """Collects what a comment's commands have to say, for its one reply."""

    lines: list[str] = field(default_factory=list)
    writes: list[Effect] = field(default_factory=list)
    """The effects whose outcomes it tells, once all of them have one."""
    evidence: str = ""
    """Text that is clean already, and is posted as it is."""
    provenance: Provenance = FROM_MEMBERS
    """Whose text the reply holds. If that is private, the reply goes only to a private repository."""
    has_failed_objection: bool = False
    """Whether an objection did not run, so that "all that is left" is more than its author meant."""

    @property
    def text(self) -> str:
        return "\n\n".join([*map(_outcome, self.writes), *self.lines])


def _outcome(effect: Effect) -> str:
    name = f"`{effect.tool}` ({effect.id})" if effect.waits_because else f"`{effect.tool}`"
    if effect.state is EffectState.DENIED:
        return f"{name} is denied, and will not run."
    return f"{name} {'is done' if effect.state is EffectState.DONE else 'failed'}: {effect.outcome}"


@dataclass(frozen=True)
class Invocation:
    """Holds one command that runs, with all that it needs."""

    services: "Services"
    task: Task
    command: Command
    report: Report
    live: LiveThread | None = None
    """The thread as it stands, unless the command does not read it or is being restored."""

    @property
    def comment(self) -> Message:
        """The comment that holds the command."""
        assert self.task.event
        return self.task.event.message

    @property
    def login(self) -> str:
        """The login of the command's author."""
        return self.task.principal.account.login

    def say(self, paragraph: str) -> None:
        """Adds a paragraph to the comment's reply."""
        self.report.lines.append(paragraph)

    def refuse(self, why: str) -> None:
        """Says why the command has done nothing."""
        self.say(why)
        if self.command.spec.objects:
            self.report.has_failed_objection = True

    async def write(self, operation: Sendable, subject: Subject | None = None) -> None:
        """Orders a write, which needs no approval and is sent once. The reply waits to tell its outcome."""
        subject = subject or Subject(self.task.thread_id, self.task.thread)
        new = NewEffect(
            key=effect_key(self.task.key, operation),
            thread=str(subject.thread.ref),
            asker=self.login,
            tool=f"/{self.command.name}",
            operation=operation,
        )
        effect = await Effects(self.services.database).enqueue(new, subject.thread_id, self.task)
        self.report.writes.append(effect)

    async def subject(self) -> Subject:
        return await subject_of(self.services, self.task)

    async def held(self) -> list[Held]:
        """Returns the sorts of things, other than writes, of which some wait for a person here."""
        services, subject = self.services, await self.subject()
        sorts = [
            await each.held_in(services, subject.thread_id)
            for each in command_hooks(services)
            if each.held_in
        ]
        return [held for held in sorts if held.count]
