"""Runs a job's own task, which looks at how things stand, takes one step and waits. It calls no model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.messages import opening_key
from ghconv.domain.pulls import PullRequest
from ghconv.domain.threads import ThreadRef
from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done, RetryAt, Wait
from ghconv.engine.policy import failure_of
from ghconv.engine.waking import announce
from ghconv.features.feature import Services
from ghconv.features.jobs import pacing, ready
from ghconv.features.jobs.comments import heard_among
from ghconv.features.jobs.crowds import Crowds
from ghconv.features.jobs.heads import Inspection, digest_of_failures, inspect
from ghconv.features.jobs.job import Job
from ghconv.features.jobs.session import MADE_PUBLIC, holds_private_text_in_public
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.status import set_state
from ghconv.features.jobs.steps import (
    Await,
    Begin,
    Conclude,
    Step,
    Stop,
    begins_anew,
    step_from_head,
    step_from_rounds,
)
from ghconv.features.jobs.stopping import erase_job, stop_job, stopped_text, tell_asker
from ghconv.features.jobs.store import Jobs, add_round, change_job, drop_work_trees
from ghconv.features.jobs.wording import in_words, pull_has_ended, state_in_words
from ghconv.intake.sweep_limits import is_quota_low
from ghconv.settings.schema import JobSettings
from ghconv.text.marker import digest
from ghconv.text.redaction import redact


async def look_after_job(services: Services, claim: Claim) -> Done | Wait | RetryAt:
    job = await Jobs(services.database).run_by(claim.task)
    if job is None or job.is_over:
        return Done(detail="its job has ended")
    return await _Look(services, job, services.live.for_repo(job.thread.repo.name).jobs).run()


def reason_to_end(job: Job, limits: JobSettings) -> str | None:
    """Says why a job must not go on, as far as that needs no lookup."""
    if not limits.enabled:
        return "jobs have been switched off here"
    if now() >= job.ends_at(limits):
        return f"it has reached its limit of {limits.days:g} {'day' if limits.days == 1 else 'days'}"
    if job.task.thread_id not in (job.thread_id, job.pull_id) or job.task.thread.is_discussion:
        return "its thread has moved"
    if job.ordered_by.kind.is_text and not job.ordered_by.body:
        return "the comment that asked for it was deleted"
    return None


@dataclass
class _Look:
    services: Services
    job: Job
    limits: JobSettings
    pull: PullRequest | None = field(default=None, init=False)
    found: Inspection | None = field(default=None, init=False)

    async def run(self) -> Done | Wait | RetryAt:
        if later := await self._put_off():
            return RetryAt(later, "its look is put off, to spare the forge's quota")
        try:
            return await self._take_a_step()
        except GitHubError as error:
            if error.retryable:
                raise
            return self._stop(Stop(failure_of(error, now(), ()).summary), detail=str(error))

    async def _take_a_step(self) -> Done | Wait:
        try:
            step = await self._decide()
            # A role can be remembered for some minutes, and must be new before anything is done in its name.
            if isinstance(step, Begin) or (isinstance(step, Conclude) and not self._was_ready_already()):
                await self._check_asker(since=now())
        except DeniedError as error:
            step = Stop(str(error))
        match step:
            case Stop():
                return self._stop(step)
            case Begin():
                return await self._begin(step)
            case Conclude():
                return await self._conclude()
            case Await():
                return await self._wait(step, self._news_of(step))

    def _was_ready_already(self) -> bool:
        job, found = self.job, self.found
        return bool(job.state is JobState.READY and job.head and found and job.head.sha == found.head.sha)

    async def _put_off(self) -> datetime | None:
        """Returns a later time for a look that only the clock has called for, if this is a bad one."""
        job, at = self.job, now()
        if not job.task.is_on_a_timer or job.state is JobState.WORKING or reason_to_end(job, self.limits):
            return None
        await Crowds(self.services.database).disperse()
        later = await self._within_the_quota(at)
        return min(later, job.ends_at(self.limits)) if later > at else None

    async def _decide(self) -> Step:
        if why := reason_to_end(self.job, self.limits):
            return Stop(why, is_news=self.job.state is not JobState.READY)
        await self._check_asker(since=None)
        self.pull = pull = await self._read_pull()
        if pull and pull.state != "open":
            return Stop(pull_has_ended(pull.state), is_news=False)
        job, services = self.job, self.services
        if pull is None and await self._is_called_off():
            return Stop("its issue was closed", is_news=False)
        if await holds_private_text_in_public(services.github, job):
            return Stop(MADE_PUBLIC, is_erased=True)
        heard = heard_among(await Jobs(services.database).comments_for(job))
        if step := step_from_rounds(job, self.limits, heard):
            return step
        assert pull
        self.found = found = await inspect(services, job, pull)
        failures = await digest_of_failures(services, job, found)
        return step_from_head(job, self.limits, heard, found, base=pull.base, failures=failures, at=now())

    async def _check_asker(self, since: datetime | None) -> None:
        task = self.job.task
        if not (await self.services.access.repos_for(task.principal, task.thread).role(since)).trusted:
            raise DeniedError(f"{self.job.asker} is no longer a member")

    async def _is_called_off(self) -> bool:
        """Says whether its issue was closed. A stranger can close their own, and that stops no job."""
        job, services = self.job, self.services
        issue = await services.github.issue(job.thread.ref)
        if issue.state == "open":
            return False
        is_a_strangers = await services.access.trust_in(job.thread.repo).classify_author(issue.author)
        return not is_a_strangers or await Jobs(services.database).was_closed_over_its_author(job)

    async def _read_pull(self) -> PullRequest | None:
        """Reads the job's pull request, and takes note of it when it is first there."""
        job, github, repo = self.job, self.services.github, self.job.thread.repo
        if job.pull:
            return await github.pull(job.pull.ref)
        branches = [series.branch for each in job.rounds for series in each.pushed]
        pull = await github.pull_from(repo.name, branches[0]) if branches else None
        # An earlier branch of that name can have left a pull request behind.
        if pull is None or (pull.state != "open" and pull.created_at < job.ordered_by.created_at):
            return None
        if await self.services.access.trust_in(repo).classify_branch(pull):
            return None  # Whoever can read a repository can open a pull request from any of its branches.
        issue = await github.issue(ThreadRef(repo.name, pull.number))
        self.job = await Jobs(self.services.database).link(job, issue.thread(repo), pull.head)
        return pull

    def _stop(self, step: Stop, detail: str = "") -> Done:
        is_closed = self.pull is not None and self.pull.state != "open"

        def save(db: Connection) -> None:
            left = "" if is_closed else self._clean(step.left) or None
            stopped = stop_job(db, self.job, self._clean(step.why), left=left)
            if is_closed:
                drop_work_trees(db, stopped)
            if step.is_erased:
                erase_job(db, stopped)
            if step.is_news:
                tell_asker(db, stopped, "stopped", stopped_text(stopped))

        said = f"the job has stopped, since {step.why}"
        return Done(save=save, detail=self._clean(f"{said}: {detail}" if detail else said))

    async def _begin(self, step: Begin) -> Wait:
        def add(db: Connection) -> Collection[str]:
            task = add_round(db, self.job, step.cause, begins_anew=begins_anew(self.job))
            return [topics.of_task(task.id)]

        return await self._wait(Await(in_words(step.cause, self.job), JobState.WORKING), also=add)

    async def _conclude(self) -> Wait:
        services, job, pull, found = self.services, self.job, self.pull, self.found
        assert pull
        assert found
        step = Await(f"{found.head.sha[:7]} is green, and merges cleanly", JobState.READY)
        if (job.state, job.reason) == (step.state, step.what):
            return await self._wait(step)
        draft = await ready.reason_to_stay_a_draft(services, job, pull) if pull.draft else None
        if pull.draft and not draft:
            mark = await ready.mark_ready(services, job, pull, found.head.sha)
            if not mark.state.settled:
                return await self._wait(Await("marking its pull request as ready", JobState.WORKING))
            draft = ready.why_still_a_draft(mark)
        return await self._wait(step, await ready.last_word(services, job, pull, found, draft))

    async def _wait(
        self, step: Await, news: str = "", also: Callable[[Connection], Collection[str]] | None = None
    ) -> Wait:
        """Stores what the look has found. The asker is told the `news`, once for each thing awaited."""
        job, what = self.job, self._clean(step.what)

        def save(db: Connection) -> Collection[str]:
            if self.found and self.found.head != job.head:
                change_job(db, job, head=self.found.head)
            set_state(db, job, step.state, what)
            if news:
                tell_asker(db, job, digest(what), self._clean(news))
            added = also(db) if also else ()
            announce(db, job.topic)
            return added

        pace = await self._pace(job.since if (step.state, what) == (job.state, job.reason) else now())
        paced = now() + pacing.out_of_step(job.id, pace.pause)
        affordable = await self._within_the_quota(paced)
        if affordable > paced:
            pace = replace(pace, follows_everything=False)
        times = [affordable, step.until, job.ends_at(self.limits)]
        why = f"the job {state_in_words(step.state, what)}"
        return Wait(until=min(filter(None, times)), why=why, topics=self._topics(pace), save=save)

    def _news_of(self, step: Await) -> str:
        """Writes what the asker is told of a wait, if a person can do something about it."""
        if not step.advice:
            return ""
        sentences = [f"The job {state_in_words(step.state, step.what)}.", step.advice]
        if self.found:
            sentences += self.found.checks.unread
        if self.pull and self.pull.draft:
            sentences.append(f"#{self.pull.number} stays a draft.")
        return " ".join(sentences)

    async def _pace(self, waits_since: datetime) -> pacing.Pace:
        peers = await Jobs(self.services.database).count_waiting_since(pacing.peers_since(waits_since, now()))
        return pacing.pace_of(now() - waits_since, peers)

    async def _within_the_quota(self, at: datetime) -> datetime:
        """Puts a look off until the quota is renewed, once half of that is used, as a large sweep does."""
        github = self.services.github
        quota = await github.quota(self.job.thread.repo.name)
        if quota and is_quota_low(quota, github.now(), routine=True):
            return max(at, quota.reset_at - github.clock_skew())
        return at

    def _topics(self, pace: pacing.Pace) -> list[str]:
        job, pull, repo_id = self.job, self.pull, self.job.thread.repo.id
        awaited = [topics.of_text(job.ordered_by.key), topics.of_text(opening_key(job.pull or job.thread))]
        for each in job.rounds:
            if not each.task.state.ended or any(not effect.state.settled for effect in each.writes):
                awaited.append(topics.of_task(each.task.id))
        if pull:
            head = self.found.head.sha if self.found else pull.head_sha
            awaited += [topics.of_commit(repo_id, head), topics.of_branch(repo_id, pull.head)]
        if pace.follows_everything:
            awaited.append(topics.SWEPT)
        if pace.follows_everything and pull:
            awaited.append(topics.of_branch(repo_id, pull.base))
        return awaited

    def _clean(self, text: str) -> str:
        """Masks secrets, since a check's name can hold anything."""
        return redact(text, self.services.live.current.secrets())
