"""Hears by polling: one pass over the allowed repositories."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import datetime

import structlog

from ghconv.cache import Cache
from ghconv.domain.clock import now
from ghconv.domain.cursors import Cursor
from ghconv.domain.errors import GitHubError
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.intake.reading import RepoReading
from ghconv.settings import LiveSettings
from ghconv.store import Store

log = structlog.get_logger()

_REPOS_AT_ONCE = 4


@dataclass
class SweepReport:
    swept: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)
    """Swept for the first time: what they held already is backlog."""
    stored: int = 0
    failures: dict[str, GitHubError] = field(default_factory=dict)


@dataclass(frozen=True)
class Sweeper:
    live: LiveSettings
    github: GitHub
    store: Store
    cache: Cache

    async def sweep(self) -> SweepReport:
        began, report = now(), SweepReport()
        watermark = self.cache.watermark()
        if watermark and not await self.store.inbox.has_reached(watermark):
            log.info("the cache is ahead of the store, and is discarded")
            self.cache.discard()
        pending = list(await self._repos(report))

        async def take_turns() -> None:
            while pending:
                repo = pending.pop(0)
                try:
                    await self._sweep_repo(repo, began, report)
                except GitHubError as error:
                    report.failures[repo.name] = error

        for outcome in await asyncio.gather(
            *(take_turns() for _ in range(_REPOS_AT_ONCE)), return_exceptions=True
        ):
            if outcome:
                raise outcome
        for name, error in report.failures.items():
            log.error("could not sweep", repo=name, error=str(error))
        return report

    async def _repos(self, report: SweepReport) -> list[Repo]:
        found: dict[int, Repo] = {}
        for pattern in self.live.current.allowed_repos:
            try:
                if pattern.endswith("/*"):
                    repos = await self.github.repos_of(pattern.removesuffix("/*"))
                else:
                    repos = (self._as_allowed(await self.github.repo(pattern), pattern),)
            except GitHubError as error:
                report.failures[pattern] = error
            else:
                found |= {repo.id: repo for repo in repos}
        return list(found.values())

    def _as_allowed(self, repo: Repo, asked_for: str) -> Repo:
        """A renamed repository keeps the name that the settings know, so that its overrides still apply."""
        if self.live.current.allows(repo.name):
            return repo
        log.warning("a repository was renamed: update allowed_repos", old=asked_for, new=repo.name)
        return replace(repo, name=asked_for)

    async def _sweep_repo(self, repo: Repo, began: datetime, report: SweepReport) -> None:
        github_began = (self.github.now() - (now() - began)).replace(microsecond=0)
        cursor = await self.store.inbox.cursor(repo)
        if cursor is None:
            # Only a time, and no message: so it cannot swallow a webhook that is on its way.
            await self.store.inbox.admit_swept(repo, [], Cursor(github_began, github_began))
            log.info("first sweep: what is already there is left alone", repo=repo.name)
            report.started.append(repo.name)
        else:
            reading = RepoReading(
                self.github,
                self.cache,
                repo,
                cursor,
                github_began,
                self.live.for_repo(repo.name).review_label,
            )
            found = await reading.messages()
            if found or reading.cursor != cursor:
                stored = await self.store.inbox.admit_swept(repo, found, reading.cursor)
                report.stored += stored
            # The cache learns only what the store has committed, and first how far that reaches.
            if reading.versions and (watermark := await self.store.inbox.watermark()):
                self.cache.keep_watermark(watermark)
            self.cache.mark_seen(message.key for message in found)
            for name, version in reading.versions.items():
                self.cache.keep_etag(name, version)
        report.swept.append(repo.name)
