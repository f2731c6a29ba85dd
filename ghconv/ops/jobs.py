"""Shows jobs to the operator, and stops one."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects, jobs, rounds
from ghconv.domain.effects import Effect
from ghconv.domain.errors import GhconvError
from ghconv.domain.events import Action, Verdict
from ghconv.domain.people import OPERATOR
from ghconv.domain.tasks import Scope, Stage, Task, TaskState
from ghconv.domain.threads import ThreadRef
from ghconv.engine.effects import UNDER_WAY
from ghconv.features.jobs import KIND, ROUND_KIND
from ghconv.features.jobs.job import Job
from ghconv.features.jobs.listing import ListedJob, list_jobs
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.stopping import stop_job, stopped_text, tell_asker
from ghconv.features.jobs.store import active_job_id, find_jobs, is_in, job_with_id, latest_job
from ghconv.features.jobs.wording import in_words, state_in_words, title_of
from ghconv.ops.reports import Exchange
from ghconv.ops.sessions import thread_id_of
from ghconv.settings import Settings
from ghconv.store import open_store


class JobReports(Queries):
    @reads
    def listed(self, db: Connection, limit: int, only: JobState | None) -> list[ListedJob]:
        return list_jobs(db, limit, only)

    @reads
    def find(self, db: Connection, ref: ThreadRef) -> Job | None:
        """Returns the latest job of an issue or of a pull request."""
        return _job_in(db, ref)

    @reads
    def titled(self, db: Connection, thread_id: int, exchanges: Sequence[Exchange]) -> list[Exchange]:
        """Says what each task of a thread's jobs is for, since no comment stands above it."""
        titles: dict[str, tuple[str, str, str]] = {}
        for job in find_jobs(db, is_in(thread_id)):
            titles[job.task.key] = KIND, standing_of(job), job.plan
            for each in job.rounds:
                title = f"{title_of(each, job)}, for {in_words(each.cause, job)}"
                titles[each.task.key] = ROUND_KIND, title, each.summary
        found = []
        for exchange in exchanges:
            if exchange.entry.key in titles:
                kind, title, words = titles[exchange.entry.key]
                entry = replace(exchange.entry, kind=kind, verdict=Verdict(Action.ANSWER, title))
                exchange = replace(exchange, entry=entry, unposted=words)
            found.append(exchange)
        return found

    @reads
    def unsent(self, db: Connection, job: Job) -> list[Effect]:
        return find_effects(db, effects.c.thread_id == job.task.thread_id, effects.c.queued, UNDER_WAY)

    @writes
    def stop(self, db: Connection, ref: ThreadRef) -> tuple[Job, bool]:
        """Returns a thread's job, and whether it was this that stopped it."""
        job = required(_job_in(db, ref), ref)
        if job.is_over and job.task.state is not TaskState.FAILED:  # A retry would bring that one back.
            return job, False
        left = "" if job.is_over else None
        job = stop_job(db, job, "the operator has stopped it", left=left, by=OPERATOR.login)
        tell_asker(db, job, "stopped", stopped_text(job))
        return job, True


def _job_in(db: Connection, ref: ThreadRef) -> Job | None:
    thread_id = thread_id_of(db, ref)
    return latest_job(db, thread_id) if thread_id else None


def required(job: Job | None, ref: ThreadRef) -> Job:
    if job is None:
        raise GhconvError(f"There is no job in {ref}. See `ghconv jobs list`.")
    return job


def standing_of(job: Job) -> str:
    return f"the job {state_in_words(job.state, job.reason)}"


async def stop(settings: Settings, ref: ThreadRef) -> tuple[Job, bool]:
    """Stops a job in the store. A worker that runs one of its rounds notices within a second."""
    with open_store(settings) as database:
        return await JobReports(database).stop(ref)


async def post_last_words(settings: Settings, job: Job) -> list[Effect]:
    """Waits until this process or the lock's holder has told a job's thread. Returns what is left to send."""
    from ghconv.app import open_app

    async with open_app(settings, needs_handle=False, with_model=False) as app:
        await app.drain(Scope(job.task.thread_id, stages=(Stage.WRITE,)))
        return await JobReports(app.database).unsent(job)


def job_that_has_left(db: Connection, failed: Task) -> Job | None:
    """Returns the job of a failed task, if it is too late to try that task again.

    That is so once the job has told its thread that it has stopped, since only a member's `/finish` starts it
    again; and once another `/finish` has come, since a thread must not have two jobs.
    """
    if job_id := db.scalar(select(rounds.c.job_id).where(rounds.c.task_id == failed.id)):
        job = job_with_id(db, job_id)
        is_current = any(each.task.id == failed.id for each in job.rounds_since_the_order)
        return job if job.is_over or not is_current else None
    if failed.work.kind == KIND:
        for job in find_jobs(db, jobs.c.task_id == failed.id):
            for thread_id in filter(None, (job.thread_id, job.pull_id)):
                if other := active_job_id(db, thread_id):
                    return job_with_id(db, other)
    return None
