"""Says what a `/finish` lets a job write unasked, and what an approval has let it take as seen."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ghconv.access.access import Access
from ghconv.access.provenance import OwnWork, Provenance
from ghconv.agent.mandate import Mandate
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, effect_key
from ghconv.domain.errors import DeniedError
from ghconv.domain.operations import Operation
from ghconv.domain.pulls import PullRequest
from ghconv.features.coding.pulls import NewPull, PullUpdate, ReviewReply
from ghconv.features.coding.reruns import Rerun
from ghconv.features.coding.series import Series
from ghconv.features.jobs.job import Job
from ghconv.features.jobs.store import Jobs
from ghconv.features.lookups.pulls import is_our_pull
from ghconv.settings.schema import JobSettings
from ghconv.text.marker import marker_in

_GOES_ON = (
    "Approving it also lets the job go on unseen: later rounds start afresh from what members wrote or were "
    "shown, and commit without asking. That is so only if you are shown all of this as you approve it"
)
_WAITS_AGAIN = "Not all of it can be shown, so the job's later commits will wait too"
_BEYOND_THE_PULL = "the job's branch followed outside text, and this reaches beyond its pull request"
_NOT_SHOWN = "a commit on its branch that no approval has shown whole"


async def is_handed_over(access: Access, job: Job, pull: PullRequest | None) -> bool:
    """Says whether the order covers the job's branch: it is ghconv's, or the asker's own."""
    if pull is None or not job.thread.is_pull or pull.author.id == job.task.principal.account.id:
        return True
    return await is_our_pull(access, pull)


@dataclass(frozen=True)
class Seen:
    """Holds what approvals have shown of a job's branch and of its pull request's text."""

    names: frozenset[str] = frozenset()
    """The branch and the text's marker, as far as they have ceased to be outside text for this job."""
    unseen: str | None = None
    """Why the branch stays outside text, if some of it could not be shown."""


async def seen_by_members(database: Database, job: Job, pull: PullRequest | None) -> Seen:
    """Each write that follows outside text has waited, in any thread, so members were shown all that fits."""
    own_work, repo = OwnWork(database), job.thread.repo
    branch = pull.head if pull else _branch_of(job)
    if branch and await own_work.has_unshown(repo, branch):
        return Seen(unseen=_NOT_SHOWN)
    if pull is None or not any(map(_lets_it_go_on, job.writes)):
        return Seen()
    marker = marker_in(pull.body)
    if marker is None or await own_work.has_unshown(repo, marker):
        return Seen(frozenset([pull.head]))
    return Seen(frozenset([pull.head, marker]))


def _lets_it_go_on(effect: Effect) -> bool:
    """Says whether a write is a commit that a person has approved after outside text."""
    commit = effect.operation
    return isinstance(commit, Series) and commit.follows_outside_text and effect.state is EffectState.DONE


@dataclass(frozen=True, kw_only=True)
class JobMandate(Mandate):
    """Lets a round commit to the job's one branch, and open and describe its one pull request."""

    job: Job
    is_handed_over: bool
    seen: Seen
    has_unread_comments: Callable[[], Awaitable[bool]]

    async def covers(self, turn: Turn, write: Operation) -> bool:
        job = await Jobs(turn.database).get(self.job.id)
        carries_the_work = isinstance(write, Series | NewPull | PullUpdate)
        was_judged_before = await turn.effects.with_key(effect_key(turn.key, write)) is not None
        if not was_judged_before:
            if (await turn.repos.writable(write.repo)).id != job.thread.repo.id:
                raise DeniedError(f"a job writes only in {job.thread.repo.name}")
            if why := reason_against(write, job, turn.settings.jobs):
                raise DeniedError(why)
            if carries_the_work:
                await self._check_still_wanted(turn, job)
        return carries_the_work and self.is_handed_over

    def has_branch(self, repo: str, branch: str) -> bool:
        return self.is_handed_over and branch == self.job.branch

    def reason_to_wait(self, write: Operation) -> str | None:
        """An approval lets the job tend its pull request. Nobody has agreed that it steers anything else."""
        if self.seen.names and not isinstance(write, Series | PullUpdate | ReviewReply | Rerun):
            return _BEYOND_THE_PULL
        return None

    def explain(self, turn: Turn, write: Operation, waits_because: str) -> str:
        if not (isinstance(write, Series) and turn.provenance.outside):
            return waits_because
        if turn.repos.settings.autonomy == "ask" or turn.settings.guardrails.get("github_commit") == "ask":
            return waits_because
        is_all_shown = write.shows_every_byte and not self.seen.unseen
        return f"{waits_because}. {_GOES_ON if is_all_shown else _WAITS_AGAIN}"

    async def _check_still_wanted(self, turn: Turn, job: Job) -> None:
        if await self.has_unread_comments():
            raise DeniedError(
                "a member has written to you meanwhile. Read that, and ask again if it is still right"
            )
        pull = await turn.github.pull(job.pull.ref) if job.pull else None
        if pull and pull.state != "open":
            raise DeniedError(f"the job's pull request was {pull.state}")
        # Another turn's commit may have been approved since this round began.
        await turn.record(Provenance((await seen_by_members(turn.database, job, pull)).unseen))


def reason_against(write: Operation, job: Job, limits: JobSettings) -> str | None:
    """Says why a job may not make a write at all, whoever would approve it."""
    if job.is_over or not limits.enabled or now() >= job.ends_at(limits):
        return "the job has ended"
    if job.running and job.running.waits_for_a_word:
        return "you are to plan first. Give your plan as your answer, and a member will reply"
    if not isinstance(write, Series | NewPull | PullUpdate):
        return None
    match write:
        case Series():
            return _reason_against_commit(write, _branch_of(job))
        case NewPull():
            return _reason_against_pull(write, job)
    if job.pull is None or write.number != job.pull.number:
        return "a job changes only its own pull request"
    if write.ready or write.base:
        return "a job never changes the base, and code marks the pull request as ready once it is green"
    return None


def _reason_against_commit(series: Series, branch: str | None) -> str | None:
    if branch and series.branch != branch:
        return f"this job commits only to {branch}"
    if not branch and series.exists:
        return f"{series.branch} is there already, and a job needs a new branch. Choose another name"
    return None


def _reason_against_pull(pull: NewPull, job: Job) -> str | None:
    if job.pull or any(isinstance(each, NewPull) for each in standing_writes(job)):
        return "a job has one pull request, and you have asked for that already"
    if pull.head != _branch_of(job):
        return "a job's pull request is from the branch of its own commits. Commit first"
    return None


def standing_writes(job: Job) -> list[Operation]:
    """Returns the job's writes that are made, on their way, or waiting."""
    return [each.operation for each in job.writes if each.state is EffectState.DONE or not each.state.settled]


def _branch_of(job: Job) -> str | None:
    return job.branch or next(
        (each.branch for each in standing_writes(job) if isinstance(each, Series)), None
    )
