"""Describes a job and its rounds, as the store has them at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

from ghconv.access.provenance import Provenance
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.messages import Message
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.features.coding.pulls import NewPull
from ghconv.features.coding.series import Series
from ghconv.features.jobs.states import JobState
from ghconv.settings.schema import JobSettings


@dataclass(frozen=True, kw_only=True)
class Order:
    """Holds what a `/finish` has asked for, apart from the words of its comment. Its task stores this."""

    has_words: bool = False
    """Whether it says more than the command."""
    rule_words: str = ""
    """What follows the command, if a rule has given it."""
    wants_a_plan: bool = False
    has_open_review: bool = False
    """Whether a member's review of the pull request had no answer yet."""


@dataclass(frozen=True, kw_only=True)
class Head:
    """Holds what a job remembers of its pull request's head from one look to the next."""

    sha: str
    seen_at: datetime
    checks: tuple[str, ...] = ()
    earlier_checks: tuple[str, ...] = ()
    """The names of the checks that the head before it had, and that are likely to report on this one too."""
    merged_with: str = ""
    """The commit of the base with which git has last tried to merge it."""
    has_conflicts: bool = False
    inherited: tuple[str, ...] = ()
    """The names of its failures that the base had too, when that last had a result for them."""


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Says what a round is to answer."""

    is_the_order: bool = False
    goes_on: bool = False
    """Whether it only continues the round before it, one of whose writes has been decided on."""
    has_comments: bool = False
    has_conflicts: bool = False
    failed: tuple[str, ...] = ()
    """The names of the checks that fail at the head, and not on the base."""
    inherited: tuple[str, ...] = ()
    """The names of those that fail on the base too."""
    was_inherited: bool = False
    """Whether the base had one of the failures until now, so that a merge may mend it."""
    failures: str = ""
    """A digest of how the checks fail and of the conflict, which tells whether a round has changed either."""
    head: str = ""

    @property
    def is_a_failure(self) -> bool:
        return bool(self.failed or self.has_conflicts)


@dataclass(frozen=True, kw_only=True)
class Round:
    """Holds one turn of a job. Not each of them counts against its limit: see `counted`."""

    task: Task
    parent_id: int
    """The job's task when this round began. Each `/finish` brings a new one, with limits of its own."""
    session: str
    cause: Cause
    told: frozenset[str]
    """The keys of the comments and of the writes' outcomes that it has been told."""
    waits_for_a_word: bool
    """Whether it only plans, so that nothing more is done until a member has answered."""
    summary: str
    """The model's last words, cleaned for posting."""
    broken_off: str | None
    writes: Sequence[Effect]
    spent: Usage
    written_off: float
    """The part of its cost that is for calls which broke off, and that the turn's own count leaves out."""

    @property
    def is_done(self) -> bool:
        return self.task.state is TaskState.DONE

    @property
    def is_in_a_pull(self) -> bool:
        return self.task.thread.is_pull

    @property
    def has_committed(self) -> bool:
        return any(isinstance(effect.operation, Series) for effect in self.writes)

    @property
    def pushed(self) -> list[Series]:
        made = (effect.operation for effect in self.writes if effect.state is EffectState.DONE)
        return [operation for operation in made if isinstance(operation, Series)]


class Countable(Protocol):
    """Has all that decides whether a round counts, so that a list of jobs need not load whole rounds."""

    @property
    def cause(self) -> Cause: ...
    @property
    def is_in_a_pull(self) -> bool: ...
    @property
    def has_committed(self) -> bool: ...


AnyRound = TypeVar("AnyRound", bound=Countable)


def counted(rounds: Sequence[AnyRound]) -> list[AnyRound]:
    """Returns the rounds that count against the limit: those in a pull request that mend or commit.

    So neither the build nor an answer to a question counts. One that only goes on is part of the one before.
    """
    found: list[AnyRound] = []
    first = None
    for each in rounds:
        if first is None or not each.cause.goes_on:
            first = each
        if first.is_in_a_pull and (first.cause.is_a_failure or each.has_committed) and first not in found:
            found.append(first)
    return found


def spent_in(rounds: Sequence[Round]) -> Usage:
    costs = [each.spent.usd for each in rounds if each.spent.usd is not None]
    return Usage(
        name=None,
        calls=sum(each.spent.calls for each in rounds),
        tokens=sum(each.spent.tokens for each in rounds),
        usd=sum(costs) if costs else None,
        unpriced_tokens=sum(each.spent.unpriced_tokens for each in rounds),
    )


def carries_the_work(effect: Effect) -> bool:
    return isinstance(effect.operation, Series | NewPull)


@dataclass(frozen=True, kw_only=True)
class Job:
    id: int
    thread_id: int
    thread: Thread
    """The issue or the pull request in which it was first asked for."""
    pull_id: int | None
    pull: Thread | None
    task: Task
    """The task that looks and waits. It is in the thread of the latest `/finish`, and runs for its author."""
    order: Order
    ordered_by: Message
    """The comment with that `/finish`, or the act that has set its rule off."""
    state: JobState
    reason: str
    """What it works on, what it waits for, or why it has stopped."""
    since: datetime
    """When its state or its reason last changed."""
    branch: str | None
    head: Head | None
    provenance: Provenance
    """What its latest session has read. Private text counts from any of its sessions."""
    plan: str
    rounds: Sequence[Round]

    @property
    def asker(self) -> str:
        return self.task.principal.account.login

    @property
    def topic(self) -> str:
        """The topic for which the members' comments to it wait."""
        return f"job:{self.id}"

    @property
    def is_over(self) -> bool:
        return self.state is JobState.STOPPED

    @property
    def running(self) -> Round | None:
        return next((each for each in self.rounds if not each.task.state.ended), None)

    @property
    def rounds_since_the_order(self) -> list[Round]:
        return [each for each in self.rounds if each.parent_id == self.task.id]

    @property
    def writes(self) -> list[Effect]:
        return [effect for each in self.rounds for effect in each.writes]

    @property
    def told(self) -> set[str]:
        """The keys of all that its finished rounds have been told."""
        return {key for each in self.rounds if each.is_done for key in each.told}

    def untold_decisions(self, rounds: Sequence[Round]) -> list[Effect]:
        """Returns those writes of some rounds that waited, and whose end no round has heard of."""
        told = self.told
        waited = (effect for each in rounds for effect in each.writes if effect.waits_because)
        return [effect for effect in waited if effect.state.settled and effect.key not in told]

    def ends_at(self, limits: JobSettings) -> datetime:
        return self.task.stored_at + timedelta(days=limits.days)
