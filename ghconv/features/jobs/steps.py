"""Decides what a job does next. Nothing here does I/O, and the model's word counts for nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeAlias

from ghconv.domain.effects import Effect, EffectState
from ghconv.features.jobs.heads import Inspection
from ghconv.features.jobs.job import Cause, Job, carries_the_work, counted, spent_in
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.wording import check_names, dollars, in_words, names
from ghconv.settings.schema import JobSettings
from ghconv.text.code import code_span
from ghconv.text.counts import some

MOST_OTHER_TURNS = 20
"""How many turns may answer comments, or go on after an approval, besides the rounds that count."""
A_WORD = "a member's word"
_A_COMMENT = Cause(has_comments=True)
_CHECKS_END_WITHIN_HOURS = 2


@dataclass(frozen=True)
class Await:
    what: str
    state: JobState = JobState.WAITING
    until: datetime | None = None
    """When to look again at the latest, whatever the pace."""
    advice: str = ""
    """What a person can do, if the job cannot get past this by itself. Its asker is then told, once."""


@dataclass(frozen=True)
class Begin:
    cause: Cause


@dataclass(frozen=True)
class Stop:
    why: str
    left: str = ""
    """What is left to do, if more is known of that than the job's state tells."""
    is_news: bool = True
    is_erased: bool = False
    """Whether all that the model has made of it must go."""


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


def limit_reached(job: Job, limits: JobSettings, cause: Cause = _A_COMMENT) -> str | None:
    """Says which limit allows no round for this cause, if one does. One that goes on was counted already."""
    rounds = job.rounds_since_the_order
    that_count = len(counted(rounds))
    if (spent_in(rounds).usd or 0) >= limits.usd:
        return f"it has reached its limit of {dollars(limits.usd)}"
    if job.pull and that_count >= limits.rounds and not cause.goes_on:
        return f"it has reached its limit of {some(limits.rounds, 'round')}"
    if len(rounds) - that_count >= MOST_OTHER_TURNS and not cause.is_a_failure:
        return f"it has taken {MOST_OTHER_TURNS} turns besides its rounds"
    return None


def step_from_rounds(job: Job, limits: JobSettings, heard: Heard) -> Step | None:
    """Decides from the rounds so far and their writes. `None` leaves it to the pull request's head."""
    if running := job.running:
        return Await(in_words(running.cause, job), JobState.WORKING)
    unsettled = [effect for effect in job.writes if not effect.state.settled]
    if any(effect.state is not EffectState.WAITING for effect in unsettled):
        return Await("what was approved", JobState.WORKING)
    if not (rounds := job.rounds_since_the_order):
        return None if _is_built(job) else _within_limits(job, limits, Cause(is_the_order=True))
    last, decided = rounds[-1], job.untold_decisions(rounds)
    if not last.is_done:
        return Stop("its last turn has failed" if last.task.error else "its last turn was stopped")
    heard = _as_far_as_allowed(heard, job, limits)
    if unsettled and not heard:
        return Await("a member's approval")
    # A turn that broke off before it heard of an earlier decision would only break off again.
    to_go_on_from = job.untold_decisions([last]) if last.broken_off else decided
    if not unsettled and any(map(_calls_for_going_on, to_go_on_from)):
        return _within_limits(job, limits, Cause(goes_on=True))
    if last.broken_off and not (last.pushed and last.is_in_a_pull):
        return Stop(last.broken_off)
    turned_down = [each for each in decided if carries_the_work(each) and _was_turned_down(each)]
    if not heard and (last.waits_for_a_word or turned_down or not _is_built(job)):
        return _wait_for_a_word(job, limits, turned_down)
    # While a write waits, what is wrong at the head has had its round, and only the comments need one.
    if unsettled or not _is_built(job):
        return _within_limits(job, limits, _A_COMMENT)
    return None


def _wait_for_a_word(job: Job, limits: JobSettings, turned_down: Sequence[Effect]) -> Await | Stop:
    if why := limit_reached(job, limits):
        return Stop(why)
    if any(each.state is EffectState.EXPIRED for each in turned_down):
        return Await(A_WORD, advice="Nobody approved its work in time. Mention me, and it asks again.")
    return Await(A_WORD)


def step_from_head(
    job: Job, limits: JobSettings, heard: Heard, found: Inspection, *, base: str, failures: str, at: datetime
) -> Step:
    """Decides from how the head stands at a time. `failures` is the digest of what fails there."""
    head, order = found.head, job.order
    wants_a_turn = order.has_words or order.has_open_review or has_unfinished_work(job)
    cause = Cause(
        is_the_order=not job.rounds_since_the_order,
        has_comments=bool(_as_far_as_allowed(heard, job, limits)),
        has_conflicts=head.has_conflicts and not found.is_running,
        failed=check_names(found.failed),
        inherited=tuple(check.name for check in found.inherited),
        was_inherited=job.head is not None and any(each.name in job.head.inherited for each in found.failed),
        failures=failures,
        head=head.sha,
    )
    if cause.has_comments or (cause.is_the_order and wants_a_turn):
        return _within_limits(job, limits, cause)
    if cause.is_a_failure and _has_failed_twice_at(job, failures):
        return Stop("two rounds in a row have changed nothing about the failures", in_words(cause, job))
    if cause.is_a_failure:
        return _within_limits(job, limits, cause)
    if found.is_running or found.may_gain_checks_until:
        return _wait_for_the_checks(job, found, at)
    return _what_keeps_it_from_green(found, base) or Conclude()


def _has_failed_twice_at(job: Job, failures: str) -> bool:
    """Says whether the last two rounds have each set out from these very failures."""
    tries = [each for each in job.rounds_since_the_order if not (each.cause.goes_on or each.waits_for_a_word)]
    return [each.cause.failures for each in tries[-2:]] == [failures, failures]


def _wait_for_the_checks(job: Job, found: Inspection, at: datetime) -> Await:
    """Tells of a check that takes very long. Some stay pending until a draft is ready, or has a review."""
    waits = Await(f"the checks of {found.head.sha[:7]}", until=found.may_gain_checks_until)
    unended = check_names([check for check in found.checks.items if not check.has_ended])
    has_waited_long = job.reason == waits.what and at - job.since >= timedelta(hours=_CHECKS_END_WITHIN_HOURS)
    if not (unended and has_waited_long):
        return waits
    late = f"After {_CHECKS_END_WITHIN_HOURS} hours, {names(unended)} had no result"
    return replace(waits, advice=f"{late}, and may be waiting for a person.")


def _what_keeps_it_from_green(found: Inspection, base: str) -> Await | None:
    """Returns what is wrong at a head whose checks have ended, and that no round could mend."""
    sha = found.head.sha[:7]
    if held := check_names([check for check in found.checks.items if check.needs_a_person]):
        advice = "No commit mends a check that asks for a person, as for the approval of a workflow."
        return Await(f"a person to see to {names(held)} at {sha}", advice=advice)
    if inherited := check_names(found.inherited):
        what = f"{names(inherited)} to be mended on {code_span(base)}, since at {sha} nothing else fails"
        return Await(what, advice="To have it mended here instead, mention me and say so.")
    if found.checks.may_hide_failures:
        advice = "Until then I cannot call it green."
        return Await(f"the right to read all the checks of {sha}", advice=advice)
    if not found.passed:
        advice = "If there is no CI, or if CI skips drafts, the rest is up to you."
        return Await(f"a check to run, since no checks have run at {sha}", advice=advice)
    return None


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
    return has_pushed or not last.is_in_a_pull


def _is_built(job: Job) -> bool:
    """Says whether the next round is in the pull request, and not still in the issue."""
    return job.pull is not None and (begins_anew(job) or job.rounds[-1].is_in_a_pull)


def _within_limits(job: Job, limits: JobSettings, cause: Cause) -> Begin | Stop:
    if why := limit_reached(job, limits, cause):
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
