"""Checks a commit's changes against its parent's tree, and finds the mode of each."""

from collections.abc import Sequence
from dataclasses import dataclass

from ghconv.domain.errors import if_found
from ghconv.domain.files import EXECUTABLE, FOLDER, LINK, PLAIN, FileChange
from ghconv.github.arguments import invalid
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Client, repo_path


class _EntryJson(Payload):
    path: str
    mode: str
    sha: str = ""


class _TreeJson(Payload):
    tree: list[_EntryJson]


@dataclass(frozen=True)
class PlannedChange:
    path: str
    content: str | bytes | None
    mode: str
    old_mode: str | None

    @property
    def needs_a_mode(self) -> bool:
        """Says whether it writes something other than a plain file, or over something other than one."""
        return self.content is not None and not {self.mode, self.old_mode} <= {PLAIN, None}


class ParentTree:
    """Reads only the folders on the way to a file, since a whole tree can be too large to list."""

    def __init__(self, client: Client, repo: str, root: str) -> None:
        self._client, self._repo, self._root = client, repo, root
        self._read: dict[str, dict[str, _EntryJson]] = {}

    async def plan(self, changes: Sequence[FileChange]) -> list[PlannedChange]:
        """Refuses a change that would remove what the commit does not name, as GitHub would in silence."""
        deleted = {change.path for change in changes if change.content is None}
        return [await self._planned(change, deleted) for change in changes]

    async def _planned(self, change: FileChange, deleted: set[str]) -> PlannedChange:
        path, old = change.path, await self._find(change.path, deleted)
        if change.content is None:
            if old is None or old.mode not in (PLAIN, EXECUTABLE, LINK):
                raise invalid(f"Cannot delete {path}: there is no such file or link.")
            return PlannedChange(path, None, old.mode, old.mode)
        if old is None or await self._is_emptied(path, old, deleted):
            return PlannedChange(path, change.content, change.mode or PLAIN, old.mode if old else None)
        if not (old.mode in (PLAIN, EXECUTABLE) or (old.mode == LINK and change.mode)):
            raise invalid(f"Cannot write {path}: it is a folder, a link or a submodule.")
        return PlannedChange(path, change.content, change.mode or old.mode, old.mode)

    async def _find(self, path: str, deleted: set[str]) -> _EntryJson | None:
        entry, names = _EntryJson(path="", mode=FOLDER, sha=self._root), path.split("/")
        for depth, name in enumerate(names):
            if not _is_folder(entry):
                if "/".join(names[:depth]) in deleted:
                    return None
                raise invalid(f"Cannot write {path}: {entry.path} is not a folder.")
            if (child := (await self._entries(entry.sha)).get(name)) is None:
                return None
            entry = child
        return entry

    async def _is_emptied(self, path: str, entry: _EntryJson, deleted: set[str]) -> bool:
        """Says whether this is a folder, all of whose files the commit deletes."""
        if not _is_folder(entry):
            return False
        for name, child in (await self._entries(entry.sha)).items():
            if f"{path}/{name}" not in deleted and not await self._is_emptied(
                f"{path}/{name}", child, deleted
            ):
                return False
        return True

    async def _entries(self, sha: str) -> dict[str, _EntryJson]:
        if sha not in self._read:
            self._read[sha] = {}
            with if_found():
                tree = await self._client.get(_TreeJson, repo_path(self._repo, "git", "trees", sha))
                self._read[sha] = {entry.path: entry for entry in tree.tree}
        return self._read[sha]


def _is_folder(entry: _EntryJson) -> bool:
    return entry.mode.zfill(6) == FOLDER
