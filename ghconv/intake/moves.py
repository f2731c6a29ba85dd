"""Finds out where a thread has gone or come from, after a transfer or a conversion to a discussion."""

from collections.abc import Sequence
from datetime import timedelta

import structlog
from sqlalchemy import Connection, select

from ghconv.access.repo_names import RepoNames
from ghconv.db.database import Database, Queries, reads
from ghconv.db.rows import THREAD, THREAD_COLUMNS, find_thread, has_row, to_thread
from ghconv.db.tables import discussion_cursors, events, repos, threads
from ghconv.domain.discussions import Watch
from ghconv.domain.errors import GONE, GitHubError, MovedAwayError, SupersededError, if_allowed, if_found
from ghconv.domain.events import Event, EventState
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Kind, Message, said_in
from ghconv.domain.threads import Repo, Thread, ThreadRef, matches, not_allowed
from ghconv.github import GitHub
from ghconv.intake.cursors import Availability
from ghconv.intake.session_move import SessionMove
from ghconv.settings import LiveSettings

log = structlog.get_logger()

_MOST_ORIGINS = 5
_MOST_REPOS = 25  # One look at their discussions serves so many.
_MOST_DISCUSSIONS = 10  # So many of each repository's are looked into.
_MOVED_WITHIN = timedelta(days=7)

_IS_TRACED = select(threads.c.traced).where(threads.c.id == THREAD)
_THREADS = select(*THREAD_COLUMNS).join_from(threads, repos)


def may_have_become(old: Thread, new: Thread) -> bool:
    """Says whether it is worth asking GitHub what has become of the old thread."""
    if old.is_pull or new.is_pull or old.author.id != new.author.id:
        return False
    if old.is_discussion and (not new.is_discussion or new.updated_at == new.opened_at):
        return False  # One that nothing has touched since it was opened was posted in several places at once.
    if old.opened_at and new.opened_at:
        return old.opened_at == new.opened_at
    # A row of an earlier store format does not know when it was opened.
    return old.title == new.title or (bool(old.body) and old.body == new.body)


async def issue_at(github: GitHub, ref: ThreadRef) -> Issue | None:
    """Returns an issue unless it is gone from there. GitHub answers for one that was transferred, too."""
    with if_found():
        issue = await github.issue(ref)
        if not issue.was_transferred_from(ref):
            return issue
    return None


class Moves(Queries):
    """Notices that a thread has moved, and takes its session along."""

    def __init__(self, database: Database, github: GitHub, live: LiveSettings, repo_names: RepoNames) -> None:
        super().__init__(database)
        self._github, self._live, self._repo_names = github, live, repo_names

    async def trace(self, event: Event) -> None:
        """Brings the session here before an event is decided, if its thread has come from elsewhere."""
        thread = event.message.thread
        if thread.is_pull:
            return
        for origin in await self._possible_origins(event):
            if origin.key == thread.key or await self._has_become(origin, thread):
                with if_found():
                    await self._move(origin, thread)

    async def follow(self, thread: Thread) -> bool:
        """Takes a session to where its thread has gone. Returns false if it has not moved, or was deleted.

        Raises `MovedAwayError` if it has gone to a repository in which ghconv does not work.
        """
        if await self._repo_names.recover_name(thread.repo):
            return True
        if (destination := await self.destination(thread)) is None:
            return False
        if not self._live.current.is_listed(destination.repo.name):
            where = f"{thread.ref} was transferred to {destination.ref}"
            raise MovedAwayError(f"{where}, and {not_allowed(destination.repo.name)}")
        await self._move(thread, destination)
        return True

    async def check_before_replying(self, thread_id: int) -> None:
        """Raises unless an issue is still where it was, since GitHub would lead a reply on to anywhere."""
        thread = await self.database.read(lambda db: find_thread(db, thread_id))
        if thread.is_pull or thread.is_discussion:
            return
        issue = await issue_at(self._github, thread.ref)
        if issue and not issue.suggests_a_move(thread):
            return
        if await self.follow(thread):
            raise SupersededError(f"{thread.ref} has moved.")

    async def has_only_moved(self, deletion: Message) -> bool:
        """Says whether a thread that a webhook calls deleted lives on elsewhere. Its session then follows."""
        thread = deletion.thread
        if thread.is_discussion and "/discussions/" not in deletion.url:
            return True  # It is about the issue whose number the discussion has taken.
        destination = await if_allowed(self.destination(thread))
        if destination and self._live.current.is_listed(destination.repo.name):
            await self._move(thread, destination)
        return destination is not None

    async def destination(self, thread: Thread) -> Thread | None:
        """Returns the thread that this one has become, if it was transferred or converted."""
        if thread.is_pull:
            return None
        try:
            issue = await self._github.issue(thread.ref)
        except GitHubError as error:
            if error.status != GONE:
                raise
            return await self._find_discussion(thread, is_gone=True)
        if issue.was_transferred_from(thread.ref):
            repo = await self._github.repo(issue.repo_name)
            if (repo.id, issue.number) != (thread.repo.id, thread.number):  # Or it was only renamed.
                return issue.thread(repo)
        return await self._find_discussion(thread, is_gone=False) if issue.may_be_converted else None

    async def _move(self, origin: Thread, destination: Thread) -> None:
        opening = (await self._github.issue(destination.ref)).opening(destination.repo)
        comments = [said_in(opening.thread, each) for each in await self._github.comments(destination.ref)]
        await SessionMove(self.database).make(origin, opening, comments)
        log.info("a session has followed its thread", old=str(origin.ref), new=str(destination.ref))

    @reads
    def _possible_origins(self, db: Connection, event: Event) -> list[Thread]:
        """Returns the stored threads that an event's thread may have been, the likeliest first.

        A thread is its own origin if it has texts from before a move that have not found their copies.
        """
        message, thread = event.message, event.message.thread
        if db.scalar(_IS_TRACED, {"thread": event.thread_id}):
            return [thread] if message.transferred and _has_earlier_twin(db, event) else []
        has_issues_comments = (events.c.thread_id == event.thread_id, events.c.kind == Kind.COMMENT)
        if thread.is_discussion and has_row(db, events, *has_issues_comments):
            return [thread]  # It has taken the number of its issue.
        alike = [threads.c.opener_id == thread.author.id, threads.c.moved_to.is_(None)]
        alike += [threads.c.id != event.thread_id, ~threads.c.is_pull]
        if thread.opened_at:
            alike.append((threads.c.opened_at == thread.opened_at) | threads.c.opened_at.is_(None))
        if thread.is_discussion:
            alike.append((threads.c.repo_id != thread.repo.id) | threads.c.category.is_(None))
        elif not message.transferred:  # Only by way of another repository can it come back to its own.
            alike.append(threads.c.repo_id != thread.repo.id)
        likeliest_first = (threads.c.title != thread.title, threads.c.id.desc())
        stored = map(to_thread, db.execute(_THREADS.where(*alike).order_by(*likeliest_first)))
        return [other for other in stored if may_have_become(other, thread)][:_MOST_ORIGINS]

    async def _has_become(self, origin: Thread, thread: Thread) -> bool:
        """Asks GitHub whether one thread has become another.

        GitHub leads on from a transferred issue, but says nothing of where a discussion has come from.
        """
        try:
            issue = await self._github.issue(origin.ref)
        except GitHubError as error:
            if error.retryable:
                raise
            return thread.is_discussion and error.status == GONE
        if thread.is_discussion:
            return issue.may_be_converted
        if issue.number != thread.number or not issue.was_transferred_from(origin.ref):
            return False
        if matches(thread.repo.name, issue.repo_name):
            return True
        # The repository may have been renamed since the event was stored.
        with if_found():
            return (await self._github.repo(issue.repo_name)).id == thread.repo.id
        return False

    async def _find_discussion(self, thread: Thread, *, is_gone: bool) -> Thread | None:
        """Looks among the discussions that have changed lately for the one that a thread has become."""
        if not self._github.has_discussions():
            return None
        since = max(thread.updated_at, self._github.now() - _MOVED_WITHIN)
        try:
            places = await self._places_for(thread)
            watches = [Watch(repo=repo.name, since=since, recent_since=since) for repo in places]
            changed = (await self._github.discussion_changes(watches)).changed
            for repo in places:
                for number in sorted(changed.get(repo.name, ()), reverse=True)[:_MOST_DISCUSSIONS]:
                    found = await self._github.issue(ThreadRef(repo.name, number, is_discussion=True))
                    if may_have_become(thread, found.thread(repo)):
                        return found.thread(repo)
        except GitHubError as error:
            # A thread that is gone would be taken for deleted. One that is only locked is not held up.
            if error.retryable and is_gone:
                raise
        return None

    async def _places_for(self, thread: Thread) -> Sequence[Repo]:
        """Returns the repositories in which a thread may have become a discussion.

        An issue is converted within its repository, and a discussion is transferred within its owner.
        """
        if not thread.is_discussion:
            repo = await self._github.repo(thread.repo.name)
            return [repo] if repo.has_discussions else []
        others = (repo for repo in await self._with_discussions() if repo.id != thread.repo.id)
        of_its_owner = (repo for repo in others if repo.owner == thread.repo.owner)
        listed = [repo for repo in of_its_owner if self._live.current.is_listed(repo.name)]
        return listed[:_MOST_REPOS]

    @reads
    def _with_discussions(self, db: Connection) -> list[Repo]:
        are_on = select(discussion_cursors.c.repo_id).where(
            discussion_cursors.c.availability == Availability.ON
        )
        rows = db.execute(select(repos).where(repos.c.id.in_(are_on)).order_by(repos.c.named_at.desc()))
        return [Repo(row.id, row.name, row.private) for row in rows]


def _has_earlier_twin(db: Connection, event: Event) -> bool:
    """Says whether an event's text is stored already, under the key that it had before a move.

    GitHub copies a thread's comments one by one, so some can come after the session has.
    """
    message = event.message
    here = (
        events.c.thread_id == event.thread_id,
        events.c.id != event.id,
        events.c.state != EventState.MOVED,
    )
    alike = (events.c.author_id == message.author.id, events.c.created_at == message.created_at)
    return has_row(db, events, *here, *alike)
