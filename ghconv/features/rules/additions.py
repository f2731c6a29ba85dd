"""Keeps one answer for each commit whose CI fails. A workflow that fails later is added to that answer.

Each addition is a task of its own, whose key is that of the first with a number after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from ghconv.db.rows import find_tasks, update_row
from ghconv.db.tables import tasks
from ghconv.domain.checks import Check, Checks
from ghconv.domain.tasks import Task, TaskState

MOST_ADDITIONS = 5


@dataclass(frozen=True)
class Explained:
    """Holds what the other tasks for a commit have dealt with."""

    checks: Sequence[str] = ()
    """Each is the identity of a check."""
    reply_key: str | None = None


def tasks_for_commit(db: Connection, key: str, thread_id: int) -> list[Task]:
    """Returns the task that answers for a commit, and its additions. `key` may be that of any of them."""
    first = key.partition("+")[0]
    is_one = (tasks.c.key == first) | tasks.c.key.startswith(f"{first}+", autoescape=True)
    return find_tasks(db, tasks.c.thread_id == thread_id, is_one)


def next_key(first: str, earlier: Sequence[Task]) -> str:
    """A task that found nothing to explain has posted nothing, so its key serves again."""
    unused = (task.key for task in earlier if task.state is TaskState.DONE and not task.attempts)
    return next(unused, f"{first}+{len(earlier)}" if earlier else first)


def explained_before(db: Connection, task: Task) -> Explained | None:
    """Returns `None` if this task is the first to deal with its commit."""
    others = tasks_for_commit(db, task.key, task.thread_id)
    done = [other for other in others if other.state is TaskState.DONE and other.attempts]
    if not done:
        return None
    checks = [check for other in done for check in other.work.arguments.get("explained", ())]
    return Explained(checks, next((other.reply_key for other in reversed(done) if other.reply_key), None))


def note_explained(db: Connection, task: Task, checks: Sequence[Check]) -> None:
    update_row(db, tasks, task.id, arguments={"explained": [*map(_identity, checks)]})


def still_to_explain(checks: Checks, explained: Explained | None) -> list[Check]:
    known = explained.checks if explained else ()
    return [check for check in checks.items if has_really_failed(check) and _identity(check) not in known]


def _identity(check: Check) -> str:
    """Two workflows can have jobs of one name. A job that is run again has a new id, in the same run."""
    run = check.url.rpartition("/job")[0] if check.job_id else ""
    return f"{run} {check.name}"


def has_really_failed(check: Check) -> bool:
    """When one job of a matrix fails, GitHub cancels the others, which says nothing about them."""
    return check.failed and check.state != "cancelled"
