"""Gathers what a turn about failed CI begins with. Code itself says how the same checks fare on the base."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.db.rows import update_row
from ghconv.db.tables import tasks
from ghconv.domain.checks import Check, Checks
from ghconv.domain.events import Event
from ghconv.domain.messages import CiFailed
from ghconv.domain.pulls import PullRequest
from ghconv.domain.tasks import Task, TaskState
from ghconv.features.jobs.store import active_job_id
from ghconv.features.lookups.failures import (
    checks_if_readable,
    diff_if_readable,
    failed_too,
    has_really_failed,
    with_logs,
)
from ghconv.features.lookups.pulls import is_our_pull
from ghconv.features.rules.firings import tasks_for_commit
from ghconv.text.code import code_span
from ghconv.text.counts import first_few

A_JOB_IS_AT_WORK = "a job is at work here, and answers that itself"
_EXPLAIN = """\
Say what failed and why, with the file and line if you can, and quote no more of a log than shows it. If you \
cannot tell the cause, say so. Leave out other faults of the change, which are for a review. Your answer is \
posted after these words of the program's, so do not repeat them:

{report}"""
_COMPARE = (
    "Where a check fails on the base too, compare the two logs, and say whether it fails in the same way."
)
_ADD = "You have dealt with other failures at this commit. Speak only of those that are named below."
_MEND = "You opened this pull request. If its change is the cause, mend that and call github_commit."


@dataclass(frozen=True)
class RedCi:
    """Holds what was gathered about a commit whose CI has failed."""

    report: str = ""
    """What code has seen. The reply begins with it."""
    blocks: list[str] = field(default_factory=list)
    """What the model is given."""
    failed: Sequence[Check] = ()
    """The checks that the report names."""


@dataclass(frozen=True)
class Explained:
    """Holds what the other tasks for a commit have dealt with."""

    checks: Sequence[str] = ()
    """The identities of those checks."""
    reply_key: str | None = None
    """The key of the latest reply, to whose comment the next is added."""


def is_left_to_a_job(db: Connection, event: Event) -> bool:
    """Says whether an event is a failure of CI in a pull request whose job will answer that."""
    what = event.message.what
    return isinstance(what, CiFailed) and not what.branch and active_job_id(db, event.thread_id) is not None


def explained_before(db: Connection, task: Task) -> Explained | None:
    """Returns what has been said of a task's commit, or `None` if this task is the first to deal with it."""
    others = tasks_for_commit(db, task.key, task.thread_id)
    done = [other for other in others if other.state is TaskState.DONE and other.attempts]
    if not done:
        return None
    checks = [check for other in done for check in other.work.arguments.get("explained", ())]
    replies = [other.reply_key for other in done if other.reply_key]
    return Explained(checks, replies[-1] if replies else None)


def note_explained(db: Connection, task: Task, checks: Sequence[Check]) -> None:
    update_row(db, tasks, task.id, arguments={"explained": [*map(_identity, checks)]})


def still_to_explain(checks: Checks, explained: Explained | None) -> list[Check]:
    known = explained.checks if explained else ()
    return [check for check in checks.items if has_really_failed(check) and _identity(check) not in known]


def _identity(check: Check) -> str:
    """Names a check by its run and its name.

    Two workflows can have jobs of one name. A job that is run again has a new id, in the same run.
    """
    run = check.url.rpartition("/job")[0] if check.job_id else ""
    return f"{run} {check.name}"


def reason_not_to_explain(checks: Checks, explained: Explained | None) -> str | None:
    """Says why a commit's checks call for no answer as they stand now, if they do not."""
    if checks.state == "success":
        return "all checks pass now"
    if explained and not still_to_explain(checks, explained):
        return "all that has failed at this commit is dealt with"
    return None


async def gather(
    turn: Turn, failure: CiFailed, pull: PullRequest | None, explained: Explained | None, *, room: int
) -> RedCi:
    """Reads the checks and logs of a pull request's head, or else of the default branch's commit.

    `room` is in characters, for all of it.
    """
    head = await checks_if_readable(turn, None if pull else failure.sha)
    if head is None:
        return RedCi(blocks=[tag("checks", "They cannot be read.")])
    failed = still_to_explain(head.checks, explained)
    blocks = await with_logs(turn, head, failed, room // 2)
    advice = [_ADD] if explained else []
    if pull is None:
        names = _names(failed) or "no check says more"
        report = f"CI failed on {code_span(failure.branch)} at {failure.sha[:7]}: {names}."
    else:
        blocks += await diff_if_readable(turn, room // 4)
        base = await checks_if_readable(turn, pull.base)
        report = base_report(failure.sha, failed, pull.base, base.checks if base else None)
        if base and (alike := failed_too(base.checks, failed)):
            blocks.append(tag("event", f"What follows is from the base branch, {pull.base}."))
            blocks += await with_logs(turn, base, alike, room // 4)
            advice.append(_COMPARE)
        if await is_our_pull(turn.access, pull):
            advice.append(_MEND)
    blocks.append(tag("event", " ".join([*advice, _EXPLAIN.format(report=report)])))
    return RedCi(report, blocks, failed)


def base_report(sha: str, failed: Sequence[Check], branch: str, base: Checks | None) -> str:
    """Says how each check that failed fares at the head of the base branch."""
    if not failed:
        return f"CI failed at {sha[:7]}, but no check says so."
    if base is None:
        return f"CI failed at {sha[:7]}: {_names(failed)}. I cannot read the checks of {code_span(branch)}."
    groups: dict[str, list[Check]] = {}
    for check in failed:
        groups.setdefault(_on_the_base(check, base), []).append(check)
    there = f"{code_span(branch)} ({base.sha[:7]})"
    lines = (f"- {_names(checks)}: {fate.format(there)}" for fate, checks in groups.items())
    return "\n".join([f"CI failed at {sha[:7]}.", "", *lines])


def _on_the_base(check: Check, base: Checks) -> str:
    if failed_too(base, [check]):
        return "fails here, and also on {}"
    states = {other.state for other in base.items if other.name == check.name}
    if states == {"success"}:
        return "fails here, and passes on {}"
    if states or base.unread:
        return "fails here, and has no result on {}"
    return "fails here, and has not run on {}"


def _names(checks: Sequence[Check]) -> str:
    return first_few(list(dict.fromkeys(code_span(check.name[:100]) for check in checks)))
