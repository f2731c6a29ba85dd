"""Hears discussions by polling. They have no ETags, so the sweep paces itself by GraphQL's points.

A look asks which discussions have changed in a batch of repositories. Each of those is then read whole,
in this sweep or, if time or quota runs out, in a later one.
"""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import takewhile

import structlog

from ghconv.db.database import Database
from ghconv.db.facts import Facts
from ghconv.domain.clock import now
from ghconv.domain.discussions import DiscussionChanges, Watch
from ghconv.domain.effects import Purpose
from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.messages import Kind, Message, said_in
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.engine.events import Events
from ghconv.github import GitHub
from ghconv.intake.cursors import Availability, DiscussionCursor, DiscussionCursors
from ghconv.intake.feeds import OVERLAP, UnreadRows
from ghconv.intake.sweep_limits import FEW, DiscussionPace, is_quota_low, load_paces, save_paces
from ghconv.text.marker import marker_for, marker_in

log = structlog.get_logger()

RECENT = timedelta(days=7)
_CONVERSATIONS_LAST = timedelta(days=30)
_WAITS = {
    Availability.ON: timedelta(minutes=5),
    Availability.OFF: timedelta(minutes=10),
    Availability.REFUSED: timedelta(hours=1),
}
_LISTS_LAG = timedelta(minutes=5)  # The list of an owner's repositories is kept for this long.
_POINTS_A_READING = 2
_TEXTS_A_POINT = 50  # Each further page of a long discussion costs one.
_MOST_LOOK_UPS = 20
_HOURLY_UP_TO = 10  # With more repositories than this, old discussions are looked into only daily.
_MOST_SECONDS = 20  # No look or reading begins later than this, so that the next sweep of issues is on time.


def due_at(cursor: DiscussionCursor, *, is_routine: bool) -> datetime:
    """Returns when a repository's discussions are next looked at.

    A look is routine if the repository is one of many and has no conversation. It is then not due on every
    sweep, unless something in it is unread.
    """
    if cursor.tried_at is None:
        return cursor.checked_at
    if cursor.availability is Availability.ON and (cursor.unread or not is_routine):
        return cursor.tried_at
    return cursor.tried_at + _WAITS[cursor.availability]


def round_since(cursor: DiscussionCursor, at: datetime, *, repos: int) -> datetime | None:
    """Returns since when to seek replies in old discussions, if a round of those is due.

    That is dear, so it is done at the first look in each hour, or with many repositories in each day. The
    periods count from the repository's start.
    """
    period = timedelta(hours=1) if repos <= _HOURLY_UP_TO else timedelta(days=1)
    last_round = cursor.checked_at - (cursor.checked_at - cursor.started_at) % period
    return max(cursor.started_at, last_round - OVERLAP) if at - last_round >= period else None


def unreadable(cursor: DiscussionCursor, availability: Availability, at: datetime) -> DiscussionCursor:
    """Returns the cursor of a repository whose discussions cannot be read now.

    Its start moves along, so that a switch or a first permission never brings up a backlog. A permission
    that is lost later is like an outage: what is asked meanwhile is answered afterwards.
    """
    if availability is Availability.REFUSED and cursor.was_ever_read:
        return replace(cursor, availability=availability, tried_at=at)
    start = max(cursor.started_at, at - _LISTS_LAG)
    return replace(cursor, availability=availability, started_at=start, checked_at=start, tried_at=at)


@dataclass
class _Sweep:
    """Holds what the installations share during one sweep."""

    at: datetime
    deadline: float
    cursors: dict[int, DiscussionCursor]
    talking: Mapping[int, Collection[int]]
    failures: dict[str, GitHubError]
    stored: int = 0
    readings: int = 0

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self.deadline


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
        self._facts, self._unread_rows = Facts(database), UnreadRows(database)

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
        cursors, paces = await self._cursors.all(), await load_paces(self._facts)
        talking = await self._cursors.in_conversation(now() - _CONVERSATIONS_LAST)
        sweep = _Sweep(at, time.monotonic() + _MOST_SECONDS, cursors, talking, failures)

        def last_turn(name: str) -> datetime:
            turns = (cursors[repo.id].tried_at for repo in installations[name] if repo.id in cursors)
            return max(filter(None, turns), default=at - timedelta(minutes=1))

        paces = {name: paces.get(name) or DiscussionPace(at) for name in sorted(installations, key=last_turn)}
        for name, pace in paces.items():
            pace.fill(at)
            await self._follow_switches(installations[name], cursors, last_swept, at)
            try:
                await self._sweep_installation(installations[name], pace, sweep)
            except GitHubError as error:
                failures[f"the discussions of {name or 'the allowed repositories'}"] = error
        await save_paces(self._facts, paces)
        return sweep.stored

    async def _sweep_installation(self, repos: Sequence[Repo], pace: DiscussionPace, sweep: _Sweep) -> None:
        routine = set[int]()
        if len(repos) > FEW:
            routine = {repo.id for repo in repos if repo.id not in sweep.talking}
        due = due_repos(repos, sweep.cursors, routine, sweep.at)
        while pace.allowance > 0 and not (sweep.is_late or self._is_quota_low(pace)):
            if is_quota_low(pace.quota, self._github.now(), routine=True):
                due = [repo for repo in due if repo.id not in routine]
            if not (batch := next_batch(due, sweep.cursors, pace.batch_size)):
                return
            try:
                changes = await self._look(batch, sweep)
            except GitHubError as error:
                if error.code not in (Code.UNAVAILABLE, Code.VALIDATION):  # No repository is the cause.
                    raise
                pace.record_failed_look(len(batch))
                if len(batch) > 1:
                    sweep.failures["the discussions of several repositories"] = error
                    continue
                # It goes to the back, or it would keep the others from their turns.
                await self._cursors.save([replace(sweep.cursors[batch[0].id], tried_at=sweep.at)])
                sweep.failures[f"the discussions of {batch[0].name}"] = error
                return
            pace.record_look(changes.points, changes.quota)
            await self._note_changes(batch, changes, sweep)
            for repo in batch:
                cursor = sweep.cursors[repo.id]
                if cursor.availability is Availability.ON and cursor.unread:
                    await self._read_unread(repo, cursor, pace, sweep)
            due = due[len(batch) :]

    def _is_quota_low(self, pace: DiscussionPace) -> bool:
        return is_quota_low(pace.quota, self._github.now(), routine=False)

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
                repo_id=repo.id,
                availability=Availability.OFF,
                started_at=start,
                checked_at=start,
                tried_at=None,
            )
        waits = {repo: due_at(cursors[repo.id], is_routine=True) for repo in repos}
        off = sorted(
            (repo for repo in repos if cursors[repo.id].availability is Availability.OFF),
            key=waits.__getitem__,
        )
        unknown = [repo for repo in off if repo.has_discussions is None and waits[repo] <= at]
        switches = {repo: repo.has_discussions for repo in off}
        switches |= {repo: await self._is_switched_on(repo) for repo in unknown[:_MOST_LOOK_UPS]}
        for repo, is_on in switches.items():
            if is_on:
                cursors[repo.id] = replace(cursors[repo.id], availability=Availability.ON, tried_at=None)
            elif is_on is False and waits[repo] <= at:
                cursors[repo.id] = unreadable(cursors[repo.id], Availability.OFF, at)
        if moved := [cursors[repo.id] for repo in off if cursors[repo.id] != before.get(repo.id)]:
            await self._cursors.save(moved)

    async def _is_switched_on(self, repo: Repo) -> bool | None:
        """Asks whether Discussions are on, or returns `None`. The sweep of its issues reports any error."""
        try:
            if is_quota_low(await self._github.quota(repo.name), self._github.now(), routine=False):
                return None
            return bool((await self._look_up(repo.name)).has_discussions)
        except GitHubError as error:
            return None if error.retryable else False

    async def _look(self, batch: Sequence[Repo], sweep: _Sweep) -> DiscussionChanges:
        def watch(repo: Repo) -> Watch:
            since, numbers = _since(sweep.cursors[repo.id]), sweep.talking.get(repo.id, ())
            older_since = round_since(sweep.cursors[repo.id], sweep.at, repos=len(sweep.cursors))
            return Watch(
                repo=repo.name,
                since=since,
                recent_since=since - RECENT,
                numbers=numbers,
                older_since=older_since,
            )

        try:
            return await self._github.discussion_changes([*map(watch, batch)])
        except GitHubError as error:
            if error.retryable or error.status not in (403, 404):
                raise
            return DiscussionChanges()

    async def _note_changes(self, batch: Sequence[Repo], changes: DiscussionChanges, sweep: _Sweep) -> None:
        moved = {repo.id: after_look(sweep.cursors[repo.id], repo, changes, sweep.at) for repo in batch}
        newly_refused = [
            repo.name
            for repo in batch
            if moved[repo.id].availability is Availability.REFUSED
            and sweep.cursors[repo.id].availability is not Availability.REFUSED
        ]
        if newly_refused:
            why = "discussions are not heard, for lack of a permission: run ghconv doctor"
            log.warning(why, repos=newly_refused)
        for repo in batch:
            rows = [f"discussion {number or 'unknown'}" for number in changes.odd.get(repo.name, ())]
            await self._unread_rows.report(repo, rows)
        await self._cursors.save(moved.values())
        sweep.cursors |= moved

    async def _read_unread(
        self, repo: Repo, cursor: DiscussionCursor, pace: DiscussionPace, sweep: _Sweep
    ) -> None:
        unread = dict(cursor.unread)
        for number, since in cursor.unread.items():
            if f"{repo.id}/{number}" in pace.resting and number not in sweep.talking.get(repo.id, ()):
                continue
            # One is read however late it is, so that a sweep whose look is slow still gets somewhere.
            if self._is_quota_low(pace) or (sweep.is_late and sweep.readings):
                break
            sweep.readings += 1
            del unread[number]
            try:
                texts = await self._read(repo, number, pace)
                sweep.stored += await self._store(texts, cursor.started_at, since)
            except GitHubError as error:
                if error.code is Code.RATE_LIMITED:
                    raise
                unread[number] = since  # It goes to the back, or it would keep the others from their turns.
                sweep.failures[f"the discussions of {repo.name}"] = error
        await self._cursors.save([replace(cursor, unread=unread)])

    async def _read(self, repo: Repo, number: int, pace: DiscussionPace) -> list[Message]:
        """Returns a discussion's texts, or none if it is gone."""
        # A repository that is known only from the store may have been made public, or given up its name.
        current = await self._look_up(repo.name) if repo.has_discussions is None else repo
        if current.id == repo.id:
            ref = ThreadRef(repo.name, number, is_discussion=True)
            pace.spend(_POINTS_A_READING)
            with if_found():
                opening = (await self._github.issue(ref)).opening(current)
                comments = await self._github.comments(ref)
                odd = [f"discussion {number}, comment {each.id}" for each in comments if not each.node_id]
                await self._unread_rows.report(repo, odd)
                pace.record_length(opening.thread.key, len(comments) // _TEXTS_A_POINT)
                return [opening, *(said_in(opening.thread, comment) for comment in comments)]
        return []

    async def _store(self, texts: Sequence[Message], started_at: datetime, since: datetime) -> int:
        # An edit goes first, so that the text which it is about is never taken for unedited.
        await self._events.append_many(await self._edits_in(texts, started_at), "sweep")
        new = [text for text in texts if text.created_at >= started_at]
        new.sort(key=lambda text: (text.created_at, text.kind is not Kind.OPENED, text.id))
        if await self._was_moved_here([text for text in new if text.created_at < since]):
            new = [replace(text, transferred=text.created_at < since) for text in new]
        if new and (answered := await self._answered_as_in_an_issue(texts)):
            new = [replace(text, transferred=True) if text.key in answered else text for text in new]
        return await self._events.append_many(new, "sweep")

    async def _answered_as_in_an_issue(self, texts: Sequence[Message]) -> set[str]:
        """Returns the keys of the texts that a top-level post of ours follows, but for the opening's reply.

        Here we answer a comment in its lane, so these may have come with a converted issue. Their times do
        not show that to a store that was restored. Each verdict then asks whether the session knows the post.
        """
        opening, *tops = (text for text in texts if text.lane in (None, text.id))
        own_reply = marker_for(Purpose.REPLY.key(opening.key))
        marked = [
            (place, text) for place, text in enumerate(tops) if marker_in(text.body) not in (None, own_reply)
        ]
        for place, post in reversed(marked):
            if post.author.is_same(await self._github.me()):
                return {text.key for text in (opening, *tops[:place])}
        return set()

    async def _was_moved_here(self, earlier: Sequence[Message]) -> bool:
        """Says whether a discussion was converted from an issue or transferred, with these earlier texts.

        An opening or a top-level comment that was written here would have been found by an earlier look.
        """
        keys = [text.key for text in earlier if text.lane in (None, text.id)][-20:]
        return bool(keys) and all(event.message.transferred for event in await self._events.with_keys(keys))


def _since(cursor: DiscussionCursor) -> datetime:
    return max(cursor.started_at, cursor.checked_at - OVERLAP)


def after_look(
    cursor: DiscussionCursor, repo: Repo, changes: DiscussionChanges, at: datetime
) -> DiscussionCursor:
    """Returns a repository's cursor, moved on by what a look has found."""
    if repo.name not in changes.changed:
        is_off = repo.name in changes.switched_off
        return unreadable(cursor, Availability.OFF if is_off else Availability.REFUSED, at)
    numbers = sorted(changes.changed[repo.name])
    found = {number: _since(cursor) for number in numbers if number not in cursor.unread}
    return replace(
        cursor, availability=Availability.ON, checked_at=at, tried_at=at, unread={**cursor.unread, **found}
    )


def due_repos(
    repos: Sequence[Repo], cursors: Mapping[int, DiscussionCursor], routine: Collection[int], at: datetime
) -> list[Repo]:
    """Returns the repositories whose discussions are to be looked at, the longest overdue first."""
    times = {
        repo: due_at(cursors[repo.id], is_routine=repo.id in routine)
        for repo in repos
        if cursors[repo.id].availability is not Availability.OFF
    }
    # GitHub's clock is known only to a second or so, and no repository may miss a sweep for that.
    due = (repo for repo in times if times[repo] <= at + timedelta(seconds=5))
    return sorted(due, key=lambda repo: (times[repo], cursors[repo.id].failed_last_time))


def next_batch(due: Sequence[Repo], cursors: Mapping[int, DiscussionCursor], size: int) -> Sequence[Repo]:
    """Returns the repositories of the next look. One that failed last time is alone, to spare the others."""
    sound = list(takewhile(lambda repo: not cursors[repo.id].failed_last_time, due[:size]))
    return sound or due[:1]
