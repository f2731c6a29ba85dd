"""Keeps a thread's answers in order when a webhook is dropped or overtaken."""

from collections.abc import Sequence

from ghconv.db.database import Database
from ghconv.domain.messages import Kind, Message
from ghconv.domain.tasks import Task, TaskState
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.queue import Queue
from ghconv.intake.cursors import Cursors
from ghconv.markdown.marker import marker_in
from ghconv.markdown.mention import may_mention
from ghconv.offloading import yielding


async def earlier_request_goes_first(
    database: Database, task: Task, comments: Sequence[Message], name: str
) -> bool:
    """Stores the earlier requests that the next sweep would find. Returns whether one must go first."""
    if task.event is None or task.state is TaskState.RUNNING:
        return False
    # Only the main comments count, since a review comment may still be a draft.
    request, lane = task.event.message, [comment for comment in comments if comment.kind is Kind.COMMENT]
    before = (c for c in lane if (c.created_at, c.id) < (request.created_at, request.id))
    earlier = [comment async for comment in yielding(before) if may_mention(comment.body, name)]
    if not earlier or not (cursor := await Cursors(database).get(task.thread.repo)):
        return False
    events, own_markers = Events(database), await Effects(database).markers(task.thread_id)
    known = await events.keys(task.thread_id)
    # A post of ours that this session does not know came with the issue, when it was transferred here.
    elsewhere = max(
        (c.id for c in lane if (marker := marker_in(c.body)) and marker not in own_markers), default=0
    )
    missed = [
        comment
        for comment in earlier
        if comment.key not in known and comment.created_at >= cursor.started_at and comment.id > elsewhere
        if not comment.author.is_bot and marker_in(comment.body) is None
    ]
    await events.append_many(missed, "sweep")
    # The queue is asked anew, since a sweep or a webhook may have brought one while we read the thread.
    first = await Queue(database).next_serial(task.thread_id)
    return first is None or first.id != task.id
