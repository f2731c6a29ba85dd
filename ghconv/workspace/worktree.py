"""Keeps a work tree: a commit on the forge, the series that waits to go on top of it, and the changes since.

One patch holds all that the agent has changed, whether it is in that series or not. So if the series is
denied or fails, its changes are simply uncommitted again.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias

from ghconv.domain.errors import DeniedError
from ghconv.domain.files import MEGABYTE
from ghconv.domain.names import shown_name
from ghconv.domain.runs import Run, Trail
from ghconv.domain.series import Merge, StoredCommit, merge_in
from ghconv.event_loop import off_loop
from ghconv.git.merges import ground_of
from ghconv.git.program import GitError
from ghconv.git.trees import Change, Trees
from ghconv.workspace.conflicts import Markers
from ghconv.workspace.disk import remove
from ghconv.workspace.origins import COMMIT_ID, Origin, Origins
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.store import AskedSeries, SavedTree

MOST_FILES = 500
LARGEST_PATCH = 5 * MEGABYTE
_LARGEST_FILES = 30 * MEGABYTE
_CALLS_KEPT = 100
_START_AGAIN = "start again with checkout and `discard`, which shows you the changes that it drops"
CONFLICT = f"{{name}} has changed in the same places as the work tree. To commit, {_START_AGAIN}"
_REWRITTEN = f"{{name}} no longer has the commit into which you have merged. To commit, {_START_AGAIN}"
_LOST = (
    f"{{error}}. The work tree stands on commit {{commit}}. If the forge no longer has that, {_START_AGAIN}"
)

KnownTrees: TypeAlias = dict[tuple[str, Merge | None, bytes], str]
"""The trees that were made in this turn, each by the commit, the merge and the patch that give it."""


@dataclass(kw_only=True)
class WorkTree:
    """Changes a work tree, and stores each change. While it has none, nothing is fetched or on disk."""

    origins: Origins
    saved: SavedTree
    save: Callable[[SavedTree, bool], Awaitable[None]]
    """Stores it. The second argument says that what it has gained was copied from the repository."""
    use_folder: Callable[[str], Path]
    branch_prefix: str
    known_trees: KnownTrees
    remark: str = field(default="", init=False)
    """The reason why the work tree is behind its branch, if it is."""
    waiting: AskedSeries | None = field(default=None, init=False)
    """The series that it has asked for, while that is neither made nor dropped."""
    _start: Origin | None = field(default=None, init=False)

    # What it holds

    @property
    def own_origin(self) -> Origin:
        """Returns the commit that the changes are made to, and whose code that commit alone is."""
        return self._start or Origin(self.saved.base)

    @property
    def origin(self) -> Origin:
        """Returns the commit on the forge that the changes are made to, and whose code all of it is."""
        start, brought = self.own_origin, self.saved.brought
        if brought is None:
            return start
        may_be_a_forks = start.may_be_a_forks or brought.may_be_a_forks
        return replace(start, outside=start.outside or brought.outside, may_be_a_forks=may_be_a_forks)

    @property
    def has_changes(self) -> bool:
        return bool(self.saved.patch or self.saved.merge)

    @property
    def commits(self) -> Sequence[StoredCommit]:
        """Returns the commits that wait."""
        return self.waiting.commits if self.waiting else ()

    @property
    def open_merge(self) -> Merge | None:
        """Returns the merge that no commit holds yet, if there is one."""
        return None if merge_in(self.commits) else self.saved.merge

    def is_all_in(self, series: AskedSeries | None) -> bool:
        """Says whether it has no change that the series lacks."""
        return self.saved.is_all_in(series.commits if series else ())

    # Its files and its history

    @property
    def folder(self) -> Path:
        return self.use_folder(self.saved.folder)

    async def trees(self) -> Trees:
        await self._require(self.origin.commit)
        if merge := self.saved.merge:
            await self._require(merge.commit)
            await self._require(merge.fork_point)
        return Trees(self.origins.mirror.git, self.folder)

    async def _require(self, commit: str) -> None:
        try:
            await self.origins.mirror.require(commit)
        except GitError as error:
            if not (self.has_changes or commit == self.saved.ref):
                raise
            raise GitError(_LOST.format(error=error, commit=commit[:10]), error.status) from None

    async def tree(self) -> str:
        return await self._tree_of(self.origin.commit, self.saved.merge, self.saved.patch)

    async def ground(self) -> str:
        """Returns the tree to which its patch applies."""
        return await self._tree_of(self.origin.commit, self.saved.merge, b"")

    async def changes(self) -> list[Change]:
        """Returns all that it has changed, without the files that a merge simply brings."""
        return await (await self.trees()).changes(await self.ground(), await self.tree(), find_moves=True)

    async def tree_after(self, commits: Sequence[StoredCommit]) -> str:
        """Returns the files as they are after the first commits of its series."""
        patch = commits[-1].patch_bytes if commits else b""
        return await self._tree_of(self.origin.commit, merge_in(commits), patch)

    async def commit_after(self, commits: Sequence[StoredCommit]) -> str:
        """Makes the first commits of its series in its own folder, and returns the last of them."""
        trees, head = await self.trees(), self.origin.commit
        for count, commit in enumerate(commits, 1):
            parents = [head, commit.merge.commit] if commit.merge else [head]
            tree, at = await self.tree_after(commits[:count]), self.waiting.at if self.waiting else None
            head = await trees.commit(tree, parents, commit.message, at)
        return head

    async def snapshot(self) -> Snapshot:
        return Snapshot(
            trees=await self.trees(),
            tree=await self.tree(),
            head=await self.commit_after(self.commits),
            origin=self.origin,
            merging=self.open_merge.commit if self.open_merge else None,
        )

    async def patch_for(self, tree: str, merge: Merge | None) -> bytes:
        """Returns a tree in the form in which it is stored. Raises if it is past a limit."""
        trees, ground = await self.trees(), await self._tree_of(self.origin.commit, merge, b"")
        patch = await patch_between(trees, ground, tree)
        self.known_trees[self.origin.commit, merge, patch] = tree
        return patch

    async def _tree_of(self, start: str, merge: Merge | None, patch: bytes) -> str:
        if (start, merge, patch) not in self.known_trees:
            trees = await self.trees()
            if patch:
                tree = await trees.patched(await self._tree_of(start, merge, b""), patch)
            else:
                tree = await ground_of(trees, start, merge)
            self.known_trees[start, merge, patch] = tree
        return self.known_trees[start, merge, patch]

    # Following its branch

    async def follow(self, series: AskedSeries | None) -> None:
        """Catches up with its branch. `series` is the one that it asked for, if it did."""
        made = series if series and series.is_made else None
        self.waiting = series if series and series.is_waiting else None
        ref = made.branch if made else self.saved.ref
        if not self.waiting and self.is_all_in(made):
            await self._catch_up(ref)
            return
        tip = await self._tip_of(ref)
        self._start = replace(tip, commit=self.saved.base)
        # While a series waits it stays where it is, so that what was changed since can be told from that.
        if not self.waiting and (made or tip.commit != self.saved.base):
            committed = made.commits if made else ()
            merge = None if merge_in(committed) else self.saved.merge
            saved = replace(self.saved, ref=ref, commit_key=None, merge=merge)
            obstacle = await self._carry_over(await self.tree_after(committed), tip, saved)
            self.remark = obstacle.format(name=tip.branch or "The pull request") if obstacle else ""
        if self.origin.commit != tip.commit and ref not in ("", tip.branch):
            # Its branch is gone, so the one that it follows now cannot vouch for its commit.
            self._start = await self._tip_of(self.origin.commit)

    async def _catch_up(self, ref: str) -> None:
        """Moves to where a ref stands, which is all that a work tree with no changes of its own needs."""
        is_elsewhere = ref and ref != (await self.origins.start()).branch
        if is_elsewhere and self.saved.pull_head != await self.origins.pull_head():
            ref = ""  # The pull request was pushed to, and its head is what people will ask about.
        self._start = await self._tip_of(ref)
        self.saved = replace(self.saved.emptied(), ref=ref, base=self._start.commit)

    async def move_onto(self, head: Origin, branch: str) -> str | None:
        """Carries the changes over to a branch's head, or returns the obstacle."""
        return await self._carry_over(self.origin.commit, head, replace(self.saved, ref=branch))

    async def _carry_over(self, since: str, onto: Origin, saved: SavedTree) -> str | None:
        """Carries what was changed since one tree over to a commit, or returns the obstacle.

        That is a text for the model, with a place for the branch's `name`.
        """
        mirror, trees = self.origins.mirror, await self.trees()
        await mirror.require(onto.commit)
        if saved.merge and not await mirror.is_in(self.origin.commit, onto.commit):
            return _REWRITTEN  # A merge is right only for the history that it was made for.
        tree = await trees.carried_over(since, await self.tree(), onto.commit)
        if tree is None:
            return CONFLICT
        if saved.merge and await mirror.is_in(saved.merge.commit, onto.commit):
            saved = replace(saved, merge=None)  # Someone else has merged it in the meantime.
        if saved.trail:  # What was run saw other files.
            saved = replace(saved, trail=Trail(saved.trail.changed_in))
        moved = self.draft()
        moved._start = onto
        await self._record(replace(saved, base=onto.commit, patch=await moved.patch_for(tree, saved.merge)))
        self._start = onto
        return None

    async def _tip_of(self, ref: str) -> Origin:
        """Returns where a branch or a commit's id leads. A branch of ours is left once merged or deleted."""
        if COMMIT_ID.fullmatch(ref):
            await self._require(ref)
            return await self.origins.find(ref)
        tip = await self.origins.branch(ref) if ref else None
        if tip is None or (tip.is_finished and ref.startswith(self.branch_prefix)):
            return await self.origins.start()
        return tip

    # Changing it

    def draft(self) -> Self:
        """Returns a copy that stores nothing, for work that may yet be refused."""
        draft = copy(self)
        draft.save = _store_nothing
        return draft

    async def start_from(self, origin: Origin, call: Mapping[str, str]) -> None:
        """Drops the changes, and stands on another commit."""
        ref = "" if origin == await self.origins.start() else origin.branch or origin.commit
        moved = replace(self._with(call).emptied(), ref=ref, pull_head=await self.origins.pull_head())
        await self._record(replace(moved, base=origin.commit))
        self._start, self.remark, self.waiting = origin, "", None

    async def keep(self, tree: str, call: Mapping[str, str], turn_key: str) -> None:
        """Stores a tree as the work tree. `call` has the key and the result of the tool call that made it."""
        patch = await self.patch_for(tree, self.saved.merge)
        await self._record(replace(self._with(call), patch=patch, trail=Trail(turn_key)))

    async def take_in(
        self,
        tree: str,
        source: Origin,
        call: Mapping[str, str],
        turn_key: str,
        *,
        conflicts: Mapping[str, Markers],
        merge: Merge | None = None,
    ) -> None:
        """Stores the tree that merging or cherry-picking another commit has left."""
        merge = merge or self.saved.merge
        saved = replace(
            self._with(call).with_code_of(source),
            merge=merge,
            patch=await self.patch_for(tree, merge),
            conflicts={shown_name(path): own for path, own in conflicts.items()} or None,
            trail=Trail(turn_key),
        )
        await self._record(saved, is_copied=True)

    async def with_outside_files(self, tree: str, outside: str, trail: Trail) -> SavedTree:
        """Returns what is to be stored of it, once files that are outside text have made it this tree."""
        saved = self.saved.with_code_of(Origin(tree, outside=outside))
        return replace(saved, patch=await self.patch_for(tree, self.saved.merge), trail=trail)

    async def note_run(self, run: Run, *, has_changed_files: bool) -> None:
        if self.saved.trail:
            trail = self.saved.trail.after(run, has_changed_files=has_changed_files)
            await self._record(replace(self.saved, trail=trail))

    async def after_asking(self, key: str, call: Mapping[str, str]) -> SavedTree:
        """Returns what is to be stored of it, along with the series that has this key."""
        pull_head = await self.origins.pull_head()
        return replace(self._with(call), commit_key=key, pull_head=pull_head, conflicts=None)

    async def keep_folder(self) -> None:
        """Stores it even with no changes, so that the next turn finds the same files on disk."""
        await self._record(self.saved)

    async def drop_objects(self) -> None:
        """Frees the disk of what git has stored for it. The stored patch gives its tree again."""
        await off_loop(remove, self.folder / "objects")
        self.known_trees.clear()

    async def _record(self, saved: SavedTree, *, is_copied: bool = False) -> None:
        await self.save(saved, is_copied)
        self.saved = saved

    def _with(self, call: Mapping[str, str]) -> SavedTree:
        """Returns what is saved, with one more call among the latest."""
        return replace(self.saved, calls=dict([*self.saved.calls.items(), *call.items()][-_CALLS_KEPT:]))


async def patch_between(trees: Trees, old: str, new: str) -> bytes:
    """Returns changes in the form in which they are stored. Raises if they are past a limit."""
    changes = await trees.changes(old, new, find_moves=True)
    await check_size(trees, changes)
    if len(patch := await trees.patch(old, new, changes)) > LARGEST_PATCH:
        raise DeniedError(f"a work tree can hold at most {LARGEST_PATCH // MEGABYTE} MB of changes")
    return patch


async def check_size(trees: Trees, changes: Sequence[Change]) -> None:
    """Raises for changes that are too many or too large to be judged and shown."""
    if len(changes) > MOST_FILES:
        raise DeniedError(f"a work tree can change at most {MOST_FILES} files, and this makes {len(changes)}")
    rewritten = (entry for change in changes if change.has_new_content for entry in (change.old, change.new))
    if sum((await trees.sizes(rewritten)).values()) > 2 * _LARGEST_FILES:
        raise DeniedError(
            f"the files that a work tree changes can hold at most {_LARGEST_FILES // MEGABYTE} MB in all"
        )


async def _store_nothing(saved: SavedTree, is_copied: bool) -> None:
    return None
