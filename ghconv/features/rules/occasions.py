"""Looks up who is behind an event that may set rules off, and whether it still holds."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.db.rows import find_events, has_row
from ghconv.db.tables import events, tasks
from ghconv.domain.errors import NoVerdictYetError, if_found
from ghconv.domain.events import Action, Event
from ghconv.domain.messages import (
    HEARD_TWICE_WITHIN,
    Assigned,
    CiFailed,
    Kind,
    LabelAdded,
    MadeReady,
    Message,
    On,
    Opened,
    Pushed,
    Scheduled,
)
from ghconv.domain.people import GHOST, Person, PrincipalKind, Role
from ghconv.domain.pulls import PullRequest
from ghconv.engine.events import Events, heard_the_other_way
from ghconv.features.issues.labels import is_own_label
from ghconv.features.lookups.pulls import is_our_pull
from ghconv.intake.cursors import Heads

OVERTAKEN = "a later push has taken its place"
_MERGE_QUEUE = "github-merge-queue[bot]"  # It starts the runs of what members have merged through it.


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """Holds what was looked up about an event that may set rules off."""

    key: str
    """A rule is set off once for each key, however many events have it."""
    actor: Person
    by_member: bool
    by_bot: bool = False
    """Whether the actor is another bot, or ghconv itself."""
    bots: tuple[str, ...] = ()
    """A rule must list each of these logins in its `bots`."""


@dataclass(frozen=True)
class Occasions:
    database: Database
    access: Access

    async def of(self, event: Event) -> Occasion | str:
        """Returns the occasion, or why the event is none."""
        message = event.message
        if message.what.HAS_NO_TIME_OF_ITS_OWN and await self.database.read(lambda db: _has_twin(db, event)):
            return "it was already heard the other way, by webhook or by sweep"
        match message.what:
            case Scheduled():
                return Occasion(key=message.key, actor=message.author, by_member=True)
            case LabelAdded(label):
                return await self._label(message, label)
            case Assigned(login):
                return await self._assignment(message, login)
            case CiFailed(sha, branch) if branch:
                return await self._failure(message, sha, message.author)
        if not message.thread.is_pull:
            is_own = await self.access.bot.wrote(message)
            return await self._by(message, message.key, message.author, is_own=is_own)
        return await self._in_a_pull(event, await self.access.github.pull(message.thread.ref))

    async def note_head(self, message: Message) -> None:
        """Records where a new pull request begins, so that a sweep can tell its first push."""
        thread, settings = message.thread, self.access.live.current
        is_a_new_pull = isinstance(message.what, Opened) and thread.is_pull
        if is_a_new_pull and settings.rules_for(On.PULL_REQUEST_PUSHED, thread.repo.name):
            with if_found():
                head = (await self.access.github.pull(thread.ref)).head_sha
                await Heads(self.database).note_first(thread, head)

    async def _label(self, message: Message, label: str) -> Occasion:
        is_own = await is_own_label(self.database, self.access, message, label)
        occasion = await self._by(message, message.key, message.author, is_own=is_own)
        if occasion.by_member:
            return occasion  # A member may hand over any thread, as they may ask about it.
        return await self._with_author(occasion, message.thread.author)

    async def _assignment(self, message: Message, assignee: str) -> Occasion | str:
        if not await self.access.bot.is_own_account(Person(assignee, GHOST.id)):
            return f"{assignee} was assigned, and that is not the bot's own account"
        by = message.author
        occasion = await self._by(message, message.key, by, is_own=await self.access.bot.is_own_account(by))
        if occasion.by_bot:
            return await self._with_author(occasion, message.thread.author)
        return occasion if occasion.by_member else f"{by.login} is not a member"

    async def _in_a_pull(self, event: Event, pull: PullRequest) -> Occasion | str:
        message, what = event.message, event.message.what
        if pull.state != "open":
            return f"the pull request is {pull.state}"
        if isinstance(what, CiFailed) and what.sha != pull.head_sha:
            return "the commit that failed is no longer the head"
        if isinstance(what, Pushed) and what.sha != pull.head_sha:
            await pass_on_to_head(self.database, self.access, message, pull)
            return OVERTAKEN
        if pull.draft and not isinstance(what, CiFailed):
            return "the pull request is a draft"
        is_ours = await is_our_pull(self.access, pull)
        actor = await self._actor(message, pull, is_ours=is_ours)
        if isinstance(what, CiFailed):
            occasion = await self._failure(message, what.sha, actor)
        else:
            is_own = is_ours if isinstance(what, Opened) else await self.access.bot.is_own_account(actor)
            key = await self.database.read(lambda db: _key_in_a_pull(db, event))
            occasion = await self._by(message, key, actor, is_own=is_own)
        return await self._with_author(occasion, pull.author)

    async def _with_author(self, occasion: Occasion, author: Person) -> Occasion:
        """Adds the thread's author if that is another bot, whose thread reaches only a rule that lists it."""
        is_another_bot = author.is_bot and not author.is_same(await self.access.github.me())
        return replace(occasion, bots=(*occasion.bots, author.login)) if is_another_bot else occasion

    async def _actor(self, message: Message, pull: PullRequest, *, is_ours: bool) -> Person:
        """Returns who is behind an event in a pull request.

        A push counts as the pull request's author's, unless a bot made it or that author is ghconv.
        Polling knows only a commit's author, which a fork can forge, so in a fork that does not count.
        """
        if isinstance(message.what, Opened | MadeReady):
            return message.author
        by = message.author
        if by == GHOST:
            with if_found():
                commits = await self.access.github.commits(message.thread.repo.name, pull.head_sha)
                if commits and commits[0].author:
                    by = commits[0].author
        is_automated = (by.is_bot or await self.access.bot.is_own_account(by)) and not pull.from_fork
        return by if by != GHOST and (is_automated or is_ours) else pull.author

    async def _failure(self, message: Message, sha: str, actor: Person) -> Occasion:
        key = f"{message.thread.key}@{sha}"
        if await self.access.bot.is_own_account(actor):
            # ghconv hears of the failures of its own commits without being listed, so that it can mend them.
            return Occasion(key=key, actor=actor, by_member=True, by_bot=True)
        if actor.is_called(_MERGE_QUEUE):
            return Occasion(key=key, actor=actor, by_member=True)
        return await self._by(message, key, actor, is_own=False)

    async def _by(self, message: Message, key: str, actor: Person, *, is_own: bool) -> Occasion:
        if is_own or actor.is_bot:
            return Occasion(key=key, actor=actor, by_member=False, by_bot=True, bots=(actor.login,))
        repo = message.thread.repo
        standing = await self.access.roles.of(actor, repo, self.access.live.for_repo(repo.name))
        if standing.role is Role.UNKNOWN:
            raise NoVerdictYetError(f"{actor.login} {standing.reason}")
        return Occasion(key=key, actor=actor, by_member=standing.role.trusted)


async def pass_on_to_head(database: Database, access: Access, push: Message, pull: PullRequest) -> None:
    """Stores the push that has overtaken this one, in case its own webhook is lost."""
    latest = Pushed(pull.head_sha).message(push.thread, GHOST, access.github.now(), push.url)
    await Events(database).append(latest, "turn")


def _key_in_a_pull(db: Connection, event: Event) -> str:
    """Returns the key of a push, an opening or a becoming ready.

    The last two are one occasion, unless the pull request has been a draft again since the first.
    """
    message = event.message
    if isinstance(message.what, Pushed):
        return f"{message.thread.key}@{message.what.sha}"
    ready = (events.c.thread_id == event.thread_id, events.c.kind.in_([Kind.OPENED, Kind.READY]))
    decided_earlier = select(events.c.id).where(*ready, events.c.moved_at < message.created_at)
    by_a_rule = (tasks.c.event_id.in_(decided_earlier), tasks.c.principal == PrincipalKind.RULE)
    is_again = isinstance(message.what, MadeReady) and has_row(db, tasks, *by_a_rule)
    return message.key if is_again else message.thread.key


def _has_twin(db: Connection, event: Event) -> bool:
    """Returns whether the other transport has brought this act, which has no id to be known by."""
    others = find_events(
        db, *heard_the_other_way(event, HEARD_TWICE_WITHIN), events.c.action == Action.ANSWER
    )
    return any(other.message.body.casefold() == event.message.body.casefold() for other in others)
