"""Hears by polling: one pass over the allowed repositories."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import structlog

from ghconv import metrics
from ghconv.access.bot import Bot
from ghconv.cache import Cache
from ghconv.domain.clock import now
from ghconv.domain.cursors import Cursor
from ghconv.domain.errors import GitHubError
from ghconv.domain.feeds import Quota
from ghconv.domain.messages import Message, edit_of
from ghconv.domain.people import GHOST
from ghconv.domain.status import LastSweep
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.intake.repo_list import RepoList
from ghconv.intake.repo_reading import RepoReading
from ghconv.intake.sweep_order import FEW, is_short, sweep_order
from ghconv.intake.throttle import Throttle
from ghconv.offloading import yielding
from ghconv.settings import LiveSettings
from ghconv.store import Store

log = structlog.get_logger()

_REPOS_AT_ONCE = 4
_WORTH_A_SEARCH = 25  # Repositories of one owner.
_CONVERSATIONS_LAST = timedelta(days=7)


@dataclass
class SweepReport:
    swept: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)
    """Swept for the first time: what they held already is backlog."""
    put_off: list[str] = field(default_factory=list)
    """Left for later, to keep quota for replies."""
    stored: int = 0
    failures: dict[str, GitHubError] = field(default_factory=dict)
    quota: Quota | None = None


class Sweeper:
    def __init__(self, live: LiveSettings, github: GitHub, store: Store, cache: Cache, bot: Bot) -> None:
        self._live, self._github, self._store, self._cache, self._bot = live, github, store, cache, bot
        self._throttle = Throttle()
        self._repo_list = RepoList(github, self._throttle)

    async def sweep(self) -> SweepReport:
        began, report, settings = now(), SweepReport(), self._live.current
        if (watermark := self._cache.watermark()) and not await self._store.inbox.has_reached(watermark):
            log.info("the cache is ahead of the store, and is discarded")
            self._cache.discard()
        known = {cursor.repo.id: cursor for cursor in await self._store.cursors.all()}
        self._throttle.on = self._throttle.on or len(settings.allowed_repos) > FEW
        repos = await self._repo_list.repos(
            settings, (cursor.repo for cursor in known.values()), report.failures
        )
        self._throttle.on = len(repos) > FEW
        await self._start([repo for repo in repos if repo.id not in known], began, report)

        cursors = [replace(known[repo.id], repo=repo) for repo in repos if repo.id in known]
        hinted, talking = await self._hints(cursors), await self._talking(cursors)
        pending = sweep_order(
            cursors, hinted, talking, self._on_github(began) + timedelta(seconds=settings.sweep_interval)
        )
        checked: list[int] = []

        async def take_turns() -> None:
            while pending:
                repo = (cursor := pending.pop(0)).repo
                try:
                    routine = len(cursors) > FEW and repo.id not in hinted | talking
                    if is_short(await self._github.quota(repo.name), self._github.now(), routine=routine):
                        report.put_off.append(repo.name)
                        continue
                    await self._read(cursor, began, report)
                    report.quota = await self._github.quota(repo.name) or report.quota
                except GitHubError as error:
                    report.failures[repo.name] = error
                    if error.retryable:
                        continue
                # One that fails for good goes to the back, or it would keep its turn.
                checked.append(repo.id)

        for outcome in await asyncio.gather(
            *(take_turns() for _ in range(_REPOS_AT_ONCE)), return_exceptions=True
        ):
            if outcome:
                raise outcome
        if checked:
            await self._store.cursors.mark_checked(checked, self._on_github(began))
        await self._record(report)
        return report

    def _on_github(self, moment: datetime) -> datetime:
        return (self._github.now() - (now() - moment)).replace(microsecond=0)

    async def _start(self, new: Sequence[Repo], began: datetime, report: SweepReport) -> None:
        if new:
            await self._store.cursors.start(new, self._on_github(began))
        for repo in new:
            log.info("first sweep: what is already there is left alone", repo=repo.name)
            report.started.append(repo.name)
            report.swept.append(repo.name)

    async def _talking(self, cursors: Sequence[Cursor]) -> set[int]:
        return (
            await self._store.cursors.in_conversation(now() - _CONVERSATIONS_LAST)
            if len(cursors) > FEW
            else set()
        )

    async def _hints(self, cursors: Sequence[Cursor]) -> set[int]:
        """Search is capped and late, so it only brings a repository forward."""
        newest: dict[str, datetime] = {}
        for owner, count in Counter(cursor.repo.owner for cursor in cursors).items():
            if len(cursors) > FEW and count > _WORTH_A_SEARCH:
                since = min(cursor.checked_at for cursor in cursors if cursor.repo.owner == owner)
                label = self._live.for_repo(f"{owner}/*").review_label
                try:
                    await self._throttle.take()
                    newest |= await self._github.activity(owner, await self._bot.name(), label, since)
                except GitHubError as error:
                    log.debug(
                        "search failed, so each repository waits for its turn", owner=owner, error=str(error)
                    )
        return {
            cursor.repo.id
            for cursor in cursors
            if (at := newest.get(cursor.repo.name.lower()))
            and at > (cursor.active_at or cursor.started_at - timedelta(seconds=1))
        }

    async def _read(self, cursor: Cursor, began: datetime, report: SweepReport) -> None:
        repo, settings, found = cursor.repo, self._live.current, []
        reading = RepoReading(self._github, self._cache, self._throttle, cursor, self._on_github(began))
        has_news = await reading.has_news()
        if has_news and repo.name.lower() in settings.allowed_repos:
            repo = await self._repo_list.look_up(repo.name, settings)
            if repo.id != cursor.repo.id:  # The name has passed to another repository.
                return await self._start([repo], cursor.checked_at, report)
        if has_news or reading.needs_reading:
            found = await reading.messages(repo, settings.for_repo(repo.name).review_label)
            # An edit goes first, so that the text which it is about is never taken for unedited.
            await self._store.inbox.admit_many(await self._edits(reading), "sweep")
            stored = await self._store.inbox.admit_many(found, "sweep")
            report.stored += stored
            await self._store.cursors.advance(reading.cursor)
            # The cache learns only what the store has committed, and first how far that reaches.
            if reading.versions and (watermark := await self._store.inbox.watermark()):
                self._cache.keep_watermark(watermark)
        async for message in yielding(found):
            self._cache.mark_seen([message.key])
        for name, version in reading.versions.items():
            self._cache.keep_etag(name, version)
        return report.swept.append(repo.name)

    async def _edits(self, reading: RepoReading) -> list[Message]:
        """GitHub's lists do not say who made an edit."""
        texts, start = [text for text in reading.listed if not text.author.is_bot], reading.cursor.started_at
        touched = [text for text in texts if text.changed_at and text.changed_at >= start]
        edited = {text.key: text for text in (*touched, *await self._store.copies.differing(texts))}
        return [edit_of(text, GHOST) for text in edited.values()]

    async def _record(self, report: SweepReport) -> None:
        for name, error in report.failures.items():
            log.error("could not sweep", repo=name, error=str(error))
        metrics.SWEEP_FAILURES.inc(len(report.failures))
        if report.put_off:
            log.warning("quota is short, so some repositories wait", repos=len(report.put_off))
        failures = {name: str(error) for name, error in list(report.failures.items())[:20]}
        await self._store.overview.record_sweep(
            LastSweep(now(), len(report.swept), len(report.put_off), failures, report.quota)
        )
