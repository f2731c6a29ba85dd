"""A work tree is a commit and the changes that the agent has made to it."""

import base64
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError
from ghconv.domain.operations import TreeCommit
from ghconv.workspace.disk import MEGABYTE
from ghconv.workspace.origins import COMMIT_ID, Origin, Origins
from ghconv.workspace.store import SavedTree
from ghconv.workspace.trees import Change, Entry, Trees

MOST_FILES = 500
LARGEST_PATCH = 5 * MEGABYTE
_CALLS_KEPT = 100
CONFLICT = (
    "{name} has changed in the same places as the work tree. Start again from it, with checkout and `discard`"
)


@dataclass(kw_only=True)
class WorkTree:
    """While it has no changes, nothing is fetched and nothing is on disk."""

    origins: Origins
    saved: SavedTree
    save: Callable[[SavedTree], Awaitable[None]]
    use_folder: Callable[[str], Path]
    origin: Origin = field(init=False)
    """The commit that the changes are made to."""
    remark: str = field(default="", init=False)
    """It says why the work tree is behind its branch, if it is."""
    _tree: str | None = field(default=None, init=False)
    _waiting_patch: bytes | None = field(default=None, init=False)

    @property
    def has_changes(self) -> bool:
        return bool(self.saved.patch)

    @property
    def is_all_asked_for(self) -> bool:
        """Whether a commit that waits holds all its changes."""
        return self.saved.patch == self._waiting_patch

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

    async def changes(self) -> list[Change]:
        return await (await self.trees()).changes(self.origin.commit, await self.tree(), find_moves=True)

    async def follow(self, commit: Effect | None) -> None:
        """Catches up with its branch. `commit` is the one that it asked for, if it did."""
        saved, ref, committed = self.saved, self.saved.ref, b""
        if commit and isinstance(asked := commit.operation, TreeCommit):
            if commit.state is EffectState.DONE:
                ref, committed = asked.branch, base64.b64decode(asked.patch)
            elif not commit.state.settled:
                self._waiting_patch = base64.b64decode(asked.patch)
        tip = await self._tip_of(ref)
        if saved.patch == committed and not self._waiting_patch:
            self.origin, self.saved = (
                tip,
                replace(saved, ref=ref, base=tip.commit, patch=b"", commit_key=None),
            )
            return
        self.origin = replace(tip, commit=saved.base)
        if self._waiting_patch or (tip.commit == saved.base and not committed):
            return
        if not await self.move_onto(
            tip, ref, since=await (await self.trees()).patched(saved.base, committed)
        ):
            self.remark = CONFLICT.format(name=tip.branch or "The pull request")

    async def move_onto(self, origin: Origin, ref: str, *, since: str | None = None) -> bool:
        """Carries the changes over to another commit, unless they conflict with it."""
        await self.origins.mirror.require(origin.commit)
        old, new = since or self.origin.commit, await self.tree()
        if tree := await (await self.trees()).carried_over(old, new, origin.commit):
            await self._become(tree, origin, ref=ref, commit_key=None)
        return tree is not None

    async def start_from(self, origin: Origin, ref: str, call: Mapping[str, str]) -> None:
        await self._record(ref=ref, base=origin.commit, patch=b"", commit_key=None, calls=self._with(call))
        self.origin, self._tree, self.remark = origin, None, ""

    async def change(self, entries: Mapping[str, Entry | None], call: Mapping[str, str]) -> None:
        await self.keep(await (await self.trees()).with_entries(await self.tree(), entries), call)

    async def keep(self, tree: str, call: Mapping[str, str]) -> None:
        """Stores a tree as the work tree. `call` has the key and the result of the tool call that made it."""
        await self._become(tree, self.origin, calls=self._with(call))

    async def note_commit(self, key: str, call: Mapping[str, str]) -> None:
        await self._record(commit_key=key, calls=self._with(call))

    async def keep_folder(self) -> None:
        """Stores it even with no changes, so that the next turn finds the same files on disk."""
        await self._record()

    async def _become(self, tree: str, origin: Origin, **others: object) -> None:
        trees = await self.trees()
        if (count := len(await trees.changes(origin.commit, tree))) > MOST_FILES:
            raise DeniedError(f"a work tree can change at most {MOST_FILES} files, and this makes {count}")
        if len(patch := await trees.patch(origin.commit, tree)) > LARGEST_PATCH:
            raise DeniedError(f"a work tree can hold at most {LARGEST_PATCH // MEGABYTE} MB of changes")
        await self._record(base=origin.commit, patch=patch, **others)
        self.origin, self._tree = origin, tree

    async def _record(self, **changes: object) -> None:
        await self.save(saved := replace(self.saved, **changes))  # type: ignore[arg-type]
        self.saved = saved

    def _with(self, call: Mapping[str, str]) -> dict[str, str]:
        return dict([*self.saved.calls.items(), *call.items()][-_CALLS_KEPT:])

    async def _tip_of(self, ref: str) -> Origin:
        """A ref is a branch, which may have been merged and deleted since, or else a commit's id."""
        if COMMIT_ID.fullmatch(ref):
            return await self.origins.find(ref)
        return (ref and await self.origins.branch(ref)) or await self.origins.start()
