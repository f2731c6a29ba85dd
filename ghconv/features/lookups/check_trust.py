"""Tells which checks at a commit of members' code an outsider can have written in.

A stranger's comment or review can start a workflow that reports at a member's commit and prints their words,
and so can their own pull request of that commit. So each check is judged by itself, by what has started it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ghconv.agent.turn import Turn, TurnState
from ghconv.domain.checks import Check, WorkflowRun
from ghconv.domain.errors import GitHubError
from ghconv.domain.pulls import PullRequest
from ghconv.domain.threads import Repo, ThreadRef

_BY_MEMBERS = {"push", "pull_request", "merge_group", "schedule", "workflow_dispatch", "release", "create"}
_BY_ANYONE = "the results of a workflow that anyone may have started"
_BY_AN_APP = "the report of another app's check"


@dataclass(frozen=True)
class _JudgedPulls(TurnState):
    """Remembers what the runs for each pull request were judged to be, since a matrix has many jobs."""

    outside: dict[tuple[int, str, int | None], str | None] = field(default_factory=dict)


def anyone_may_have_started(run: WorkflowRun) -> bool:
    return run.from_fork or run.event not in _BY_MEMBERS


async def classify_failures(turn: Turn, repo: Repo, checks: Iterable[Check]) -> str | None:
    """Says why what is shown of these checks is outside text, if it is. Only those that failed show text."""
    for check in checks:
        if check.failed and (outside := await classify_check(turn, repo, check)):
            return outside
    return None


async def classify_check(turn: Turn, repo: Repo, check: Check) -> str | None:
    """Says why a check's summary, annotations and log are outside text, if they are."""
    if check.is_by_another_app:
        return _BY_AN_APP if check.summary or check.annotations else None
    if check.run is None:
        return _BY_ANYONE if check.job_id else None  # Without a job it is a plain commit status.
    if anyone_may_have_started(check.run):
        return _BY_ANYONE
    if check.run.event != "pull_request":
        return None
    judged, key = turn.state(_JudgedPulls).outside, (repo.id, check.run.branch, check.run.pull_number)
    if key not in judged:
        judged[key] = None if await _is_for_a_members_pull(turn, repo, check.run) else _BY_ANYONE
    return judged[key]


async def _is_for_a_members_pull(turn: Turn, repo: Repo, run: WorkflowRun) -> bool:
    """Says whether a run is surely for a member's pull request.

    Whoever can read a repository can open one from any of its branches, with a title of their own.
    """
    try:
        pulls = await _pulls_behind(turn, repo, run)
    except GitHubError as error:
        if error.retryable:  # An outage must not make a member's log outside text for good.
            raise
        return False
    for pull in pulls:
        if pull.from_fork or await turn.trust(repo).classify_branch(pull):
            return False
    return bool(pulls)


async def _pulls_behind(turn: Turn, repo: Repo, run: WorkflowRun) -> list[PullRequest]:
    """Returns the run's pull request. GitHub names none, so the branch's open and latest ones count."""
    if run.pull_number:
        return [await turn.github.pull(ThreadRef(repo.name, run.pull_number))]
    latest = await turn.github.pull_from(repo.name, run.branch) if run.branch else None
    return [latest, *await turn.github.open_pulls(repo.name, run.branch)] if latest else []
