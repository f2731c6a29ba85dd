"""Tells whether a request that came here with its thread was answered where it was written."""

from datetime import timedelta

from ghconv.db.database import Database
from ghconv.domain.errors import GitHubError, NoVerdictYetError
from ghconv.domain.events import Event
from ghconv.domain.messages import Comment, Kind, Message
from ghconv.engine.effects import Effects
from ghconv.github import GitHub
from ghconv.intake.cursors import Cursors
from ghconv.intake.discussion_cursors import DiscussionCursors
from ghconv.text.marker import marker_in

_RECENT = timedelta(minutes=15)


async def was_left_unanswered(database: Database, github: GitHub, event: Event, *, addressed: bool) -> bool:
    """It was never heard before, so any later post of ours that is unknown counts as its answer.

    A text that does not address the bot counts only if it is recent or the last, or else each remark in a
    long thread would get an answer.
    """
    request, thread = event.message, event.message.thread
    cursors = DiscussionCursors(database) if thread.is_discussion else Cursors(database)
    cursor = await cursors.get(thread.repo)
    if cursor is None or request.created_at < cursor.started_at:
        return False
    try:
        me, comments = await github.me(), await github.comments(thread.ref)
    except GitHubError as error:
        raise NoVerdictYetError(f"its thread could not be read: {error}") from None
    later = [comment for comment in comments if _follows(comment, request)]
    if later and not addressed and event.stored_at - request.created_at > _RECENT:
        return False
    markers = {marker_in(comment.body) for comment in later if comment.author.is_same(me)} - {None}
    return markers <= await Effects(database).markers(event.thread_id)


def _follows(comment: Comment, request: Message) -> bool:
    return request.kind is Kind.OPENED or (comment.created_at, comment.id) > (request.created_at, request.id)
