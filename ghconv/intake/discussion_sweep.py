"""Hears discussions by polling. They have no ETags, so the sweep paces itself by GraphQL's points."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog

from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.discussions import DiscussionChanges, Watch
from ghconv.domain.errors import GitHubError, if_found
from ghconv.domain.feeds import Quota
from ghconv.domain.messages import Kind, Message, said_in
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.engine.events import Events
from ghconv.github import GitHub
from ghconv.intake.discussion_cursors import DiscussionCursor, DiscussionCursors, Reach
from ghconv.intake.repo_reading import OVERLAP
from ghconv.intake.sweep_order import FEW, is_quota_low

log = structlog.get_logger()

RECENT = timedelta(days=7)
_CONVERSATIONS_LAST = timedelta(days=30)
_WAITS = {Reach.ON: timedelta(minutes=5), Reach.OFF: timedelta(minutes=10), Reach.REFUSED: timedelta(hours=1)}
_LISTS_LAG = timedelta(minutes=5)  # The list of an owner's repositories is kept for this long.
_POINTS_A_MINUTE = 30  # That is 1,800 an hour, and the sweep's share is half of at least 5,000.
_POINTS_A_READING = 2
_REPOS_A_LOOK = 25
_MOST_LOOK_UPS = 20
_MOST_SECONDS = 20  # No look begins later than this, so that the next sweep of issues is on time.


def due_at(cursor: DiscussionCursor, *, is_routine: bool) -> datetime:
    """Of many repositories, only those where the bot is in a discussion are due on every sweep."""
    if cursor.tried_at is None:
        return cursor.checked_at
    return cursor.tried_at + _WAITS[cursor.reach] * (is_routine or cursor.reach is not Reach.ON)


def unreadable(cursor: DiscussionCursor, reach: Reach, at: datetime) -> DiscussionCursor:
    """Moves the start along, so that a switch or a permission never brings up a backlog."""
    start = max(cursor.started_at, at - _LISTS_LAG)
    return replace(cursor, reach=reach, started_at=start, checked_at=start, tried_at=at)


@dataclass
class _Allowance:
    """Holds the points that one installation's sweep may still spend. A large look leaves a debt."""

    filled_at: datetime
    points: float = 1
    """A new process has enough for one look, and what has been earned since the last."""
    quota: Quota | None = None

    def fill(self, at: datetime) -> None:
        earned = _POINTS_A_MINUTE * min(max((at - self.filled_at).total_seconds() / 60, 0), 30)
        self.points, self.filled_at = min(self.points, _POINTS_A_MINUTE) + earned, at


class DiscussionSweeper:
    def __init__(
        self,
        github: GitHub,
        database: Database,
        look_up: Callable[[str], Awaitable[Repo]],
        edits_in: Callable[[Sequence[Message], datetime], Awaitable[list[Message]]],
    ) -> None:
        """`edits_in` takes some texts and the sweep's start, and returns the news of their edits."""
        self._github, self._look_up, self._edits_in = github, look_up, edits_in
        self._cursors, self._events = DiscussionCursors(database), Events(database)
        self._allowances: dict[str, _Allowance] = {}
        self._stored = 0

    async def sweep(
        self,
        allowed: Sequence[Repo],
        last_swept: Mapping[int, datetime],
        at: datetime,
        failures: dict[str, GitHubError],
    ) -> int:
        """Returns how many messages were new. A repository with no cursor begins where it was last swept."""
        if not self._github.has_discussions():
            return 0
        installations = defaultdict[str, list[Repo]](list)
        for repo in allowed:
            installations[self._github.installation_of(repo.name)].append(repo)
        cursors, self._stored = await self._cursors.all(), 0
        talking = await self._cursors.in_conversation(now() - _CONVERSATIONS_LAST)
        deadline = time.monotonic() + _MOST_SECONDS

        def last_turn(name: str) -> datetime:
            turns = (cursors[repo.id].tried_at for repo in installations[name] if repo.id in cursors)
            return max(filter(None, turns), default=at - timedelta(minutes=1))

        for name in sorted(installations, key=last_turn):
            repos = installations[name]
            allowance = self._allowances.setdefault(name, _Allowance(last_turn(name)))
            allowance.fill(at)
            await self._follow_switches(repos, cursors, last_swept, at)
            routine = {repo.id for repo in repos if repo.id not in talking} if len(repos) > FEW else set()
            due = _due(repos, cursors, routine, at)
            try:
                while due and allowance.points > 0 and time.monotonic() < deadline:
                    low = is_quota_low(allowance.quota, self._github.now(), routine=False)
                    if is_quota_low(allowance.quota, self._github.now(), routine=True):
                        due = [repo for repo in due if not (low or repo.id in routine)]
                    if batch := {repo: cursors[repo.id] for repo in due[:_REPOS_A_LOOK]}:
                        await self._read(batch, talking, allowance, at)
                    due = due[_REPOS_A_LOOK:]
            except GitHubError as error:
                failures[f"the discussions of {name or 'the allowed repositories'}"] = error
        return self._stored

    async def _follow_switches(
        self,
        repos: Sequence[Repo],
        cursors: dict[int, DiscussionCursor],
        last_swept: Mapping[int, datetime],
        at: datetime,
    ) -> None:
        """Notes where Discussions are switched on and off, which REST tells without any GraphQL."""
        before = dict(cursors)
        for repo in (repo for repo in repos if repo.id not in cursors):
            start = last_swept.get(repo.id, at)
            cursors[repo.id] = DiscussionCursor(
                repo_id=repo.id, reach=Reach.OFF, started_at=start, checked_at=start, tried_at=None
            )
        waits = {repo: due_at(cursors[repo.id], is_routine=True) for repo in repos}
        off = sorted((repo for repo in repos if cursors[repo.id].reach is Reach.OFF), key=waits.__getitem__)
        unknown = [repo for repo in off if repo.has_discussions is None and waits[repo] <= at]
        switches = {repo: repo.has_discussions for repo in off}
        switches |= {repo: await self._is_switched_on(repo) for repo in unknown[:_MOST_LOOK_UPS]}
        for repo, is_on in switches.items():
            if is_on:
                cursors[repo.id] = replace(cursors[repo.id], reach=Reach.ON, tried_at=None)
            elif is_on is False and waits[repo] <= at:
                cursors[repo.id] = unreadable(cursors[repo.id], Reach.OFF, at)
        if moved := [cursors[repo.id] for repo in off if cursors[repo.id] != before.get(repo.id)]:
            await self._cursors.save(moved)

    async def _is_switched_on(self, repo: Repo) -> bool | None:
        """Returns `None` if that cannot be asked now. The sweep of its issues reports any error."""
        try:
            if is_quota_low(await self._github.quota(repo.name), self._github.now(), routine=False):
                return None
            return bool((await self._look_up(repo.name)).has_discussions)
        except GitHubError as error:
            return None if error.retryable else False

    async def _read(
        self,
        batch: Mapping[Repo, DiscussionCursor],
        talking: Mapping[int, Collection[int]],
        allowance: _Allowance,
        at: datetime,
    ) -> None:
        # A repository whose look fails goes to the back, or it would keep the others from their turns.
        moved = {repo: replace(cursor, tried_at=at) for repo, cursor in batch.items()}
        watches = [
            Watch(
                repo=repo.name,
                since=_since(c),
                recent_since=_since(c) - RECENT,
                numbers=talking.get(repo.id, ()),
            )
            for repo, c in batch.items()
        ]
        try:
            changes = await self._changes(watches)
            allowance.points -= changes.points
            allowance.quota = changes.quota or allowance.quota
            for repo, cursor in batch.items():
                if (numbers := changes.changed.get(repo.name)) is None:
                    reach = Reach.OFF if repo.name in changes.switched_off else Reach.REFUSED
                    moved[repo] = unreadable(cursor, reach, at)
                    continue
                allowance.points -= _POINTS_A_READING * len(numbers)
                await self._store_all(repo, numbers, cursor)
                moved[repo] = replace(cursor, reach=Reach.ON, checked_at=at, tried_at=at)
        finally:
            await self._cursors.save(moved.values())
        if refused := [r.name for r in batch if moved[r].reach is Reach.REFUSED is not batch[r].reach]:
            log.warning(
                "discussions are not heard, for lack of a permission: run ghconv doctor", repos=refused
            )

    async def _changes(self, watches: Sequence[Watch]) -> DiscussionChanges:
        try:
            return await self._github.discussion_changes(watches)
        except GitHubError as error:
            if error.retryable or error.status not in (403, 404):
                raise
            return DiscussionChanges()

    async def _store_all(self, repo: Repo, numbers: Collection[int], cursor: DiscussionCursor) -> None:
        # A repository that is known only from the store may have been made public, or given up its name.
        current = await self._look_up(repo.name) if numbers and repo.has_discussions is None else repo
        for number in sorted(numbers) if current.id == repo.id else ():
            with if_found():  # Or it was deleted since the look.
                await self._store(current, ThreadRef(repo.name, number, is_discussion=True), cursor)

    async def _store(self, repo: Repo, ref: ThreadRef, cursor: DiscussionCursor) -> None:
        opening, since = (await self._github.issue(ref)).opening(repo), _since(cursor)
        texts = [opening, *(said_in(opening.thread, comment) for comment in await self._github.comments(ref))]
        # An edit goes first, so that the text which it is about is never taken for unedited.
        await self._events.append_many(await self._edits_in(texts, cursor.started_at), "sweep")
        # An earlier look would have found it, so it was converted or transferred, with all that it held.
        came_late = cursor.started_at <= opening.created_at < since
        was_moved = came_late and not await self._events.with_keys([opening.key])
        new = [
            replace(text, transferred=was_moved and text.created_at < since)
            for text in sorted(
                texts, key=lambda text: (text.created_at, text.kind is not Kind.OPENED, text.id)
            )
            if text.created_at >= cursor.started_at
        ]
        self._stored += await self._events.append_many(new, "sweep")


def _since(cursor: DiscussionCursor) -> datetime:
    return max(cursor.started_at, cursor.checked_at - OVERLAP)


def _due(
    repos: Sequence[Repo], cursors: Mapping[int, DiscussionCursor], routine: Collection[int], at: datetime
) -> list[Repo]:
    """Returns the repositories whose discussions are to be looked at, the longest overdue first."""
    times = {
        repo: due_at(cursors[repo.id], is_routine=repo.id in routine)
        for repo in repos
        if cursors[repo.id].reach is not Reach.OFF
    }
    # GitHub's clock is known only to a second or so, and no repository may miss a sweep for that.
    return sorted((repo for repo in times if times[repo] <= at + timedelta(seconds=5)), key=times.__getitem__)
