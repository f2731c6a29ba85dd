"""Stores what the agent has changed, so that another turn or another machine goes on from it."""

import base64
import secrets
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import Connection, select

from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.rows import find_effects, to_value, update_rows, upsert
from ghconv.db.tables import effects, work_trees
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.runs import Trail
from ghconv.event_loop import off_loop
from ghconv.workspace.disk import Disk


def _new_folder() -> str:
    return f"tree-{secrets.token_hex(8)}"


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
    """The changes that were made to the commit `base`."""
    commit_key: str | None = None
    """The key of the effect that is to commit them, if one was asked for."""
    calls: Mapping[str, str] = field(default_factory=dict)
    """The results of the latest tool calls that changed it, so that none is made again after a crash."""
    trail: Trail | None = None
    """The turn that last changed its files, and what was run on them since."""


@dataclass(frozen=True)
class AskedCommit:
    """Holds what a work tree must know of the commit that it has asked for, from that effect's fields."""

    state: EffectState
    branch: str
    start: str
    patch: bytes


class WorkTrees(Queries):
    @reads
    def get(self, db: Connection, thread_id: int, repo_id: int) -> SavedTree | None:
        here = (work_trees.c.thread_id == thread_id, work_trees.c.repo_id == repo_id)
        row = db.execute(select(work_trees).where(*here)).mappings().first()
        return to_value(SavedTree, row) if row else None

    @reads
    def of_thread(self, db: Connection, thread_id: int) -> dict[int, SavedTree]:
        """Returns a thread's work trees by the ids of their repositories."""
        rows = db.execute(select(work_trees).where(work_trees.c.thread_id == thread_id)).mappings()
        return {row["repo_id"]: to_value(SavedTree, row) for row in rows}

    @writes
    def save(
        self,
        db: Connection,
        thread_id: int,
        repo_id: int,
        tree: SavedTree,
        fence: Callable[[Connection], None],
    ) -> None:
        fence(db)
        here = (work_trees.c.thread_id == thread_id, work_trees.c.repo_id == repo_id)
        earlier = db.scalar(select(work_trees.c.additions).where(*here))
        row = asdict(tree) | {"additions": additions_of(tree.patch, earlier)}
        db.execute(upsert(db, work_trees, *row), row | {"thread_id": thread_id, "repo_id": repo_id})

    @reads
    def commit_of(self, db: Connection, tree: SavedTree) -> AskedCommit | None:
        found = find_effects(db, effects.c.key == tree.commit_key)
        if not found:
            return None
        return to_value(AskedCommit, asdict(found[0].operation) | {"state": found[0].state})

    @reads
    def folders(self, db: Connection) -> set[str]:
        return set(db.scalars(select(work_trees.c.folder)))


def is_uncommitted(
    db: Connection, patch: bytes, commit_key: str | None, *, count_waiting: bool = False
) -> bool:
    """Says whether a work tree has changes that no commit on GitHub holds.

    With `count_waiting`, a commit that is still on its way holds its changes too. A work tree keeps its patch
    until it is next opened, even if all of that has been committed.
    """
    holding = [EffectState.DONE]
    if count_waiting:
        holding += [state for state in EffectState if not state.settled]
    commit = db.scalar(
        select(effects.c.arguments).where(effects.c.key == commit_key, effects.c.state.in_(holding))
    )
    committed = base64.b64decode(commit["patch"]) if commit else b""
    return patch != committed


def line_key(line: str) -> str:
    """Returns the key of a patch's line in `additions`. It is too short to give the line away."""
    return f"{zlib.crc32(line.removeprefix('+').strip().encode(errors='surrogateescape')):x}"


def additions_of(patch: bytes, earlier: Mapping[str, float] | None) -> dict[str, float]:
    """Returns since when a patch has had each line and each file that it adds, as a timestamp.

    Text that is removed on GitHub is taken out only of what came after that text was read.
    """
    lines, known, at = patch.decode(errors="surrogateescape").split("\n"), earlier or {}, now().timestamp()
    keys = (line_key(line) for line in lines if line.startswith(("+", "diff --git ", "index ")))
    return {key: known.get(key, at) for key in keys}


def discard_folders(db: Connection, thread_id: int) -> None:
    """Lets go of what commands have left on disk and what tools have answered. The changes stay."""
    here = work_trees.c.thread_id == thread_id
    for repo_id in db.scalars(select(work_trees.c.repo_id).where(here)).all():
        fresh: dict[str, Any] = {"folder": _new_folder(), "calls": {}, "trail": None}
        update_rows(db, work_trees, here, work_trees.c.repo_id == repo_id, **fresh)


async def remove_orphans(database: Database, disk: Disk) -> None:
    """Removes the folders of work trees that are no longer stored, and those that a killed process left."""
    if disk.root.exists():
        stored = await WorkTrees(database).folders()
        await off_loop(
            disk.remove_unused, lambda name: name.startswith(("tree-", "scratch-")) and name not in stored
        )
