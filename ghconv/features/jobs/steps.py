"""Decides what a job does next. Nothing here does I/O, and the model's word counts for nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeAlias

from ghconv.domain.checks import Check
from ghconv.domain.effects import Effect, EffectState
from ghconv.features.jobs.heads import Inspection
from ghconv.features.jobs.job import Cause, Job, carries_the_work, counted, spent_in
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.wording import dollars, in_words, names
from ghconv.settings.schema import JobSettings
from ghconv.text.code import code_span
from ghconv.text.counts import some

MOST_OTHER_TURNS = 20
"""How many turns may answer comments, or go on after an approval, besides the rounds that count."""
A_WORD = "a member's word"


@dataclass(frozen=True)
class Await:
    what: str
    state: JobState = JobState.WAITING
    until: datetime | None = None
    """When to look again at the latest, whatever the pace."""
    is_news: bool = False
    """Whether the job cannot get past this by itself, so that its asker is told."""


@dataclass(frozen=True)
class Begin:
    cause: Cause


@dataclass(frozen=True)
class Stop:
    why: str
    left: str = ""
    """What is left to do, if more is known of that than the job's state tells."""
    is_news: bool = True


@dataclass(frozen=True)
class Conclude:
    """The head is green and merges cleanly."""


Step: TypeAlias = Await | Begin | Stop | Conclude


@dataclass(frozen=True)
class Heard:
    """Says what members have written to a job since its last round."""

    request: bool = False
    """A comment that addresses the bot. If the job cannot answer it, an ordinary turn does."""
    review: bool = False

    def __bool__(self) -> bool:
        return self.request or self.review


def limit_reached(job: Job, limits: JobSettings, *, goes_on: bool = False) -> str | None:
    """Says which limit allows no further round, if one does. One that `goes_on` has been counted already."""
    rounds = job.rounds_since_the_order
    if (spent_in(rounds).usd or 0) >= limits.usd:
        return f"it has reached its limit of {dollars(limits.usd)}"
    if job.pull and not goes_on and len(counted(rounds)) >= limits.rounds:
        return f"it has reached its limit of {some(limits.rounds, 'round')}"
    if len(rounds) >= limits.rounds + MOST_OTHER_TURNS:
        return f"it has taken {len(rounds)} turns"
    return None


def step_from_rounds(job: Job, limits: JobSettings, heard: Heard) -> Step | None:
    """Decides from the rounds so far and their writes. `None` leaves it to the pull request's head."""
    if running := job.running:
        return Await(in_words(running.cause, job), JobState.WORKING)
    unsettled = [effect for effect in job.writes if not effect.state.settled]
    if any(effect.state is not EffectState.WAITING for effect in unsettled):
        return Await("what was approved", JobState.WORKING)
    is_built = _is_built(job)
    if not (rounds := job.rounds_since_the_order):
        return None if is_built else _within_limits(job, limits, Cause(is_the_order=True))
    last, decided = rounds[-1], job.untold_decisions(rounds)
    if not last.is_done:
        return Stop("its last turn has failed" if last.task.error else "its last turn was stopped")
    heard = _as_far_as_allowed(heard, job, limits)
    if unsettled and not heard:
        return Await("a member's approval")
    if not unsettled and any(map(_calls_for_going_on, decided)):
        return _within_limits(job, limits, Cause(goes_on=True))
    if last.broken_off and not (last.pushed and last.task.thread.is_pull):
        return Stop(last.broken_off)
    was_turned_down = any(carries_the_work(each) and _was_turned_down(each) for each in decided)
    if not heard and (last.waits_for_a_word or was_turned_down or not is_built):
        why = limit_reached(job, limits)
        return Stop(why) if why else Await(A_WORD)
    return None if is_built else _within_limits(job, limits, Cause(has_comments=True))


def step_from_head(
    job: Job, limits: JobSettings, heard: Heard, found: Inspection, *, base: str, failures: str
) -> Step:
    """Decides from how the head stands. `failures` is the digest of what fails there."""
    head, order = found.head, job.order
    wants_a_turn = order.has_words or order.has_open_review or has_unfinished_work(job)
    cause = Cause(
        is_the_order=not job.rounds_since_the_order,
        has_comments=bool(_as_far_as_allowed(heard, job, limits)),
        has_conflicts=head.has_conflicts and not found.is_running,
        failed=_names_of(found.failed),
        inherited=_names_of(found.inherited),
        failures=failures,
        head=head.sha,
    )
    if cause.has_comments or (cause.is_the_order and wants_a_turn):
        return _within_limits(job, limits, cause)
    if cause.is_a_failure:
        latest = [each.cause.failures for each in job.rounds_since_the_order if not each.cause.goes_on][-2:]
        if latest == [failures, failures]:
            return Stop("two rounds in a row have changed nothing about the failures", in_words(cause, job))
        return _within_limits(job, limits, cause)
    at = head.sha[:7]
    if found.is_running or found.may_gain_checks_until:
        return Await(f"the checks of {at}", until=found.may_gain_checks_until)
    if found.inherited:
        return Await(
            f"{names(cause.inherited)} to be mended on {code_span(base)}, since at {at} nothing else fails",
            is_news=True,
        )
    if found.checks.may_hide_failures:
        return Await(f"the right to read all the checks of {at}", is_news=True)
    if not found.passed:
        return Await(f"a check to run, since there are no checks that have run at {at}", is_news=True)
    return Conclude()


def has_unfinished_work(job: Job) -> bool:
    """Says whether the latest session holds work that a new one would lose."""
    if not job.rounds:
        return False
    last = job.rounds[-1]
    session = [each for each in job.rounds if each.session == last.session]
    if not last.is_done or last.broken_off or last.waits_for_a_word:
        return True
    if any(not effect.state.settled for each in session for effect in each.writes):
        return True
    decided = job.untold_decisions(session)
    return any(
        _calls_for_going_on(each) or (carries_the_work(each) and _was_turned_down(each)) for each in decided
    )


def begins_anew(job: Job) -> bool:
    """Says whether the next round has a new session. One lasts until its work is on the pull request.

    So a round's prompt stays short, and nothing that an earlier session has read can steer it.
    """
    if not job.rounds:
        return True
    if job.pull is None or has_unfinished_work(job):
        return False
    last = job.rounds[-1]
    has_pushed = any(each.pushed for each in job.rounds if each.session == last.session)
    return has_pushed or not last.task.thread.is_pull


def _is_built(job: Job) -> bool:
    """Says whether the next round is in the pull request, and not still in the issue."""
    return job.pull is not None and (begins_anew(job) or job.rounds[-1].task.thread.is_pull)


def _within_limits(job: Job, limits: JobSettings, cause: Cause) -> Begin | Stop:
    if why := limit_reached(job, limits, goes_on=cause.goes_on):
        return Stop(why, in_words(cause, job) if job.pull else "")
    return Begin(cause)


def _as_far_as_allowed(heard: Heard, job: Job, limits: JobSettings) -> Heard:
    """Leaves a request to an ordinary turn once a limit is reached, so that a question stops no job."""
    return replace(heard, request=False) if limit_reached(job, limits) else heard


def _calls_for_going_on(decided: Effect) -> bool:
    """Says whether the model must hear of a write's end. An approved commit can fail after a push."""
    if decided.operation.CONTINUES_ITS_TURN:
        return decided.state not in (EffectState.EXPIRED, EffectState.REPLACED)
    return carries_the_work(decided) and decided.state is EffectState.FAILED


def _was_turned_down(decided: Effect) -> bool:
    return decided.state in (EffectState.DENIED, EffectState.EXPIRED)


def _names_of(checks: Sequence[Check]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check.name for check in checks))
