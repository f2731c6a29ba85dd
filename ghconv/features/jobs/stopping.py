"""Stops a job with all that it has under way, and says why and what is left."""

from sqlalchemy import Connection, delete

from ghconv.db.facts import note_erasure
from ghconv.db.rows import find_tasks, update_row, update_rows
from ghconv.db.tables import rounds, tasks, turns
from ghconv.domain.messages import Message
from ghconv.domain.tasks import Task, TaskState
from ghconv.engine.posts import queue_comment
from ghconv.engine.tasks import deny_approvals, stop_task
from ghconv.engine.transitions import check_version
from ghconv.features import commands
from ghconv.features.commands.invocation import Invocation
from ghconv.features.jobs import KIND
from ghconv.features.jobs.job import Job, counted, spent_in
from ghconv.features.jobs.keys import job_key
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.status import queue_status, set_state
from ghconv.features.jobs.store import (
    change_job,
    comment_tasks,
    drop_work_trees,
    find_jobs,
    is_in,
    job_with_id,
    latest_job,
)
from ghconv.features.jobs.wording import cost_of
from ghconv.text.counts import some


def stop_job(
    db: Connection,
    job: Job,
    why: str,
    *,
    left: str | None = None,
    by: str | None = None,
    in_comment: Message | None = None,
) -> Job:
    """Ends a job's tasks, and withdraws its writes that wait. Its files stay, for the next `/finish`.

    `by` is the person who has stopped it, if one has. The comments that wait for it are then dropped too,
    except those that were written after `in_comment`.
    """
    left = what_is_left(job) if left is None else left
    set_state(db, job, JobState.STOPPED, f"{why}. What is left: {left}" if left else why)
    if by:
        for comment in comment_tasks(db, job):
            assert comment.event
            if not (in_comment and _came_after(comment.event.message, in_comment)):
                stop_task(db, comment, why, by)
    for task in (*(each.task for each in job.rounds), job.task):
        # The store has the task as it is now. One that is ready has only its reply to post.
        for current in find_tasks(db, tasks.c.id == task.id, tasks.c.state != TaskState.READY):
            if not current.state.ended:
                stop_task(db, current, why, by)
        deny_approvals(db, task, by)
    return job_with_id(db, job.id)


def what_is_left(job: Job) -> str:
    if job.state is JobState.READY:
        return ""
    if job.state is JobState.WAITING:
        return f"it was waiting for {job.reason}"
    if job.pull is None:
        return "to make the change and open its pull request"
    return f"to finish with {job.reason}"


def stopped_text(job: Job) -> str:
    spent = f"It took {some(len(counted(job.rounds)), 'round')}, and {cost_of(spent_in(job.rounds))}."
    return f"The job has stopped, since {job.reason}.\n\n{spent} `/finish` takes it up again."


def tell_asker(db: Connection, job: Job, about: str, text: str) -> None:
    """Posts a new comment, so that the asker is notified. It is posted once for what it is `about`."""
    queue_comment(
        db, job.task.thread_id, f"told:{job.task.key}:{about}", f"@{job.asker} {text}", purpose=KIND
    )


async def stop_on_command(call: Invocation) -> str | None:
    """Does a `/stop`'s work for the thread's job, unless that was ordered after it."""

    def stop(db: Connection) -> str | None:
        check_version(db, call.task)
        job, said = latest_job(db, call.task.thread_id), call.comment
        if job is None or _came_after(job.ordered_by, said):
            return None
        # It differs from the comment's key, under which `/stop` counts the requests that it has stopped.
        mark = job_key(said.key)
        if not job.is_over:
            job = stop_job(db, job, f"{call.login} has stopped it", by=call.login, in_comment=said)
            update_row(db, tasks, job.task.id, stopped_in=mark)
        # The store tells, so that the answer is the same if this runs again after a crash.
        is_ours = find_tasks(db, tasks.c.id == job.task.id, tasks.c.stopped_in == mark)
        return stopped_text(job) if is_ours else None

    return await call.services.database.write(stop)


def overtaking_stop(db: Connection, asking: Task) -> Message | None:
    """Returns a member's `/stop` that was written after an order and arrived before it, as webhooks can."""
    assert asking.event
    order = asking.event.message
    later = (tasks.c.thread_id == asking.thread_id, tasks.c.asked_at >= order.created_at)
    for task in find_tasks(db, *later, tasks.c.kind == commands.KIND):
        is_a_stop = any(name == "stop" for name, _ in task.work.arguments.get("commands", ()))
        is_a_members = task.principal.role is not None and task.principal.role.trusted
        if is_a_stop and is_a_members and task.event and _came_after(task.event.message, order):
            return task.event.message
    return None


def _came_after(one: Message, other: Message) -> bool:
    """GitHub's times count whole seconds, but the ids of one kind of text rise."""
    if one.created_at == other.created_at:
        return one.kind is other.kind and one.id > other.id
    return one.created_at > other.created_at


def erase_jobs(db: Connection, thread_id: int) -> None:
    """Stops the jobs of a thread that is being forgotten, and erases them."""
    for job in find_jobs(db, is_in(thread_id)):
        erase_job(db, stop_job(db, job, "its thread was forgotten", left=""))


def erase_job(db: Connection, job: Job) -> None:
    """Erases the model's words and files, in both of a stopped job's threads."""
    drop_work_trees(db, job)
    db.execute(delete(turns).where(turns.c.task_id.in_([each.task.id for each in job.rounds])))
    change_job(db, job, plan="")
    update_rows(db, rounds, rounds.c.job_id == job.id, summary="")
    note_erasure(db)
    queue_status(db, job)
