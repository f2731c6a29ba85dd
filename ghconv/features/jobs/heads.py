"""Finds out how a pull request's head stands, from its checks, those of its base, and a trial merge."""

import re
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ghconv.domain.checks import Check, Checks
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import Code, DeniedError, GitHubError, WorkspaceError, if_allowed
from ghconv.domain.pulls import PullRequest
from ghconv.event_loop import off_loop
from ghconv.features.coding.reruns import Rerun
from ghconv.features.feature import Services
from ghconv.features.jobs.job import Head, Job
from ghconv.features.lookups.failures import failed_too, logged_jobs
from ghconv.git.merges import merged
from ghconv.git.program import GitError
from ghconv.git.trees import Trees
from ghconv.text.marker import digest
from ghconv.workspace.disk import DiskFullError
from ghconv.workspace.excerpts import clean_lines, excerpt
from ghconv.workspace.workspace import Workspace

CHECKS_APPEAR_WITHIN = timedelta(minutes=3)
_COMPARED_OF_A_LOG = 4000  # Characters.
_MOST_CHECKS = 5000
_NO_CHECKS_CAN_BE_READ = "No kind of check could be read. `ghconv doctor` names the permission that I lack."
# These differ between two runs that fail in the same way: times, durations, ids and the places of lines.
_INCIDENTAL = re.compile(
    r"\d[\d.]* ?(?:ms|s|m|h|sec|min|seconds?|minutes?)(?![a-z])|\d+:\d\d[\d:.]*|\b(?:0x)?[0-9a-f]{7,}\b"
    r"|:\d+|line \d+|\[\d+ lines left out\]"
)


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """Holds what one look has found. While checks are running, it has only `head` and `checks`."""

    head: Head
    checks: Checks
    is_running: bool = False
    failed: Sequence[Check] = ()
    """The checks that fail at the head, and not on the base."""
    inherited: Sequence[Check] = ()
    """Those that fail on the base too."""
    may_gain_checks_until: datetime | None = None
    """When to stop waiting for a check that is likely to report, and has not."""

    @property
    def passed(self) -> list[Check]:
        return [check for check in self.checks.items if check.state == "success"]


async def inspect(services: Services, job: Job, pull: PullRequest) -> Inspection:
    github, repo = services.github, job.thread.repo.name
    sha = await _true_head(services, job, pull)
    checks = await _checks(services, repo, sha)
    head = _remembered(job.head, sha, checks)
    if not all(check.has_ended for check in checks.items) or _is_run_again(job, checks):
        return Inspection(head=head, checks=checks, is_running=True)
    base = await github.branch_head(repo, pull.base)
    if base is None:
        raise DeniedError("the base of its pull request has been deleted")
    if head.merged_with != base:
        head = await _with_a_trial_merge(services, job, head, base, pull)
    failed = [check for check in checks.items if check.failed and not check.needs_a_person]
    appear_by = head.seen_at + CHECKS_APPEAR_WITHIN
    if not failed and now() >= appear_by:
        return Inspection(head=head, checks=checks)
    of_the_base = await _checks(services, repo, base)
    on_the_base = _failing_on_the_base(failed, of_the_base, head.inherited)
    head = replace(head, inherited=tuple(sorted(on_the_base)))
    own, inherited = _by_whose_fault(failed, on_the_base)
    likely = {*head.earlier_checks, *(check.name for check in of_the_base.items)}
    lacks_some = not checks.items or not likely <= set(head.checks)
    return Inspection(
        head=head,
        checks=checks,
        failed=own,
        inherited=inherited,
        may_gain_checks_until=appear_by if lacks_some and now() < appear_by else None,
    )


def _failing_on_the_base(failed: Sequence[Check], base: Checks, before: Sequence[str]) -> set[str]:
    """Names the failures that the base has too. A push to it mends none until its check has said so."""
    failing = {check.name for check in failed_too(base, failed)}
    ended = [check.name for check in base.items if check.has_ended]
    if not base.items or len(ended) < len(base.items):
        failing |= {check.name for check in failed if check.name in before and check.name not in ended}
    return failing


def _by_whose_fault(failed: Sequence[Check], on_the_base: set[str]) -> tuple[list[Check], list[Check]]:
    """Parts the failures that are the job's to mend from those that the base has too."""
    own = [check for check in failed if check.name not in on_the_base]
    if on_the_base and all(check.state == "cancelled" for check in own):
        return [], list(failed)  # When one job of a matrix fails, GitHub cancels the others.
    return own, [check for check in failed if check.name in on_the_base]


async def _true_head(services: Services, job: Job, pull: PullRequest) -> str:
    """Returns the head. For a moment after a push, a pull request still names the one before."""
    replaced = {
        sha for each in job.rounds for series in each.pushed for sha in (series.start, each.cause.head)
    }
    if pull.head_sha in replaced:
        return await services.github.branch_head(job.thread.repo.name, pull.head) or pull.head_sha
    return pull.head_sha


async def _checks(services: Services, repo: str, sha: str) -> Checks:
    unreadable = Checks(sha, (), unread=(_NO_CHECKS_CAN_BE_READ,), may_hide_failures=True)
    return await if_allowed(services.github.checks(repo, sha, max_results=_MOST_CHECKS)) or unreadable


def _remembered(known: Head | None, sha: str, checks: Checks) -> Head:
    names = tuple(sorted({check.name for check in checks.items}))
    if known and known.sha == sha:
        return replace(known, checks=names)
    earlier = known.checks or known.earlier_checks if known else ()
    return Head(sha=sha, seen_at=now(), checks=names, earlier_checks=earlier)


def _is_run_again(job: Job, checks: Checks) -> bool:
    """Says whether a failure that is still listed has only just been run again."""
    failed = {check.job_id for check in checks.items if check.failed}
    for effect in job.writes:
        if isinstance(effect.operation, Rerun) and effect.state is EffectState.DONE:
            is_recent = now() < (effect.sent_at or effect.created_at) + CHECKS_APPEAR_WITHIN
            if is_recent and effect.operation.job_id in failed:
                return True
    return False


async def _with_a_trial_merge(services: Services, job: Job, head: Head, base: str, pull: PullRequest) -> Head:
    repo = await services.github.repo(job.thread.repo.name)
    workspace = Workspace(live=services.live, github=services.github, database=services.database)
    mirror = workspace.origins(repo).mirror
    async with aclosing(workspace):
        try:
            await mirror.merge_base(head.sha, base)
            async with workspace.disk.scratch() as folder:
                result = await merged(Trees(mirror.git, folder), head.sha, base)
        except (GitError, DiskFullError, OSError) as error:
            if isinstance(error, GitError):
                await workspace.recover_from(error)
            raise GitHubError(Code.UNAVAILABLE, f"The trial merge cannot be made: {error}.") from None
        except WorkspaceError:  # A very large repository is fetched without the history that a merge needs.
            return replace(head, merged_with="", has_conflicts=pull.has_conflicts)
    return replace(head, merged_with=base, has_conflicts=bool(result.conflicts or result.messages))


async def digest_of_failures(services: Services, job: Job, found: Inspection) -> str:
    """Returns a digest that stays the same for as long as a head fails in the same ways."""
    said = [f"conflict at {found.head.sha}"] if found.head.has_conflicts else []
    for check in found.failed:
        said += [check.name, _in_essence([check.summary, *(note.message for note in check.annotations)])]
    for job_id in logged_jobs(found.failed):
        if log := await if_allowed(services.github.job_log(job.thread.repo.name, job_id)):
            lines = await off_loop(clean_lines, log.text)
            said.append(_in_essence([await off_loop(excerpt, lines, _COMPARED_OF_A_LOG)]))
    return digest(repr(sorted(said)))


def _in_essence(texts: Iterable[str]) -> str:
    return _INCIDENTAL.sub("", "\n".join(texts))
