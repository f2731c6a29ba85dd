"""Reads failed checks with their logs, for a turn that begins with them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ghconv.access.provenance import Provenance
from ghconv.agent.turn import Turn
from ghconv.domain.checks import Check, Checks
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.features.lookups.checks import (
    checks_tag,
    classified_checks,
    github_get_checks,
    github_get_job_log,
    log_tag,
)
from ghconv.features.lookups.pulls import diff_tag, github_get_diff

_MOST_LOGS = 2  # A matrix fails many jobs in the same way, and the model can read more.


class ClassifiedChecks(NamedTuple):
    checks: Checks
    outside: str | None


def has_really_failed(check: Check) -> bool:
    """Says whether a check failed by itself. When one job of a matrix fails, GitHub cancels the others."""
    return check.failed and check.state != "cancelled"


def failed_too(base: Checks, failed: Sequence[Check]) -> list[Check]:
    names = {check.name for check in failed}
    return [check for check in base.items if has_really_failed(check) and check.name in names]


async def checks_if_readable(turn: Turn, ref: str | None) -> ClassifiedChecks | None:
    with _if_readable():
        await turn.repos.check(github_get_checks.permit)
        return ClassifiedChecks(*await classified_checks(turn, await turn.readable(None), None, ref))
    return None


async def diff_if_readable(turn: Turn, room: int) -> list[str]:
    with _if_readable():
        await turn.repos.check(github_get_diff.permit)
        diff = await diff_tag(turn, await turn.readable(None), None, room)
        await turn.record(diff.provenance)
        return [diff.text]
    return []


async def with_logs(turn: Turn, read: ClassifiedChecks, failed: Sequence[Check], room: int) -> list[str]:
    await turn.record(Provenance(read.outside))
    blocks = [checks_tag(read.checks, read.outside, room // 4)]
    job_ids = logged_jobs(failed)
    for job_id in job_ids:
        with _if_readable():
            await turn.repos.check(github_get_job_log.permit)
            share = room * 3 // 4 // len(job_ids)
            log = await log_tag(turn, await turn.readable(None), job_id, share)
            await turn.record(log.provenance)
            blocks.append(log.text)
    return blocks


def logged_jobs(checks: Sequence[Check]) -> list[int]:
    """Chooses the logs to read. One job of each matrix goes before the others, named as in `test (3.12)`."""
    first_of_each: dict[str, Check] = {}
    for check in checks:
        first_of_each.setdefault(check.name.partition(" (")[0], check)
    ordered = sorted(
        dict.fromkeys([*first_of_each.values(), *checks]), key=lambda c: not has_really_failed(c)
    )
    return [check.job_id for check in ordered if check.job_id][:_MOST_LOGS]


@contextmanager
def _if_readable() -> Iterator[None]:
    """Skips the rest of the block if the guardrails or GitHub refuse it. The model's own call is told why."""
    try:
        yield
    except (DeniedError, GitHubError) as error:
        if isinstance(error, GitHubError) and error.retryable:
            raise
