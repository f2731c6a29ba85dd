"""Keeps a thread's answers in order when a webhook is dropped or overtaken."""

from collections.abc import Sequence

from ghconv.domain.messages import Kind, Message, State, StoredMessage
from ghconv.markdown.marker import marker_for, marker_in
from ghconv.markdown.mention import may_mention
from ghconv.offloading import yielding
from ghconv.worker.crew import Crew


async def admit_overtaken(crew: Crew, stored: StoredMessage, live: Sequence[Message]) -> bool:
    """Stores the earlier requests that the next sweep would find. Returns whether one must go first."""
    request, store, name = stored.message, crew.store, await crew.bot.name()
    # Only the main comments: a review comment may still be a draft.
    lane = [comment for comment in live if comment.kind is Kind.COMMENT]
    before = (c for c in lane if (c.created_at, c.id) < (request.created_at, request.id))
    earlier = [comment async for comment in yielding(before) if may_mention(comment.body, name)]
    if (
        stored.state is not State.DECIDED
        or not earlier
        or not (cursor := await store.cursors.get(request.thread.repo))
    ):
        return False
    known = await store.sessions.keys(stored.thread_id)
    own_markers = set(map(marker_for, await store.posts.keys(stored.thread_id)))
    # A post of ours that this session does not know came with the issue, when it was transferred here.
    elsewhere = max((c.id for c in lane if marker_in(c.body) not in (None, *own_markers)), default=0)
    missed = [
        comment
        for comment in earlier
        if comment.key not in known and comment.created_at >= cursor.started_at and comment.id > elsewhere
        if not comment.author.is_bot and marker_in(comment.body) is None
    ]
    await store.inbox.admit_many(missed, "sweep")
    # Asked anew, since a sweep or webhook may have brought one while we read the thread.
    head = await store.queue.to_answer(stored.thread_id)
    return head is None or head.id != stored.id
