"""Puts a job's facts into words. All of them are code's own, and a name from the forge is shown as code."""

from collections.abc import Sequence

from ghconv.domain.checks import Check
from ghconv.domain.spend import Usage
from ghconv.features.jobs.job import Cause, Job, Round, counted
from ghconv.features.jobs.states import JobState
from ghconv.features.lookups.check_trust import anyone_may_have_started
from ghconv.text.code import code_span
from ghconv.text.counts import first_few

_LONGEST_NAME = 100
_BY_ANYONE = "a check that anyone may have started"
_CUT = "\n\n`ghconv jobs show` has the rest."


def names(listed: Sequence[str]) -> str:
    return first_few([code_span(name[:_LONGEST_NAME]) for name in listed])


def whole_lines(text: str, room: int) -> str:
    """Cuts a text to size at the end of a line. A cut inside one could end a name's code span early."""
    if len(text) <= room:
        return text
    kept = text[: max(room - len(_CUT), 0)].rpartition("\n")[0]
    return f"{kept}{_CUT}".lstrip()


def check_names(checks: Sequence[Check]) -> tuple[str, ...]:
    """Names checks for a post. A workflow can put a stranger's words in a name, and a post counts as ours."""
    return tuple(
        dict.fromkeys(
            _BY_ANYONE if each.run and anyone_may_have_started(each.run) else each.name for each in checks
        )
    )


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.01 or not usd else f"${usd:.4f}"


def cost_of(spent: Usage) -> str:
    if spent.usd is None and spent.tokens:
        return f"{spent.tokens:,} tokens, whose price is not known"
    return f"{dollars(spent.usd or 0)} for {spent.tokens:,} tokens"


def in_words(cause: Cause, job: Job) -> str:
    """Names what a round answers, as in "it is working on …"."""
    parts = []
    if cause.failed:
        parts.append(f"the failure of {names(cause.failed)}")
    if cause.has_conflicts:
        parts.append("a conflict with the base")
    if cause.has_comments:
        parts.append("what a member wrote")
    if cause.goes_on:
        parts.append("what follows an approval or a denial")
    return " and ".join(parts) or f"what {job.asker} asked for"


def pull_has_ended(state: str) -> str:
    return f"its pull request was {state}"


def state_in_words(state: JobState, reason: str) -> str:
    """Returns what follows "The job"."""
    match state:
        case JobState.WORKING:
            return f"is working on {reason}"
        case JobState.WAITING:
            return f"is waiting for {reason}"
        case JobState.READY:
            return f"is ready: {reason}"
        case JobState.STOPPED if reason == pull_has_ended("merged"):
            return f"is done: {reason}"
        case JobState.STOPPED:
            return f"has stopped, since {reason}"


def subjects_of(turn: Round) -> list[str]:
    """Returns the first line of each commit that a round has pushed."""
    return [commit.message.partition("\n")[0] for series in turn.pushed for commit in series.commits]


def title_of(turn: Round, job: Job) -> str:
    numbers = {each.task.id: number for number, each in enumerate(counted(job.rounds), 1)}
    if turn.task.id in numbers:
        return f"Round {numbers[turn.task.id]}"
    if turn.cause.goes_on:
        return "Continued"
    if turn.waits_for_a_word:
        return "Plan"
    return "Answer" if turn.is_in_a_pull else "Build"


def title_with_cause(turn: Round, job: Job) -> str:
    """Adds what a round answers to its title, unless the title says as much."""
    if turn.cause.is_a_failure or turn.cause.has_comments:
        return f"{title_of(turn, job)}, for {in_words(turn.cause, job)}"
    return title_of(turn, job)
