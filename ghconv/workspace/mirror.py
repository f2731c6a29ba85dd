"""Keeps a bare copy of one repository. It is fetched when it lacks what is asked for, and is only a cache."""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import structlog

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import MEGABYTE, as_text, lines_of
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.git.program import Git, GitError
from ghconv.git.remotes import with_access
from ghconv.github import GitHub
from ghconv.workspace.disk import Disk, DiskFullError, largest_file, remove, will_grow
from ghconv.workspace.locks import alone

log = structlog.get_logger()

_FETCH_SECONDS = 20 * 60
_ALL_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_DAMAGE = re.compile(
    r"corrupt|bad object|bad config|not a git repository|unable to read|packfile|pack index|inflate"
)
_WITH_A_CHECKSUM = ("objects/pack/pack-*.pack", "objects/pack/pack-*.idx")
_CHECKSUM_BYTES = 20
# These outrank a repository's own .gitattributes, so that bytes are never converted and no diff is hidden.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff !merge\n"
# What commands leave behind even in a repository that does not ignore it.
_EXCLUDED = "__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\n*.egg-info/\nnode_modules/\n"


class Mirror:
    """Fetches into a mirror for one turn: the branches once, and again only after the turn's own commit."""

    def __init__(
        self,
        github: GitHub,
        repo: Repo,
        disk: Disk,
        use_folder: Callable[[], Path],
        *,
        is_shallow: bool,
        max_mb: int,
    ) -> None:
        self._github, self._repo, self._use_folder = github, repo, use_folder
        self._disk, self._max_mb = disk, max_mb
        self.is_shallow = is_shallow
        """Says that the repository is too large, so only the latest commit of each branch is fetched."""
        self.has_fetched = False
        self._indexing: asyncio.Task[None] | None = None
        self._present: set[str] = set()

    @property
    def git(self) -> Git:
        folder = self._use_folder()
        return Git(folder / "git", largest_file=partial(largest_file, folder))

    async def close(self) -> None:
        if self._indexing:
            self._indexing.cancel()
            await asyncio.gather(self._indexing, return_exceptions=True)

    async def commit_id(self, revision: str) -> str | None:
        """Resolves a revision by what is here now."""
        if not self._is_made:
            return None
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        try:
            return (await self.git.run(*asked, ok=(0, 1))).decode().strip() or None
        except GitError as error:
            await self.discard_if_damaged(error)
            return None

    async def require(self, commit: str) -> None:
        """Makes sure that a commit is here. It may be on no branch, as a fork's is."""
        if commit not in self._present and not await self.commit_id(commit):
            await self.fetch_branches()
            if not await self.commit_id(commit):
                await self._fetch(f"{commit}:refs/kept/{commit}")
        self._present.add(commit)

    async def fetch_branches(self) -> None:
        if not self.has_fetched:
            await self._fetch("--prune", *_ALL_REFS)
            self.has_fetched = True
            self._indexing = self._indexing or asyncio.create_task(self._index())

    async def is_in(self, commit: str, *refs: str) -> bool:
        """Says whether one of these refs, or of `--branches`, holds a commit as of the latest fetch."""
        return not await self.git.line("rev-list", "--ignore-missing", "-1", commit, "--not", *refs)

    async def branches_holding(self, commit: str, most: int) -> list[str]:
        asked = ("for-each-ref", f"--contains={commit}", f"--count={most}", "--format=%(refname:lstrip=2)")
        return lines_of(as_text(await self.git.run(*asked, "refs/heads")))

    async def count_since(self, commit: str, ref: str) -> int:
        """Counts the commits that a ref has, and that another commit lacks."""
        return int(await self.git.line("rev-list", "--count", f"{commit}..{ref}"))

    async def merge_base(self, one: str, other: str) -> str:
        await self.require(one)
        await self.require(other)
        if base := (await self.git.run("merge-base", one, other, ok=(0, 1))).decode().strip():
            return base
        why = "the repository is over workspace.max_repo_mb" if self.is_shallow else "they share no history"
        raise WorkspaceError(f"it is not known where {one[:7]} and {other[:7]} parted, since {why}")

    async def discard_if_damaged(self, error: GitError) -> bool:
        """Removes the mirror if it is damaged, and says so. An error can repeat the model's words."""
        if not _DAMAGE.search(str(error)):
            return False
        async with alone(self._use_folder() / "lock"):
            if await self._is_intact():
                return False
            log.warning("a mirror is damaged, and is fetched anew", repo=self._repo.name, error=str(error))
            await off_loop(remove, self.git.folder)
            self.has_fetched, self._present = False, set()
            return True

    async def _is_intact(self) -> bool:
        """Looks for missing objects and changed bytes. A full check would also fault old, odd commits."""
        try:
            await self.git.run("fsck", "--connectivity-only", "--no-dangling", seconds=_FETCH_SECONDS)
        except GitError:
            return False
        files = [file for pattern in _WITH_A_CHECKSUM for file in self.git.folder.glob(pattern)]
        return await off_loop(all, map(_matches_its_checksum, files))

    @property
    def _is_made(self) -> bool:
        return (self.git.folder / "info" / "attributes").exists()

    async def _fetch(self, *what: str) -> None:
        try:
            await self._fetch_once(what)
        except DiskFullError as error:
            raise GitError(f"git fetch failed: {error}") from None
        except GitError as error:
            await self.discard_if_damaged(error)
            # If GitHub is down, this raises what any other tool would. It also renews a token that has ended.
            await self._github.repo(self._repo.name)
            await self._fetch_once(what)

    async def _fetch_once(self, what: Iterable[str]) -> None:
        async with alone(self._use_folder() / "lock") as lock:
            will_grow(self._use_folder())
            if not self._is_made:
                await self._make()
            await self._clear_up()
            remote = await self._github.git_remote(self._repo.name)
            git = replace(with_access(self.git, remote), largest_file=self._largest_pack)
            options = ["--quiet", "--no-tags", "--no-write-fetch-head"]
            if self.is_shallow:
                options.append("--depth=1")
            asked = ("fetch", *options, remote.url, *what)
            try:
                await self._disk.grow(
                    partial(git.run, *asked, seconds=_FETCH_SECONDS, locks=[lock]), self._clear_up
                )
            except GitError:
                await self._clear_up()
                raise

    def _largest_pack(self) -> int:
        return min(self._max_mb * MEGABYTE, self.git.largest_file())

    async def _clear_up(self) -> None:
        await off_loop(_remove_unfinished_files, self.git.folder)

    async def _make(self) -> None:
        await off_loop(remove, self.git.folder)
        await self.git.run("init", "--quiet", "--bare", "--template=")
        (info := self.git.folder / "info").mkdir()
        (info / "exclude").write_text(_EXCLUDED)
        (info / "attributes.new").write_text(_ATTRIBUTES)
        (info / "attributes.new").replace(info / "attributes")

    async def _index(self) -> None:
        """Writes the commit graph while the turn goes on. With it, a long history is read far faster."""
        with suppress(GitError):
            options = ("--reachable", "--changed-paths", "--split")
            await self.git.run("commit-graph", "write", *options, seconds=_FETCH_SECONDS)


def _matches_its_checksum(path: Path) -> bool:
    """Says whether a file ends with the SHA-1 of all that comes before, as git's packs do."""
    digest, left = hashlib.sha1(usedforsecurity=False), path.stat().st_size - _CHECKSUM_BYTES
    with path.open("rb") as file:
        while left > 0 and (chunk := file.read(min(left, MEGABYTE))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()


def _remove_unfinished_files(folder: Path) -> None:
    """Removes what a fetch that fails or is killed leaves: its locks, and a part of its pack."""
    for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
        for leftover in folder.glob(pattern):
            leftover.unlink(missing_ok=True)
