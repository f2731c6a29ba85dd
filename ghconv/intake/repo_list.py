"""Lists the repositories that a sweep reads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
import structlog

from ghconv.db.facts import Facts
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.intake.feeds import OVERLAP
from ghconv.intake.sweep_limits import FEW, Throttle
from ghconv.settings import LiveSettings

log = structlog.get_logger()

_LONG_LISTS_LAST = timedelta(minutes=5)
_LISTINGS = "listings"


class _OwnerListed(NamedTuple):
    """Holds when an owner's repositories were first and last listed, by GitHub's clock."""

    first: datetime
    last: datetime


class RepoList:
    """Says which repositories there are to sweep."""

    def __init__(
        self, live: LiveSettings, github: GitHub, facts: Facts, throttle_for: Callable[[str], Throttle]
    ) -> None:
        self._live, self._github, self._facts = live, github, facts
        self._listed_at: dict[str, datetime] = {}
        self._throttle_for = throttle_for
        self._long_lists: dict[str, tuple[datetime, Sequence[Repo]]] = {}

    async def repos(self, known: Iterable[Repo], failures: dict[str, GitHubError]) -> list[Repo]:
        """Lists the allowed repositories. A known one costs no request until its lists change."""
        by_name = {repo.name.lower(): repo for repo in known}
        found: dict[int, Repo] = {}
        for pattern in sorted(self._live.current.heard_repos, key=lambda pattern: pattern.endswith("*")):
            try:
                if pattern.endswith("/*"):
                    repos = await self._of_owner(pattern.removesuffix("/*"))
                else:
                    repos = [by_name.get(pattern) or await self.look_up(pattern)]
            except GitHubError as error:
                failures[pattern] = error
            else:
                found |= {repo.id: repo for repo in repos}
        return list(found.values())

    async def starts(self, new: Iterable[Repo]) -> dict[Repo, datetime]:
        """Says since when to hear each of these repositories that an earlier listing of its owner lacked."""
        listings = await self._listings()
        starts = {}
        for repo in new:
            if listed := listings.get(repo.owner):
                starts[repo] = max(listed.first, listed.last - OVERLAP)
        return starts

    async def record_listings(self) -> None:
        """Records when each owner was listed. Call it only once all its repositories have cursors."""
        before, heard = await self._listings(), self._live.current.heard_repos
        listings = dict(before)
        for owner, at in self._listed_at.items():
            first, last = before.get(owner, (at, at))
            listings[owner] = _OwnerListed(first, max(last, at))
        self._listed_at.clear()
        listings = {owner: listed for owner, listed in listings.items() if f"{owner}/*" in heard}
        if listings != before:
            await self._facts.set(_LISTINGS, msgspec.json.encode(listings).decode())

    async def _listings(self) -> dict[str, _OwnerListed]:
        return msgspec.json.decode(await self._facts.get(_LISTINGS) or "{}", type=dict[str, _OwnerListed])

    async def look_up(self, name: str) -> Repo:
        """Reads a repository. A renamed one keeps its name from the settings, if only that is allowed."""
        await self._throttle_for(name).take()
        repo = await self._github.repo(name)
        self._live.learn(repo)
        if self._live.current.allows(repo.name):
            return repo
        log.warning("a repository was renamed: update allowed_repos", old=name, new=repo.name)
        return replace(repo, name=name)

    async def _of_owner(self, owner: str) -> Sequence[Repo]:
        if owner in self._long_lists and abs(now() - self._long_lists[owner][0]) < _LONG_LISTS_LAST:
            return self._long_lists[owner][1]
        asked_at = now()
        repos = await self._github.repos_of(owner)
        self._listed_at[owner] = (asked_at + self._github.clock_skew()).replace(microsecond=0)
        for _ in range(0, len(repos) + 1, 100):  # Each page was a request.
            await self._throttle_for(owner).take()
        for repo in repos:
            self._live.learn(repo)
        if len(repos) > FEW:
            self._long_lists[owner] = now(), repos
        return repos
