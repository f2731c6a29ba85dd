"""Runs a failed job of CI again, for a failure that may be a fluke."""

from dataclasses import dataclass

import structlog
from sqlalchemy import Connection

from ghconv.access.permits import denial
from ghconv.access.provenance import Provenance
from ghconv.agent.tool import Write, tool
from ghconv.agent.turn import Turn
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects
from ghconv.domain.checks import Check
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.people import Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.threads import ThreadRef
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.features.lookups.check_trust import classify_check
from ghconv.features.lookups.pulls import pull_of

log = structlog.get_logger()

MOST_RERUNS = 2
"""One check is run again at most this often at one commit. What fails three times is no fluke."""
_TAKES_A_WHILE = "\nA job takes a while, so do not wait for its result."


@dataclass(frozen=True, kw_only=True)
class Rerun(Sendable):
    KIND, KEYED = "Rerun", ("repo", "job_id")
    NOUN = "rerun"
    NOT_MASKED = ("sha", "name")
    number: int
    sha: str
    """The pull request's head, at which the job has failed."""
    job_id: int
    name: str
    """The check's name. It stays the same when the job is run again, and the id does not."""

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        """Finds the job that has taken this one's place. GitHub itself runs no job of an earlier attempt."""
        checks = await context.github.checks(self.repo, self.sha)
        named = [check for check in checks.items if check.name == self.name]
        later = [check for check in named if (check.job_id or 0) > self.job_id]
        failed = next((check for check in named if check.job_id == self.job_id), None)
        if failed is None:
            return later[0].url if later else None
        # The old job can stay listed for a while, and the new one can take a while to show.
        run = failed.run
        has_begun_anew = run and (not run.has_ended or any(check.run == run for check in later))
        return failed.url if effect.is_in_doubt and has_begun_anew else None

    async def send(self, effect: Effect, context: SendContext) -> str:
        pull = await context.github.pull(ThreadRef(self.repo, self.number))
        # A run at an earlier commit can cancel the one at the head, if they share a concurrency group.
        if pull.state != "open" or pull.head_sha != self.sha:
            raise DeniedError(f"{self.sha[:7]} is no longer the head of an open pull request")
        await context.github.rerun_job(self.repo, self.job_id)
        return f"job {self.job_id} runs again, at {pull.url}/checks"


@tool(writes=True)
async def github_rerun(turn: Turn, job_id: int) -> Write:
    """Run a failed job at this pull request's head again, if its log shows a fluke. At most twice."""
    repo = await turn.repos.writable(None)
    if begun := await _asked_for_in_this_turn(turn, job_id):
        return Write(begun, _TAKES_A_WHILE)  # After a crash the job may be gone, as it was run again.
    _, pull = await pull_of(turn, repo, None)
    checks = await turn.github.checks(repo.name, pull.head_sha)
    check = _job_to_rerun(pull, checks.items, job_id)
    rerun = Rerun(repo=repo.name, number=pull.number, sha=pull.head_sha, job_id=job_id, name=check.name)
    if await turn.database.read(lambda db: _times_run_again(db, rerun)) >= MOST_RERUNS:
        raise DeniedError("that check has been run again twice at this commit, so its failure is no fluke")
    # The job would run an outsider's code or words once more, perhaps with secrets. So the write must wait.
    outside = await turn.trust(repo).classify_code(pull) or await classify_check(turn, repo, check)
    await turn.record(Provenance(outside))
    return Write(rerun, _TAKES_A_WHILE)


async def can_rerun(turn: Turn) -> bool:
    """Says whether a turn is in a pull request, and whether its asker and the credential may run a job."""
    if not (turn.thread and turn.thread.is_pull):
        return False
    if denial(github_rerun.permit, turn.principal.rights or Role.UNKNOWN, turn.settings):
        return False
    try:
        return await turn.github.may_rerun(turn.thread.repo.name)
    except GitHubError as error:
        log.warning("github_rerun is left out, since GitHub does not say if it is allowed", error=str(error))
        return False


def _job_to_rerun(pull: PullRequest, checks: tuple[Check, ...], job_id: int) -> Check:
    """Returns the check of a job that may be run again, or raises with the reason why it may not."""
    if pull.state != "open":
        raise DeniedError(f"this pull request is {pull.state}")
    check = next((check for check in checks if check.job_id == job_id), None)
    if check is None:
        raise DeniedError(f"there is no job {job_id} at this pull request's head. github_get_checks has ids")
    if not check.failed:
        raise DeniedError(f"job {job_id} has not failed: its state is {check.state}")
    if check.run and not check.run.has_ended:
        raise DeniedError(f"job {job_id} can be run again only once all jobs of its workflow have ended")
    return check


async def _asked_for_in_this_turn(turn: Turn, job_id: int) -> Rerun | None:
    for effect in await turn.effects.asked_under(turn.key):
        if isinstance(effect.operation, Rerun) and effect.operation.job_id == job_id and _counts(effect):
            return effect.operation
    return None


def _times_run_again(db: Connection, rerun: Rerun) -> int:
    """Counts the earlier jobs of this check and commit that any turn has run again, or still may."""
    job_ids = set()
    for effect in filter(_counts, find_effects(db, effects.c.kind == Rerun.KIND)):
        earlier = effect.operation
        if isinstance(earlier, Rerun) and (earlier.sha, earlier.name) == (rerun.sha, rerun.name):
            job_ids.add(earlier.job_id)
    return len(job_ids - {rerun.job_id})


def _counts(effect: Effect) -> bool:
    return effect.state is EffectState.DONE or effect.is_in_doubt or not effect.state.settled
