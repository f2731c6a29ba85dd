"""Readies a backup's jobs, so that none repeats a round, passes a limit or outlives a stop."""

from dataclasses import replace

from sqlalchemy import Connection, select

from ghconv.db.backups import Carrier
from ghconv.db.rows import find_tasks, has_row
from ghconv.db.tables import jobs, rounds, tasks
from ghconv.engine.tasks import stop_task, task_with_key
from ghconv.features.jobs import COMMENT_KIND, ROUND_KIND
from ghconv.features.jobs.job import Job
from ghconv.features.jobs.stopping import stop_job, stopped_text, tell_asker
from ghconv.features.jobs.store import find_jobs

_RESTORED = "my store was restored from a backup that lacks its latest work"


def stop_outdated_jobs(stores: Carrier) -> None:
    """Stops each job that has stopped or gone on since the backup. Those that have only waited go on."""
    open_tasks = select(tasks.c.id).where(tasks.c.due_at.is_not(None))
    for job in find_jobs(stores.new, jobs.c.task_id.in_(open_tasks)):
        if (task := task_with_key(stores.old, job.task.key)) is None:
            continue  # The backup is the later of the two stores.
        since = next(iter(find_jobs(stores.old, jobs.c.task_id == task.id)), None)
        if since is None:
            stop_job(stores.new, job, "a later `/finish` has taken its place", left="")
        elif since.is_over:
            stop_job(stores.new, job, since.reason, left="")
        elif _progress(since) > _progress(job):
            left = f"to finish #{since.pull.number}" if since.pull else None
            stopped = stop_job(stores.new, job, _RESTORED, left=left)
            tell_asker(stores.new, stopped, "restored", stopped_text(replace(since, reason=stopped.reason)))
    _stop_orphans(stores.new)


def _progress(job: Job) -> tuple[int, ...]:
    """Returns what only ever grows while a job works."""
    return len(job.rounds), sum(each.task.state.ended for each in job.rounds), len(job.writes)


def _stop_orphans(db: Connection) -> None:
    """Stops the tasks that were carried along with a note, and whose job the backup lacks."""
    is_open = tasks.c.due_at.is_not(None)
    is_unknown = tasks.c.id.not_in(select(rounds.c.task_id))
    for task in find_tasks(db, is_open, tasks.c.kind == ROUND_KIND, is_unknown):
        stop_task(db, task, _RESTORED)
    for task in find_tasks(db, is_open, tasks.c.kind == COMMENT_KIND):
        if not has_row(db, jobs, jobs.c.id == task.work.arguments["job"]):
            stop_task(db, task, _RESTORED)
