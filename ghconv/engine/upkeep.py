"""Queues the upkeep of our own posts that are kept current, such as a progress comment.

Each is a queued effect that makes the post match the store as it is by then. A thread's queued
effects go out in order, so a post is never made twice, or made after it was removed.
"""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, select

from ghconv.db.rows import Condition, effect_row, find_effects, find_tasks, has_row, update_rows
from ghconv.db.tables import effects, tasks
from ghconv.domain.effects import Effect, EffectState, NewEffect
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import ThreadRef
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.engine.posts import find_post, keep_comment


@dataclass(frozen=True, kw_only=True)
class Upkeep(Sendable):
    """The base of the kinds that keep a post current. `number` is the thread that the post is about."""

    KEYED = ()
    IS_UPKEEP = True
    number: int

    async def look(self, effect: Effect, context: SendContext) -> None:
        """Finds nothing, since `send` looks for the post itself and is safe to repeat."""


@dataclass(frozen=True, kw_only=True)
class Progress(Upkeep):
    """Shows what a task is doing, or removes that comment once the task is no longer at work."""

    KIND = "Progress"
    NOT_MASKED = ("task_key",)
    task_key: str
    body: str = ""

    async def send(self, effect: Effect, context: SendContext) -> str:
        github, key = context.github, progress_key(self.task_key)
        if not github.can_delete_comments():
            return "not shown, since the provider could not remove it"
        found = await context.database.read(lambda db: find_tasks(db, tasks.c.key == self.task_key))
        task = found[0] if found else None
        if task and not task.thread.kind.has_main_comments:
            return "left as it is, since its issue has become a discussion"
        ref = task.thread.ref if task else ThreadRef(self.repo, self.number)
        if self.body and task and not (task.state.ended or task.state is TaskState.DEFERRED):
            return await keep_comment(github, ref, key, self.body)
        if comment := await find_post(github, key, await github.comments(ref)):
            await github.delete_comment(ref.repo, comment.id)
        return "removed"


def queue_upkeep(db: Connection, post_key: str, upkeep: Upkeep, thread_id: int) -> None:
    """`post_key` is what the post's marker is made from. One that is still unsent serves for this one too."""
    earlier, arguments = _of_post(post_key, thread_id), asdict(upkeep)
    if update_rows(db, effects, *earlier, effects.c.state == EffectState.READY, arguments=arguments):
        return
    # The first has the post's own key, so that the session knows the post's marker for its own.
    count = db.scalar(select(func.count()).where(*earlier))
    key, thread = f"{post_key}/{count}" if count else post_key, f"{upkeep.repo}#{upkeep.number}"
    new = NewEffect(key=key, thread=thread, asker="ghconv", tool=upkeep.KIND, operation=upkeep)
    db.execute(effects.insert(), effect_row(new, thread_id, None, queued=True))


def latest_upkeep(db: Connection, post_key: str, thread_id: int) -> Effect | None:
    latest = select(func.max(effects.c.position)).where(*_of_post(post_key, thread_id)).correlate(None)
    return next(iter(find_effects(db, effects.c.position == latest.scalar_subquery())), None)


def status_key(task_key: str) -> str:
    """Returns the key of the comment that shows a task which lasts, such as a job's."""
    return f"status:{task_key}"


def progress_key(task_key: str) -> str:
    return f"progress:{task_key}"


def queue_progress(db: Connection, task: Task, body: str) -> None:
    """With no `body`, the comment is removed."""
    ref = task.thread.ref
    progress = Progress(repo=ref.repo, number=ref.number, task_key=task.key, body=body)
    queue_upkeep(db, progress_key(task.key), progress, task.thread_id)


def remove_progress(db: Connection, task: Task) -> None:
    if _has_shown_progress(db, task):
        queue_progress(db, task, "")


def remove_unknown_progress(db: Connection, task: Task) -> None:
    """Removes a comment that is on GitHub, if this store is from a backup that was made before it."""
    if not _has_shown_progress(db, task):
        queue_progress(db, task, "")


def _has_shown_progress(db: Connection, task: Task) -> bool:
    return has_row(db, effects, effects.c.key == progress_key(task.key))


def _of_post(post_key: str, thread_id: int) -> tuple[Condition, Condition]:
    is_later = effects.c.key.startswith(f"{post_key}/", autoescape=True)
    return effects.c.thread_id == thread_id, (effects.c.key == post_key) | is_later
