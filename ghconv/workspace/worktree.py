"""Keeps a work tree, which is a commit and the changes that the agent has made to it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ghconv.access.commits import BRANCH_PREFIX
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import MEGABYTE
from ghconv.domain.runs import Run, Trail
from ghconv.event_loop import off_loop
from ghconv.git.trees import Change, GitEntry, Trees
from ghconv.workspace.disk import remove
from ghconv.workspace.origins import COMMIT_ID, Origin, Origins
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.store import AskedCommit, SavedTree

MOST_FILES = 500
LARGEST_PATCH = 5 * MEGABYTE
_CALLS_KEPT = 100
CONFLICT = (
    "{name} has changed in the same places as the work tree. To commit, start again from it with checkout "
    "and `discard`, which shows you the changes that it drops"
)


@dataclass(kw_only=True)
class WorkTree:
    """Changes a work tree, and stores each change. While it has none, nothing is fetched or on disk."""

    origins: Origins
    saved: SavedTree
    save: Callable[[SavedTree], Awaitable[None]]
    use_folder: Callable[[str], Path]
    origin: Origin = field(init=False)
    """The commit that the changes are made to."""
    remark: str = field(default="", init=False)
    """The reason why the work tree is behind its branch, if it is."""
    waiting: AskedCommit | None = field(default=None, init=False)
    """The commit that it has asked for, while that is neither made nor dropped."""
    _tree: str | None = field(default=None, init=False)

    @property
    def has_changes(self) -> bool:
        return bool(self.saved.patch)

    def is_all_in(self, commit: AskedCommit | None) -> bool:
        """Says whether it has no change that the commit lacks."""
        return self.saved.patch == (commit.patch if commit else b"")

    @property
    def folder(self) -> Path:
        return self.use_folder(self.saved.folder)

    async def trees(self) -> Trees:
        await self.origins.mirror.require(self.origin.commit)
        return Trees(self.origins.mirror.git, self.folder)

    async def tree(self) -> str:
        if self._tree is None:
            trees, base, patch = await self.trees(), self.origin.commit, self.saved.patch
            self._tree = await (trees.patched(base, patch) if patch else trees.of_commit(base))
        return self._tree

    async def snapshot(self) -> Snapshot:
        trees, tree = await self.trees(), await self.tree()
        return Snapshot(trees=trees, tree=tree, head=self.origin.commit, origin=self.origin)

    async def changes(self) -> list[Change]:
        return await (await self.trees()).changes(self.origin.commit, await self.tree(), find_moves=True)

    async def follow(self, commit: AskedCommit | None) -> None:
        """Catches up with its branch. `commit` is the one that it asked for, if it did."""
        made = commit if commit and commit.state is EffectState.DONE else None
        self.waiting = commit if commit and not commit.state.settled else None
        ref = made.branch if made else self.saved.ref
        if not self.waiting and self.is_all_in(made):
            await self._catch_up(ref)
            return
        tip = await self._tip_of(ref)
        self.origin = replace(tip, commit=self.saved.base)
        # While a commit waits it stays where it is, so that what was changed since can be told from that.
        if self.waiting or (tip.commit == self.saved.base and not made):
            return
        trees = await self.trees()
        committed = await trees.patched(made.start, made.patch) if made else None
        saved = replace(self.saved, ref=ref, commit_key=None)
        if not await self._carry_over(committed or self.origin.commit, tip, saved):
            self.remark = CONFLICT.format(name=tip.branch or "The pull request")

    async def _catch_up(self, ref: str) -> None:
        """Moves to where a ref stands, which is all that a work tree with no changes of its own needs."""
        is_elsewhere = ref and ref != (await self.origins.start()).branch
        if is_elsewhere and self.saved.pull_head != await self.origins.pull_head():
            ref = ""  # The pull request was pushed to, and its head is what people will ask about.
        self.origin = await self._tip_of(ref)
        self.saved = replace(self.saved, ref=ref, base=self.origin.commit, patch=b"", commit_key=None)

    async def move_onto(self, head: Origin, branch: str) -> bool:
        """Carries the changes over to a branch's head, unless they conflict with it."""
        return await self._carry_over(self.origin.commit, head, replace(self.saved, ref=branch))

    async def _carry_over(self, since: str, onto: Origin, saved: SavedTree) -> bool:
        """Carries what was changed since one tree over to a commit. Says whether that has worked."""
        await self.origins.mirror.require(onto.commit)
        tree = await (await self.trees()).carried_over(since, await self.tree(), onto.commit)
        if tree is None:
            return False
        if saved.trail:  # What was run saw other files.
            saved = replace(saved, trail=Trail(saved.trail.changed_in))
        await self._become(tree, onto, saved)
        return True

    async def start_from(self, origin: Origin, call: Mapping[str, str]) -> None:
        """Drops the changes, and stands on another commit."""
        ref = "" if origin == await self.origins.start() else origin.branch or origin.commit
        moved = replace(self._with(call), ref=ref, pull_head=await self.origins.pull_head())
        await self._record(replace(moved, base=origin.commit, patch=b"", commit_key=None))
        self.origin, self.remark, self.waiting, self._tree = origin, "", None, None

    async def change(
        self, entries: Mapping[str, GitEntry | None], call: Mapping[str, str], turn_key: str
    ) -> None:
        """Puts each entry at its path, or with `None` deletes what is there."""
        trees, added = await self.trees(), [path for path, entry in entries.items() if entry]
        tree = await trees.with_entries(await self.tree(), entries)
        if ignored := set(added) - (await trees.entries(tree, below=True)).keys():
            raise DeniedError(f"git does not take {min(ignored)} as the name of a file")
        await self.keep(tree, call, turn_key)

    async def keep(self, tree: str, call: Mapping[str, str], turn_key: str) -> None:
        """Stores a tree as the work tree. `call` has the key and the result of the tool call that made it."""
        await self._become(tree, self.origin, replace(self._with(call), trail=Trail(turn_key)))

    async def note_run(self, run: Run, *, has_changed_files: bool) -> None:
        if self.saved.trail:
            trail = self.saved.trail.after(run, has_changed_files=has_changed_files)
            await self._record(replace(self.saved, trail=trail))

    async def note_commit(self, key: str, call: Mapping[str, str]) -> None:
        await self._record(
            replace(self._with(call), commit_key=key, pull_head=await self.origins.pull_head())
        )

    async def keep_folder(self) -> None:
        """Stores it even with no changes, so that the next turn finds the same files on disk."""
        await self._record(self.saved)

    async def drop_objects(self) -> None:
        """Frees the disk of what git has stored for it. The stored patch gives its tree again."""
        await off_loop(remove, self.folder / "objects")
        self._tree = None

    async def _become(self, tree: str, origin: Origin, saved: SavedTree) -> None:
        trees = await self.trees()
        if (count := len(await trees.changes(origin.commit, tree))) > MOST_FILES:
            raise DeniedError(f"a work tree can change at most {MOST_FILES} files, and this makes {count}")
        if len(patch := await trees.patch(origin.commit, tree)) > LARGEST_PATCH:
            raise DeniedError(f"a work tree can hold at most {LARGEST_PATCH // MEGABYTE} MB of changes")
        await self._record(replace(saved, base=origin.commit, patch=patch))
        self.origin, self._tree = origin, tree

    async def _record(self, saved: SavedTree) -> None:
        await self.save(saved)
        self.saved = saved

    def _with(self, call: Mapping[str, str]) -> SavedTree:
        """Returns what is saved, with one more call among the latest."""
        return replace(self.saved, calls=dict([*self.saved.calls.items(), *call.items()][-_CALLS_KEPT:]))

    async def _tip_of(self, ref: str) -> Origin:
        """Returns where a branch or a commit's id leads. A branch of ours is left once merged or deleted."""
        if COMMIT_ID.fullmatch(ref):
            return await self.origins.find(ref)
        tip = await self.origins.branch(ref) if ref else None
        if tip is None or (tip.is_finished and ref.startswith(BRANCH_PREFIX)):
            return await self.origins.start()
        return tip
