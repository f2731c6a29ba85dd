"""Posts ghconv's own comments, and finds them on GitHub by their markers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypedDict, TypeVar

import structlog
from sqlalchemy import Connection, select

from ghconv.db.rows import effect_row, find_thread, has_row
from ghconv.db.tables import effects, tasks
from ghconv.domain.effects import Effect, NewEffect
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.issues import Issue, IssueFilter
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment
from ghconv.domain.operations import REPLY_KIND
from ghconv.domain.threads import ThreadRef
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.text.marker import digest, marked, marker_for, marker_in

if TYPE_CHECKING:
    from ghconv.github import GitHub

log = structlog.get_logger()

Post = TypeVar("Post", bound=Comment | Issue)


async def find_post(github: "GitHub", key: str, candidates: Iterable[Post]) -> Post | None:
    """Returns what carries an effect's marker. Anyone can copy one, so its author counts."""
    marker = marker_for(key)
    for candidate in candidates:
        if marker_in(candidate.body) == marker and candidate.author.is_same(await github.me()):
            return candidate
    return None


async def find_ours(github: "GitHub", key: str, candidates: Iterable[Comment | Issue]) -> str | None:
    """Returns the address of what carries an effect's marker."""
    post = await find_post(github, key, candidates)
    return (post.url or "(no address)") if post else None


async def latest_issues(github: "GitHub", repo: str) -> Listing[Issue]:
    """Returns as many of our issues as one request brings."""
    ours = IssueFilter(state="all", author=(await github.me()).login)
    return await github.issues(repo, ours, max_results=99)


async def keep_comment(github: "GitHub", ref: ThreadRef, key: str, text: str) -> str:
    """Makes the one comment with this key say this text, and returns its address."""
    body, comment = marked(text, key), await find_post(github, key, await github.comments(ref))
    if comment is None:
        return (await github.add_comment(ref, body)).url
    if comment.body.split() != body.split():
        await github.edit_comment(ref.repo, comment.id, body)
    return comment.url


class ThreadWrite(Sendable):
    """The base of each kind of effect that writes to a thread of any kind. `address_of` fills it in.

    This is no dataclass, so each kind declares `number` and `in_discussion` again. That leaves the order of
    its fields, which is stored and printed, to the kind.
    """

    NOT_PREVIEWED: ClassVar[tuple[str, ...]] = ("in_discussion",)
    number: int
    in_discussion: bool

    @property
    def ref(self) -> ThreadRef:
        return ThreadRef(self.repo, self.number, self.in_discussion)

    async def refuse_if_moved_away(self, effect: Effect, context: SendContext) -> None:
        """Raises if the issue has left our repositories while the write waited for a person's approval.

        GitHub would lead the write on to it.
        """
        if not effect.decided_by:
            return
        issue = await context.github.issue(self.ref)
        if issue.was_transferred_from(self.ref) and not context.live.current.allows(issue.repo_name):
            raise DeniedError(f"{self.ref} has moved to a repository that is not in allowed_repos")


class Address(TypedDict):
    repo: str
    number: int
    in_discussion: bool


def address_of(ref: ThreadRef) -> Address:
    """Returns the fields by which a `ThreadWrite` names its thread."""
    return Address(repo=ref.repo, number=ref.number, in_discussion=bool(ref.is_discussion))


@dataclass(frozen=True, kw_only=True)
class Reply(ThreadWrite):
    """A comment in the asker's lane. Its key comes from its task, so that a task never has two."""

    KIND, KEYED = REPLY_KIND, ()
    NOT_MASKED = ("asked_at_url",)
    number: int
    lane: int | None
    body: str
    asked_at_url: str = ""
    """The request's address. A reply links to it if its lane takes no reply."""
    only_if_private: bool = False
    """The body may hold private text, so it is not sent if the repository has been made public."""
    in_discussion: bool = False
    adds_to: str | None = None
    """The key of an earlier reply. If that comment is there and has room, this one is added to its end."""

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        github = context.github
        if effect.thread_id:
            await context.check_thread(effect.thread_id)
        # A discussion's one list has all of its lanes.
        in_lane = await github.comments(self.ref, self.lane) if self.lane and not self.in_discussion else ()
        return await find_ours(github, effect.key, (*in_lane, *await github.comments(self.ref)))

    async def send(self, effect: Effect, context: SendContext) -> str:
        github, body = context.github, marked(self.body, effect.key)
        if self.only_if_private and not (await github.repo(self.repo)).private:
            raise DeniedError(f"it may hold private text, and {self.repo} is public now")
        if self.adds_to and (url := await self._add_to(self.adds_to, effect, context)):
            return url
        try:
            return (await github.add_comment(self.ref, body, self.lane)).url
        except GitHubError as error:
            if self.lane is None or error.retryable:
                raise
            # A lane can be deleted, and GitHub takes no reply in one while our account has a draft there.
            log.warning("the lane takes no reply, so it goes to the main comments", error=str(error))
        placed = f"In reply to {self.asked_at_url}\n\n{body}"
        fits = len(placed) <= context.live.for_repo(self.repo).max_comment_length
        return (await github.add_comment(self.ref, placed if fits else body)).url

    async def _add_to(self, earlier_key: str, effect: Effect, context: SendContext) -> str | None:
        """Adds this reply to the comment that holds an earlier one, and is safe to repeat.

        Returns `None` if that comment is gone or full. Its own marker stays the last, which identifies it.
        """
        github = context.github
        me, marker = await github.me(), marker_for(earlier_key)
        comments = await github.comments(self.ref)
        comment = next((each for each in comments if marker in each.body and each.author.is_same(me)), None)
        if comment is None or not (own_marker := marker_in(comment.body)):
            return None
        if marker_for(effect.key) not in comment.body:
            before = comment.body.rpartition(own_marker)[0].rstrip()
            body = f"{before}\n\n---\n\n{marked(self.body, effect.key)}\n{own_marker}"
            if len(body) > context.live.for_repo(self.repo).max_comment_length:
                return None
            await github.edit_comment(self.repo, comment.id, body)
        return comment.url


def tell_thread(db: Connection, thread_id: int, text: str, *, cause: object) -> None:
    """Queues a comment about something that ghconv has dropped. Its words must all be ghconv's own.

    `cause` tells it from an earlier one with the same words. A restored store finds the same cause, and
    so does not post the comment again.
    """
    key = f"dropped:{find_thread(db, thread_id).key}:{digest(f'{cause} {text}')}"
    queue_comment(db, thread_id, key, text, purpose="dropped")


def queue_comment(db: Connection, thread_id: int, key: str, text: str, *, purpose: str) -> None:
    """Queues a comment that answers no request, unless its key is taken. The text is posted as it is."""
    if has_row(db, effects, effects.c.key == key):
        return
    thread = find_thread(db, thread_id)
    latest_lane = select(tasks.c.lane).where(tasks.c.thread_id == thread_id).order_by(tasks.c.id.desc())
    reply = Reply(
        **address_of(thread.ref),
        lane=None if thread.kind.has_main_comments else db.scalar(latest_lane.limit(1)),
        body=text,
    )
    notice = NewEffect(key=key, thread=str(thread.ref), asker="ghconv", tool=purpose, operation=reply)
    # No turn has written it, so the agent must be told of it too.
    db.execute(effects.insert(), effect_row(notice, thread_id, None, queued=True) | {"retell": True})
