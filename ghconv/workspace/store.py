"""Stores what the agent has changed, so that another turn or another machine goes on from it."""

import secrets
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, select

from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.rows import Condition, to_value, update_rows, upsert
from ghconv.db.tables import effects, work_trees
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.runs import Trail
from ghconv.domain.series import Merge, StoredCommit, merge_in
from ghconv.event_loop import off_loop
from ghconv.workspace.conflicts import Markers
from ghconv.workspace.disk import Disk
from ghconv.workspace.origins import Origin


def _new_folder() -> str:
    return f"tree-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Brought:
    """Says why code that was merged or picked into a work tree is outside text."""

    outside: str | None
    may_be_a_forks: bool


@dataclass(frozen=True, kw_only=True)
class SavedTree:
    """Holds all that a work tree is. Its files on disk are made from this."""

    folder: str = field(default_factory=_new_folder)
    ref: str = ""
    """The branch or commit that it follows. By default, the pull request's head or the default branch."""
    pull_head: str = ""
    """The head of the thread's pull request at the time when `ref` was chosen."""
    base: str = ""
    patch: bytes = b""
    """The changes that were made to the commit `base`, beyond the files that `merge` simply brings."""
    merge: Merge | None = None
    brought: Brought | None = None
    conflicts: Mapping[str, Markers] | None = None
    """The files in which git has marked conflicts since the last commit, each with its own look-alikes."""
    commit_key: str | None = None
    """The key of the series that is to commit the changes, if one was asked for."""
    calls: Mapping[str, str] = field(default_factory=dict)
    """The results of the latest tool calls that changed it, so that none is made again after a crash."""
    trail: Trail | None = None
    """The turn that last changed its files, and what was run on them since."""

    def is_all_in(self, commits: Sequence[StoredCommit]) -> bool:
        """Says whether it has no change that these commits lack."""
        patch = commits[-1].patch_bytes if commits else b""
        return self.patch == patch and self.merge == merge_in(commits)

    def emptied(self) -> Self:
        return replace(self, patch=b"", merge=None, brought=None, conflicts=None, commit_key=None)

    def with_code_of(self, source: Origin) -> Self:
        """Returns it as outside text if the source is, or if it was before."""
        before = self.brought or Brought(None, may_be_a_forks=False)
        brought = Brought(before.outside or source.outside, before.may_be_a_forks or source.may_be_a_forks)
        return replace(self, brought=brought) if brought.outside or brought.may_be_a_forks else self


@dataclass(frozen=True)
class AskedSeries:
    """Holds what a work tree must know of the series that it has asked for, from that effect's fields."""

    state: EffectState
    at: datetime
    branch: str
    commits: tuple[StoredCommit, ...]

    @property
    def is_made(self) -> bool:
        return self.state is EffectState.DONE

    @property
    def is_waiting(self) -> bool:
        """Says whether it still waits for approval, or is being pushed."""
        return not self.state.settled


class Owner(NamedTuple):
    """Names the session to which work trees belong. It has one in each repository."""

    thread_id: int
    session: str = ""

    @property
    def rows(self) -> Condition:
        return (work_trees.c.thread_id == self.thread_id) & (work_trees.c.session == self.session)


class WorkTrees(Queries):
    @reads
    def get(self, db: Connection, owner: Owner, repo_id: int) -> SavedTree | None:
        here = (owner.rows, work_trees.c.repo_id == repo_id)
        row = db.execute(select(work_trees).where(*here)).mappings().first()
        return to_value(SavedTree, row) if row else None

    @reads
    def owned_by(self, db: Connection, owner: Owner) -> dict[int, SavedTree]:
        """Returns a session's work trees by the ids of their repositories."""
        rows = db.execute(select(work_trees).where(owner.rows)).mappings()
        return {row["repo_id"]: to_value(SavedTree, row) for row in rows}

    @writes
    def save(
        self,
        db: Connection,
        owner: Owner,
        repo_id: int,
        tree: SavedTree,
        fence: Callable[[Connection], None],
        *,
        is_copied: bool = False,
    ) -> None:
        fence(db)
        save_tree(db, owner, repo_id, tree, is_copied=is_copied)

    @reads
    def series_of(self, db: Connection, tree: SavedTree) -> AskedSeries | None:
        return _series_of(db, tree)

    @reads
    def folders(self, db: Connection) -> set[str]:
        return set(db.scalars(select(work_trees.c.folder)))


def save_tree(
    db: Connection, owner: Owner, repo_id: int, tree: SavedTree, *, is_copied: bool = False
) -> None:
    """Stores a work tree. With `is_copied`, its new lines are the repository's, and from no comment."""
    here = (owner.rows, work_trees.c.repo_id == repo_id)
    earlier = db.scalar(select(work_trees.c.additions).where(*here))
    row = asdict(tree) | {"additions": additions_of(tree.patch, earlier, 0 if is_copied else None)}
    db.execute(upsert(db, work_trees, *row), row | owner._asdict() | {"repo_id": repo_id})


def _series_of(db: Connection, tree: SavedTree) -> AskedSeries | None:
    asked = select(effects.c.state, effects.c.created_at, effects.c.arguments)
    row = db.execute(asked.where(effects.c.key == tree.commit_key)).first()
    return to_value(AskedSeries, row.arguments | {"state": row.state, "at": row.created_at}) if row else None


def is_uncommitted(db: Connection, row: Mapping[Any, Any], *, count_waiting: bool = False) -> bool:
    """Says whether a stored work tree has changes that no commit on GitHub holds.

    With `count_waiting`, a commit that is still on its way holds its changes too. A work tree keeps its patch
    until it is next opened, even if all of that has been committed.
    """
    tree = to_value(SavedTree, row)
    series = _series_of(db, tree)
    if series and (series.is_made or (count_waiting and series.is_waiting)):
        return not tree.is_all_in(series.commits)
    return not tree.is_all_in(())


def line_key(line: str) -> str:
    """Returns the key of a patch's line in `additions`. It is too short to give the line away."""
    return f"{zlib.crc32(line.removeprefix('+').strip().encode(errors='surrogateescape')):x}"


def additions_of(
    patch: bytes, earlier: Mapping[str, float] | None, at: float | None = None
) -> dict[str, float]:
    """Returns since when a patch has had each line and each file that it adds, as a timestamp.

    Text that is removed on GitHub is taken out only of what came after that text was read.
    """
    lines, known = patch.decode(errors="surrogateescape").split("\n"), earlier or {}
    at = now().timestamp() if at is None else at
    keys = (line_key(line) for line in lines if line.startswith(("+", "diff --git ", "index ")))
    return {key: known.get(key, at) for key in keys}


def discard_folders(db: Connection, thread_id: int) -> None:
    """Lets go of what commands have left on disk and what tools have answered. The changes stay."""
    here = work_trees.c.thread_id == thread_id
    for folder in db.scalars(select(work_trees.c.folder).where(here)).all():
        fresh: dict[str, Any] = {"folder": _new_folder(), "calls": {}, "trail": None}
        update_rows(db, work_trees, here, work_trees.c.folder == folder, **fresh)


async def remove_orphans(database: Database, disk: Disk) -> None:
    """Removes the folders of work trees that are no longer stored, and those that a killed process left."""
    if disk.root.exists():
        stored = await WorkTrees(database).folders()
        await off_loop(
            disk.remove_unused, lambda name: name.startswith(("tree-", "scratch-")) and name not in stored
        )
