"""Holds what one turn has of the workspace, and lets go of it when the turn ends."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from ghconv.access.provenance import OwnWork
from ghconv.db.database import Database
from ghconv.domain.errors import StoreError
from ghconv.domain.pulls import PullRequest
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.git.program import GitError
from ghconv.github import GitHub
from ghconv.settings import LiveSettings
from ghconv.workspace.disk import Disk, scratch_name
from ghconv.workspace.mirror import Mirror
from ghconv.workspace.origins import Origin, Origins
from ghconv.workspace.sandbox.image import Image
from ghconv.workspace.sandbox.image_cache import ImageCache
from ghconv.workspace.store import AskedSeries, Owner, SavedTree, WorkTrees, remove_orphans, save_tree
from ghconv.workspace.worktree import KnownTrees, WorkTree


async def _no_pull(repo: Repo) -> None:
    return None


async def _no_doubt(repo: Repo, pull: PullRequest) -> None:
    return None


@dataclass(kw_only=True)
class Workspace:
    """Opens mirrors and work trees at their first use. It can be used again after it was closed."""

    live: LiveSettings
    github: GitHub
    database: Database
    read_pull: Callable[[Repo], Awaitable[tuple[PullRequest, str | None] | None]] = _no_pull
    judge_branch: Callable[[Repo, PullRequest], Awaitable[str | None]] = _no_doubt
    own_work: OwnWork | None = None
    """What says which of ghconv's branches are outside text, if that is not simply the store."""
    owner: Owner | None = None
    """The session whose work trees it begins with."""
    fence: Callable[[Connection], None] | None = None
    """Raises once the turn may store nothing more. Without a fence, changes are kept only in memory."""
    _saved: dict[int, SavedTree] = field(default_factory=dict)
    _origins: dict[int, Origins] = field(default_factory=dict)
    _work_trees: dict[int, WorkTree] = field(default_factory=dict)
    _known_trees: dict[int, KnownTrees] = field(default_factory=dict)
    _images: dict[str, Image] = field(default_factory=dict)
    _folders: dict[str, Path] = field(default_factory=dict)
    _using: ExitStack = field(default_factory=ExitStack)
    _keeping: ExitStack = field(default_factory=ExitStack)

    @property
    def disk(self) -> Disk:
        return Disk(self.live.current.state_dir)

    @property
    def opened(self) -> list[WorkTree]:
        """Returns the work trees that are in use."""
        return list(self._work_trees.values())

    def folder(self, name: str) -> Path:
        if name not in self._folders:
            self._folders[name] = self.disk.use(name, self._using)
        return self._folders[name]

    def has_folder(self, name: str) -> bool:
        """Says whether one of the work trees that it has loaded has this folder."""
        return any(saved.folder == name for saved in self._saved.values())

    def keep(self, name: str) -> None:
        """Keeps a folder until `let_go`, although the workspace is closed. A chat's is stored nowhere."""
        self.disk.use(name, self._keeping)

    async def let_go(self) -> None:
        self._keeping.close()
        await remove_orphans(self.database, self.disk)

    async def image(self, repo: Repo) -> Image | None:
        """Returns the root of a repository's sandbox, if it has one. It stays the same for the whole turn."""
        if (name := self.live.for_repo(repo.name).sandbox.image) and name not in self._images:
            images = ImageCache(self.disk, self.folder, self.live.current.workspace.max_total_mb)
            self._images[name] = await images.get(name)
        return self._images.get(name)

    def origins(self, repo: Repo) -> Origins:
        if repo.id not in self._origins:
            is_shallow = repo.size_kb > 1024 * self.live.for_repo(repo.name).workspace.max_repo_mb
            folder = partial(self.folder, f"mirror-{repo.id}-shallow" if is_shallow else f"mirror-{repo.id}")
            max_mb = self.live.current.workspace.max_total_mb
            self._origins[repo.id] = Origins(
                github=self.github,
                own_work=self.own_work or OwnWork(self.database),
                repo=repo,
                mirror=Mirror(self.github, repo, self.disk, folder, is_shallow=is_shallow, max_mb=max_mb),
                read_pull=partial(self.read_pull, repo),
                judge_branch=partial(self.judge_branch, repo),
                read_head=partial(self._head, repo),
            )
        return self._origins[repo.id]

    async def saved(self, repo: Repo) -> SavedTree:
        if repo.id not in self._saved:
            stored = await WorkTrees(self.database).get(self.owner, repo.id) if self.owner else None
            saved = stored or SavedTree()
            self._saved[repo.id] = saved if self.fence else replace(saved, folder=scratch_name())
        return self._saved[repo.id]

    async def all_saved(self) -> list[SavedTree]:
        """Returns its work trees in all repositories, also those that an earlier attempt has stored."""
        stored = await WorkTrees(self.database).owned_by(self.owner) if self.owner else {}
        return list((stored | self._saved).values())

    async def work_tree(self, repo: Repo) -> WorkTree:
        if repo.id not in self._work_trees:
            work = await self.stored_work_tree(repo)
            await work.follow(await self.series_of(work.saved))
            self._work_trees[repo.id] = work
        return self._work_trees[repo.id]

    async def stored_work_tree(self, repo: Repo) -> WorkTree:
        """Returns a work tree that has not caught up with its branch, and so has asked the forge nothing."""
        return WorkTree(
            origins=self.origins(repo),
            saved=await self.saved(repo),
            save=partial(self._save, repo),
            use_folder=self.folder,
            branch_prefix=self.live.for_repo(repo.name).branch_prefix,
            known_trees=self._known_trees.setdefault(repo.id, {}),
        )

    async def series_of(self, saved: SavedTree) -> AskedSeries | None:
        """Returns the series that a work tree has asked for, as it stands in the store."""
        return await WorkTrees(self.database).series_of(saved) if saved.commit_key else None

    def store_in(self, db: Connection, repo: Repo, saved: SavedTree) -> None:
        """Stores a work tree as the last step of a transaction that has passed the fence."""
        if self.owner and self.fence:
            save_tree(db, self.owner, repo.id, saved)
        self._saved[repo.id] = saved
        self._work_trees.pop(repo.id, None)

    def look_again(self, repo: Repo) -> None:
        """Lets the work tree catch up with what has been committed or pushed since it was last opened."""
        self.origins(repo).forget()
        self._work_trees.pop(repo.id, None)

    async def recover_from(self, error: GitError) -> bool:
        """Says whether it has found a damaged mirror, which the next use fetches anew."""
        discarded = [await origins.mirror.discard_if_damaged(error) for origins in self._origins.values()]
        self._work_trees.clear()
        self._known_trees.clear()
        return any(discarded)

    async def aclose(self) -> None:
        for origins in self._origins.values():
            await origins.mirror.close()
        has_used_the_disk = bool(self._folders)
        self._using.close()
        self._images.clear()
        self._origins, self._work_trees, self._folders = {}, {}, {}
        self._known_trees.clear()
        if has_used_the_disk:
            await tidy_disk(self.database, self.live)

    async def _head(self, repo: Repo) -> Origin:
        return (await self.work_tree(repo)).origin

    async def _save(self, repo: Repo, saved: SavedTree, is_copied: bool) -> None:
        if self.owner and self.fence:
            await WorkTrees(self.database).save(self.owner, repo.id, saved, self.fence, is_copied=is_copied)
        self._saved[repo.id] = saved


async def tidy_disk(database: Database, live: LiveSettings) -> None:
    """Removes what no thread needs, and then what is over the limit. What fails is left for the next call."""
    disk = Disk(live.current.state_dir)
    with suppress(OSError, StoreError):
        await off_loop(disk.free_the_reserve)
        await remove_orphans(database, disk)
        await off_loop(disk.remove_old_environments)
        await off_loop(disk.trim, live.current.workspace.max_total_mb)
