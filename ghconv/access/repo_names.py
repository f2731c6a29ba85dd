"""Finds out which repository each name in the settings means, so that its settings follow a renaming."""

from datetime import datetime

from sqlalchemy import Connection, func, select

from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.tables import repo_names, repos
from ghconv.db.threads import add_repo_names, name_repos
from ghconv.domain.clock import now
from ghconv.domain.errors import DeniedError, MovedAwayError, if_allowed, if_found
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.settings import LiveSettings
from ghconv.settings.live import KnownNames

_COUNT = select(func.count()).select_from(repo_names)


class RepoNames(Queries):
    def __init__(self, database: Database, github: GitHub, live: LiveSettings) -> None:
        super().__init__(database)
        self._github, self._live = github, live

    async def follow(self, repo: Repo | None = None) -> None:
        """Brings the settings in line with every renaming, before work is done in a repository.

        Raises while GitHub is down, if a name has never been looked up. The work must then wait, since that
        name may be an earlier one of its own repository.
        """
        if not self._live.named_repos:
            return
        await self.load()
        for name in sorted(self._live.named_repos):
            if not (name.endswith("/*") or self._live.known_names.was_looked_up(name)):
                await self._look_up(name)
        if repo:
            self._live.learn(repo)

    async def load(self) -> None:
        """Gives the settings the names that any process has stored."""
        if known := await self._names_if_changed(self._live.known_names.stored):
            self._live.use_names(known)

    async def recover_name(self, repo: Repo) -> bool:
        """Stores a repository's present name, if another has taken the stored one. Returns whether so."""
        if (await self._github.repo(repo.name)).id == repo.id:
            return False
        listed = await self._github.repos_of(repo.owner)
        present = [each for each in listed if each.id == repo.id and each.name != repo.name]
        if not present:
            raise MovedAwayError(f"{repo.name} is another repository by now, and the old one cannot be found")
        await self.database.write(lambda db: name_repos(db, present))
        return True

    async def require_same_repo(self, name: str, since: datetime) -> Repo | None:
        """Reads the repository that a write names, and raises if it has taken over that name since then."""
        with if_found():
            repo = await self._github.repo(name)
            if await self._has_taken_over(repo, name.lower(), since):
                raise DeniedError(f"{name} is another repository than when this was asked for. Ask again")
            return repo
        return None

    @reads
    def _has_taken_over(self, db: Connection, repo: Repo, name: str, since: datetime) -> bool:
        bearers = select(repo_names.c.repo_id, repo_names.c.seen_at).where(repo_names.c.lower_name == name)
        seen = dict(db.execute(bearers).all())
        seen_at = seen.pop(repo.id, now())
        return bool(seen) and seen_at is not None and seen_at >= since

    async def _look_up(self, name: str) -> None:
        """Stores which repository a name means. GitHub follows an earlier name until another one takes it."""
        repo = await if_allowed(self._github.repo(name))
        if repo is None:
            self._live.known_names.not_found.add(name)
            return
        await self._add(repo, name)
        await self.load()

    @writes
    def _add(self, db: Connection, repo: Repo, written: str) -> None:
        add_repo_names(db, [(repo.id, written), (repo.id, repo.name)])

    @reads
    def _names_if_changed(self, db: Connection, count: int) -> KnownNames | None:
        """Returns the stored names, unless their number is still `count`. The store never loses one."""
        if db.scalar(_COUNT) == count:
            return None
        seen = db.execute(select(repo_names.c.repo_id, repo_names.c.lower_name)).all()
        present = dict(db.execute(select(repos.c.id, repos.c.lower_name)).all())
        return KnownNames(seen, present)
