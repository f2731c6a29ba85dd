"""The last arrows: a post is sent, and its message moves with it."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, select, union_all, update

from ghconv.domain.clock import now
from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.posts import Post, Purpose
from ghconv.domain.threads import Thread
from ghconv.markdown.marker import marked, marker_for
from ghconv.store.arrows import add_post, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import to_post
from ghconv.store.tables import effects, messages, posts, threads

_PENDING = select(posts).where(
    posts.c.message_id == bindparam("message"), posts.c.state.in_([State.READY, State.SENDING])
)
_TO_RETELL = (
    select(posts.c.key, posts.c.body)
    .select_from(posts.join(messages).join(threads))
    .where(threads.c.repo_id == bindparam("repo"), threads.c.number == bindparam("number"), posts.c.retell)
)
_CHANGE = update(posts).where(posts.c.key == bindparam("post"))
_KEYS = union_all(
    select(posts.c.key).join(messages).where(messages.c.thread_id == bindparam("thread")),
    select(effects.c.key).where(effects.c.thread_id == bindparam("thread")),
)


class Posts(Section):
    @reads
    def pending(self, db: Connection, stored: StoredMessage) -> Post:
        return to_post(db.execute(_PENDING, {"message": stored.id}).one())

    @reads
    def keys(self, db: Connection, thread_id: int) -> list[str]:
        """Those of all that the session has written, with its tools too."""
        return list(db.scalars(_KEYS, {"thread": thread_id}))

    @reads
    def to_retell(self, db: Connection, thread: Thread) -> dict[str, str]:
        """By their markers, the replies whose turns have left the session, without any removed text."""
        rows = db.execute(_TO_RETELL, {"repo": thread.repo.id, "number": thread.number})
        return {marker_for(row.key): marked(row.body, row.key) for row in rows}

    @writes
    def reply(self, db: Connection, stored: StoredMessage, reply: Post) -> StoredMessage:
        """A reply that code wrote, which is no part of the session's history."""
        add_post(db, stored, reply)
        return move(db, stored, State.READY, "a reply with no model", error=None)

    @writes
    def begin(self, db: Connection, stored: StoredMessage, post: Post, check_at: datetime) -> StoredMessage:
        """If nothing more is recorded, the post is looked for at `check_at`."""
        _change(db, post, state=State.SENDING, sent_at=now())
        error = stored.error if post.purpose is Purpose.NOTICE else None
        return move(db, stored, State.SENDING, f"the {post.purpose}", due_at=check_at, error=error)

    @writes
    def postpone(
        self, db: Connection, stored: StoredMessage, post: Post, state: State, why: str, due_at: datetime
    ) -> StoredMessage:
        _change(db, post, state=state)
        # A notice's message keeps the error that the notice is about.
        error = stored.error if post.purpose is Purpose.NOTICE else why
        return move(db, stored, state, why, due_at=due_at, error=error)

    @writes
    def confirm(self, db: Connection, stored: StoredMessage, post: Post, url: str) -> StoredMessage:
        _change(db, post, state=State.DONE, url=url)
        if post.purpose is Purpose.DELAY:
            return move(
                db, stored, State.DEFERRED, f"told of the delay: {url}", due_at=post.until, error=None
            )
        if post.purpose is Purpose.NOTICE:
            return move(db, stored, State.FAILED, f"the notice is posted: {url}")
        return move(db, stored, State.DONE, f"the {post.purpose} is posted: {url}", error=None)

    @writes
    def abandon(
        self, db: Connection, stored: StoredMessage, post: Post, error: str, notice: Post | None
    ) -> StoredMessage:
        """With a notice, it is `failed` once that is out."""
        _change(db, post, state=State.FAILED)
        if post.purpose is Purpose.DELAY:
            return move(db, stored, State.DEFERRED, error, due_at=post.until, error=None)
        state = State.READY if notice and add_post(db, stored, notice) else State.FAILED
        return move(db, stored, state, error, error=error)


def _change(db: Connection, post: Post, **values: Any) -> None:
    db.execute(_CHANGE, {"post": post.key, **values})
