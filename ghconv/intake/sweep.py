"""Hears by polling. A sweep is one pass over the allowed repositories."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import msgspec
import structlog

from ghconv import metrics
from ghconv.access.repo_names import RepoNames
from ghconv.access.roles import Bot
from ghconv.db.cache import Cache
from ghconv.db.database import Database
from ghconv.db.facts import LAST_SWEEP, Facts
from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, if_found
from ghconv.domain.feeds import LastSweep, Quota
from ghconv.domain.messages import Message, On, edit_of
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Repo
from ghconv.engine.events import Events
from ghconv.engine.waking import News
from ghconv.event_loop import yielding
from ghconv.github import GitHub
from ghconv.intake.cursors import Cursor, Cursors, Heads
from ghconv.intake.discussion_sweep import DiscussionSweeper
from ghconv.intake.feeds import RepoFeeds, RunGaps, UnreadRows, pushes
from ghconv.intake.repo_list import RepoList
from ghconv.intake.sweep_limits import FEW, Throttle, is_quota_low, sweep_order
from ghconv.settings import LiveSettings, Settings

log = structlog.get_logger()

T = TypeVar("T")

_INSTALLATIONS_AT_ONCE = 8
_REPOS_AT_ONCE = 4  # Of each installation.
_WORTH_A_SEARCH = 25  # Repositories of one owner.
_CONVERSATIONS_LAST = timedelta(days=7)


@dataclass
class SweepReport:
    """Says what one sweep has done. Repositories are given by name."""

    swept: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)
    """These were swept for the first time, so what they held already is backlog."""
    put_off: list[str] = field(default_factory=list)
    """These were left for later, to keep quota for replies."""
    stored: int = 0
    failures: dict[str, GitHubError] = field(default_factory=dict)
    quota: Quota | None = None


class Sweeper:
    def __init__(
        self,
        live: LiveSettings,
        github: GitHub,
        database: Database,
        cache: Cache,
        bot: Bot,
        repo_names: RepoNames,
        find_edited: Callable[[Sequence[Message]], Awaitable[list[Message]]],
    ) -> None:
        """`find_edited` returns those of some texts that are stored as they stood before an edit."""
        self._live, self._github, self._cache = live, github, cache
        self._bot, self._repo_names, self._find_edited = bot, repo_names, find_edited
        self._events, self._cursors, self._facts = Events(database), Cursors(database), Facts(database)
        self._unread_rows, self._run_gaps = UnreadRows(database), RunGaps(database)
        self._throttles = defaultdict[str, Throttle](Throttle)
        self._repo_list = RepoList(live, github, self._facts, self._throttle_for)
        self._discussions = DiscussionSweeper(github, database, self._repo_list.look_up, self._edits)

    async def sweep(self) -> SweepReport:
        began, report = now(), SweepReport()
        with suppress(GitHubError):  # Each event waits for this again, and says why.
            await self._repo_names.follow()
        settings = self._live.current
        if (watermark := self._cache.watermark()) and not await self._cursors.has_reached(watermark):
            log.info("the cache is ahead of the store, and is discarded")
            self._cache.discard()
        known = {cursor.repo.id: cursor for cursor in await self._cursors.all()}
        for installation, count in Counter(map(self._github.installation_of, settings.heard_repos)).items():
            if count > FEW:  # Looking their names up is many requests already.
                self._throttles[installation].on = True
        known_repos = (cursor.repo for cursor in known.values())
        repos = await self._repo_list.repos(known_repos, report.failures)
        known |= await self._start_latecomers([repo for repo in repos if repo.id not in known])
        await self._start([repo for repo in repos if repo.id not in known], began, report)
        await self._repo_list.record_listings()

        # GitHub counts its limits for each installation, so a large one must not slow the others.
        installations = defaultdict[str, list[Cursor]](list)
        for repo in (repo for repo in repos if repo.id in known):
            installations[self._github.installation_of(repo.name)].append(replace(known[repo.id], repo=repo))
        sweep_one = partial(self._sweep_installation, began=began, report=report)
        await _each(list(installations.values()), sweep_one, _INSTALLATIONS_AT_ONCE)
        if repos:  # They come last, so that all that REST has found is stored whatever GraphQL does.
            last_swept = {repo_id: cursor.checked_at for repo_id, cursor in known.items()}
            listed = [repo for repo in repos if settings.is_listed(repo.name)]
            report.stored += await self._discussions.sweep(
                listed, last_swept, self._on_github(began), report.failures
            )
        await self._record(report)
        await News(self._events.database).announce(topics.SWEPT)
        return report

    async def _sweep_installation(self, cursors: list[Cursor], began: datetime, report: SweepReport) -> None:
        is_large = len(cursors) > FEW
        self._throttle_for(cursors[0].repo.name).on = is_large
        hinted = await self._found_by_search(cursors) if is_large else set()
        talking = await self._cursors.in_conversation(now() - _CONVERSATIONS_LAST) if is_large else set()
        next_sweep = self._on_github(began) + timedelta(seconds=self._live.current.sweep_interval)
        checked: list[int] = []

        async def check(cursor: Cursor) -> None:
            repo = cursor.repo
            try:
                routine = is_large and repo.id not in hinted | talking
                if is_quota_low(await self._github.quota(repo.name), self._github.now(), routine=routine):
                    report.put_off.append(repo.name)
                    return
                await self._read(cursor, began, report)
                report.quota = await self._github.quota(repo.name) or report.quota
            except GitHubError as error:
                report.failures[repo.name] = error
                if error.retryable:
                    return
            # One that fails for good goes to the back too, or it would keep its turn.
            checked.append(repo.id)

        await _each(sweep_order(cursors, hinted, talking, next_sweep), check, _REPOS_AT_ONCE)
        if checked:
            await self._cursors.mark_checked(checked, self._on_github(began))

    def _throttle_for(self, repo_or_owner: str) -> Throttle:
        return self._throttles[self._github.installation_of(repo_or_owner)]

    def _on_github(self, moment: datetime) -> datetime:
        """Converts a time by our clock to one by GitHub's."""
        return (self._github.now() - (now() - moment)).replace(microsecond=0)

    async def _start_latecomers(self, new: Sequence[Repo]) -> dict[int, Cursor]:
        """Starts the cursors of repositories that have come to an `owner/*` since it was last listed."""
        started = {}
        for repo, since in (await self._repo_list.starts(new)).items():
            await self._cursors.start([repo], since)
            started[repo.id] = Cursor(repo=repo, started_at=since, checked_at=since, rechecked_at=since)
        return started

    async def _start(self, new: Sequence[Repo], began: datetime, report: SweepReport) -> None:
        if new:
            await self._cursors.start(new, self._on_github(began))
        for repo in new:
            log.info("first sweep: what is already there is left alone", repo=repo.name)
            report.started.append(repo.name)
            report.swept.append(repo.name)
            if self._live.current.rules_for(On.PULL_REQUEST_PUSHED, repo.name):
                with suppress(GitHubError):  # The next sweep tries again, and reports it.
                    await self._note_first_heads(repo, began)

    async def _note_first_heads(self, repo: Repo, began: datetime) -> None:
        cursor = await self._cursors.get(repo)
        assert cursor
        feeds = RepoFeeds(self._github, self._cache, self._throttle_for(repo.name), cursor, began)
        await self._pushes(feeds, self._live.current)
        await self._cursors.advance(feeds.cursor)

    async def _found_by_search(self, cursors: Sequence[Cursor]) -> set[int]:
        """Returns the ids of the repositories in which search has found news for the bot.

        Search is capped and late, so it only brings a repository forward.
        """
        newest: dict[str, datetime] = {}
        for owner, count in Counter(cursor.repo.owner for cursor in cursors).items():
            if count > _WORTH_A_SEARCH:
                since = min(cursor.checked_at for cursor in cursors if cursor.repo.owner == owner)
                label = self._live.for_repo(f"{owner}/*").review_label
                try:
                    await self._throttle_for(owner).take()
                    newest |= await self._github.activity(owner, await self._bot.name(), label, since)
                except GitHubError as error:
                    why = "search failed, so each repository waits for its turn"
                    log.debug(why, owner=owner, error=str(error))
        found = set()
        for cursor in cursors:
            known_up_to = cursor.active_at or cursor.started_at - timedelta(seconds=1)
            if newest.get(cursor.repo.name.lower(), known_up_to) > known_up_to:
                found.add(cursor.repo.id)
        return found

    async def _read(self, cursor: Cursor, began: datetime, report: SweepReport) -> None:
        repo, found = cursor.repo, []
        throttle = self._throttle_for(repo.name)
        feeds = RepoFeeds(self._github, self._cache, throttle, cursor, self._on_github(began))
        has_news = await feeds.has_news()
        if has_news and repo.name.lower() in self._live.current.heard_repos:
            repo = await self._repo_list.look_up(repo.name)
            if repo.id != cursor.repo.id:  # The name has passed to another repository.
                await self._start([repo], cursor.checked_at, report)
                return
        settings = self._live.current
        if has_news or feeds.needs_reading:
            found = await feeds.messages(repo, settings)
            # An edit goes first, so that the text which it is about is never taken for unedited.
            await self._events.append_many(await self._edits(feeds.listed, cursor.started_at), "sweep")
        await self._unread_rows.report(repo, feeds.unread)
        if has_news or feeds.needs_reading or feeds.broken:
            await self._unread_rows.report_broken(repo, feeds.broken)
        wants_runs = bool(settings.rules_for(On.CI_FAILED, feeds.cursor.repo.name))
        runs, trouble = await self._failed_runs(feeds) if wants_runs else ([], None)
        found += runs
        stored = await self._events.append_many(found, "sweep") + await self._pushes(feeds, settings)
        report.stored += stored
        if wants_runs and not trouble:
            await self._run_gaps.end(cursor)
        if feeds.cursor != cursor or found or has_news:
            await self._cursors.advance(feeds.cursor)
            # The cache learns only what the store has committed, and first how far that reaches.
            if feeds.versions and (watermark := await self._cursors.watermark()):
                self._cache.keep_watermark(watermark)
        async for message in yielding(found):
            self._cache.mark_seen([message.key])
        for name, version in feeds.versions.items():
            self._cache.keep_etag(name, version)
        if trouble and trouble.retryable:
            raise trouble  # It then counts as unchecked, so the next sweep lists runs from as far back.
        if trouble:
            report.failures[f"the list of workflow runs in {repo.name}"] = trouble
        report.swept.append(repo.name)

    async def _failed_runs(self, feeds: RepoFeeds) -> tuple[list[Message], GitHubError | None]:
        """Returns the new failures of CI, or the error, which must not hold up comments."""
        try:
            return await feeds.failed_runs(await self._run_gaps.last_read_at(feeds.cursor)), None
        except GitHubError as error:
            await self._run_gaps.begin(feeds.cursor)
            return [], error

    async def _pushes(self, feeds: RepoFeeds, settings: Settings) -> int:
        """Stores a push for each head that has moved, if a rule wants them. Returns how many were new."""
        cursor, heads = feeds.cursor, Heads(self._events.database)
        repo, is_wanted = cursor.repo, bool(settings.rules_for(On.PULL_REQUEST_PUSHED, cursor.repo.name))
        seen = {pull.number: pull.head_sha if pull.state == "open" else None for pull in feeds.pulls}
        if is_wanted and not cursor.knows_heads:
            await self._throttle_for(repo.name).take()
            with if_found():  # Pull requests can be switched off.
                for pull in await self._github.open_pulls(repo.name):
                    seen.setdefault(pull.number, pull.head_sha)
        elif cursor.knows_heads and not is_wanted:
            await heads.drop(repo)
        feeds.cursor = replace(cursor, knows_heads=is_wanted)
        if not (is_wanted and seen):
            return 0
        moved = pushes(repo, feeds.pulls, await heads.of(repo), cursor.checked_at)
        stored = await self._events.append_many(moved, "sweep")
        await heads.move(repo, seen)
        return stored

    async def _edits(self, listed: Sequence[Message], start: datetime) -> list[Message]:
        """Returns the news of each edit among these texts. GitHub's lists do not say who made one."""
        texts = [text for text in listed if not text.author.is_bot]
        touched = [text for text in texts if text.changed_at and text.changed_at >= start]
        edited = {text.key: text for text in (*touched, *await self._find_edited(texts))}
        return [edit_of(text, GHOST) for text in edited.values()]

    async def _record(self, report: SweepReport) -> None:
        for name, error in report.failures.items():
            log.error("could not sweep", repo=name, error=str(error))
        metrics.SWEEP_FAILURES.inc(len(report.failures))
        if report.put_off:
            log.warning("quota is short, so some repositories wait", repos=len(report.put_off))
        failures = {name: str(error) for name, error in list(report.failures.items())[:20]}
        last = LastSweep(now(), len(report.swept), len(report.put_off), failures, report.quota)
        await self._facts.set(LAST_SWEEP, msgspec.json.encode(last).decode())


async def _each(pending: list[T], work: Callable[[T], Awaitable[None]], at_once: int) -> None:
    """Does the work for each item, some at a time. An error is raised only once the others have ended."""

    async def take_turns() -> None:
        while pending:
            await work(pending.pop(0))

    for error in await asyncio.gather(*(take_turns() for _ in range(at_once)), return_exceptions=True):
        if error:
            raise error
