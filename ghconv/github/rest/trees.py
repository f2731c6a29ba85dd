"""Checks a commit's changes against its parent's tree, and finds the mode of each."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import EXECUTABLE, FOLDER, LINK, PLAIN, FileChange
from ghconv.domain.listings import Listing
from ghconv.github.arguments import invalid
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import parse, parse_rows
from ghconv.github.rest.rows import Rows


class EntryJson(Payload):
    path: str
    mode: str
    sha: str = ""


class _TreeJson(Payload):
    truncated: bool = False


def parse_tree(content: bytes, source: str) -> tuple[Rows[EntryJson], bool]:
    """Returns a folder's entries, and whether the server says that it has more."""
    return parse_rows(EntryJson, content, source, "tree"), parse(_TreeJson, content).truncated


@dataclass(frozen=True)
class PlannedChange:
    path: str
    content: str | bytes | None
    mode: str
    old: EntryJson | None

    @property
    def needs_a_mode(self) -> bool:
        """Says whether it writes something other than a plain file, or over something other than one."""
        return self.content is not None and not {self.mode, self.old and self.old.mode} <= {PLAIN, None}


class ParentTree:
    """Reads only the folders on the way to a file, since a whole tree can be too large to list."""

    def __init__(self, list_tree: Callable[[str], Awaitable[Listing[EntryJson]]], root: str) -> None:
        self._list_tree, self._root = list_tree, root
        self._read: dict[str, dict[str, EntryJson]] = {}
        self._partly_read: set[str] = set()

    async def plan(self, changes: Sequence[FileChange]) -> list[PlannedChange]:
        """Refuses a change that would remove what the commit does not name, as GitHub would in silence."""
        deleted = {change.path for change in changes if change.content is None}
        return [await self._planned(change, deleted) for change in changes]

    async def _planned(self, change: FileChange, deleted: set[str]) -> PlannedChange:
        path, old = change.path, await self._find(change.path, deleted)
        if change.content is None:
            if old is None or old.mode not in (PLAIN, EXECUTABLE, LINK):
                raise invalid(f"Cannot delete {path}: there is no such file or link.")
            return PlannedChange(path, None, old.mode, old)
        if old is None or await self._is_emptied(path, old, deleted):
            return PlannedChange(path, change.content, change.mode or PLAIN, old)
        if not (old.mode in (PLAIN, EXECUTABLE) or (old.mode == LINK and change.mode)):
            raise invalid(f"Cannot write {path}: it is a folder, a link or a submodule.")
        return PlannedChange(path, change.content, change.mode or old.mode, old)

    async def _find(self, path: str, deleted: set[str]) -> EntryJson | None:
        entry, names = EntryJson(path="", mode=FOLDER, sha=self._root), path.split("/")
        for depth, name in enumerate(names):
            if not _is_folder(entry):
                if "/".join(names[:depth]) in deleted:
                    return None
                raise invalid(f"Cannot write {path}: {entry.path} is not a folder.")
            if (child := (await self._entries(entry.sha)).get(name)) is None:
                if entry.sha in self._partly_read:  # It may be there, with another mode or as a folder.
                    raise invalid(f"Cannot change {path}: not all of its folder can be listed. Use git.")
                return None
            entry = child
        return entry

    async def _is_emptied(self, path: str, entry: EntryJson, deleted: set[str]) -> bool:
        """Says whether this is a folder, all of whose files the commit deletes."""
        if not _is_folder(entry):
            return False
        for name, child in (await self._entries(entry.sha)).items():
            if f"{path}/{name}" not in deleted and not await self._is_emptied(
                f"{path}/{name}", child, deleted
            ):
                return False
        return entry.sha not in self._partly_read

    async def _entries(self, sha: str) -> dict[str, EntryJson]:
        if sha not in self._read:
            listed = await self._list_tree(sha)
            self._read[sha] = {entry.path: entry for entry in listed.items}
            if listed.truncated:
                self._partly_read.add(sha)
        return self._read[sha]


def _is_folder(entry: EntryJson) -> bool:
    return entry.mode.zfill(6) == FOLDER


def branch_has_moved(branch: str) -> GitHubError:
    problem = f"{branch} has changed meanwhile, so the commit is not a fast forward."
    return GitHubError(Code.UNAVAILABLE, f"{problem} Read the branch again.")
