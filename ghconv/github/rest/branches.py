"""Reads branches, their commits and their trees, and checks a new commit's changes against its parent.

GitHub's and Gitea's providers share all of this.
"""

import base64
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ghconv.domain.errors import if_found
from ghconv.domain.files import EXECUTABLE, FOLDER, LINK, PLAIN, Commit, FileChange
from ghconv.domain.listings import Listing
from ghconv.github.arguments import invalid
from ghconv.github.payloads import Id, Payload, UserJson, person
from ghconv.github.pushing.refusals import branch_has_moved
from ghconv.github.rest.client import Client, Params, parse, parse_rows, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.rows import Rows, unreadable


class BranchJson(Payload):
    name: str
    protected: bool
    """Whether any rule applies to the branch, even one that lets us push."""

    @property
    def head(self) -> str:
        raise NotImplementedError


Branch = TypeVar("Branch", bound=BranchJson)


class BranchEndpoints(Endpoints, Generic[Branch]):
    """Reads branches. A forge gives their shape, and says which protection stops a push."""

    branch_shape: type[Branch]

    async def stops_a_push(self, repo: str, protected: Branch) -> bool:
        raise NotImplementedError

    async def branch_head(self, repo: str, branch: str) -> str | None:
        found = await self._branch(repo, branch)
        return found.head if found else None

    async def is_protected(self, repo: str, branch: str) -> bool:
        if found := await self._branch(repo, branch):
            return found.protected and await self.stops_a_push(repo, found)
        await self.require_repo(repo)
        return False

    async def exists_at(self, repo: str, branch: str, parent: str) -> bool:
        """Says whether the branch exists, and raises if it is anywhere but at the parent."""
        head = await self.branch_head(repo, branch)
        if head not in (None, parent):
            raise branch_has_moved(branch)
        return head is not None

    async def _branch(self, repo: str, name: str) -> Branch | None:
        with if_found():
            found = await (await self.client(repo)).get(self.branch_shape, repo_path(repo, "branches", name))
            return found if found.name == name else None  # A forge leads on to a branch that was renamed.
        return None


class ShaJson(Payload):
    sha: str


class VerificationJson(Payload):
    verified: bool = False


class _DetailsJson(Payload, kw_only=True):
    tree: ShaJson
    message: str = ""
    verification: VerificationJson | None = None

    @property
    def signed(self) -> bool:
        return self.verification is not None and self.verification.verified


class GitCommitJson(_DetailsJson, kw_only=True):
    sha: str
    html_url: str = ""


class _AccountJson(Payload):
    """Holds the account behind a commit. It is empty if the commit's address belongs to no account."""

    login: str = ""
    id: Id = 0
    type: str | None = None


class CommitJson(ShaJson):
    commit: _DetailsJson
    html_url: str = ""
    author: _AccountJson | None = None

    def value(self) -> Commit:
        details, by = self.commit, self.author
        author = person(UserJson(by.login, by.id, by.type)) if by and by.login else None
        return Commit(self.sha, details.message, self.html_url, details.tree.sha, details.signed, author)


async def listed_commits(client: Client, repo: str, params: Params) -> list[Commit]:
    """Lists commits, and raises rather than leave out the first or one of ours.

    Callers take the first for the head, and look for a commit of ours before they make it again.
    """
    rows = await client.first_rows(CommitJson, repo_path(repo, "commits"), params)
    if rows.begins_oddly:
        raise unreadable("the latest commit")
    rows.require_readable("one of ghconv's own commits", holding="ghconv-effect:")
    return [row.value() for row in rows]


class TreeEntryJson(Payload):
    path: str
    mode: str
    sha: str = ""


class _TreeJson(Payload):
    truncated: bool = False


def parse_tree(content: bytes, source: str) -> tuple[Rows[TreeEntryJson], bool]:
    """Returns a folder's entries, and whether the server says that it has more."""
    return parse_rows(TreeEntryJson, content, source, "tree"), parse(_TreeJson, content).truncated


@dataclass(frozen=True)
class PlannedChange:
    """Holds a change with the mode that the file gets, and the entry that it replaces."""

    path: str
    content: str | bytes | None
    mode: str
    old: TreeEntryJson | None

    @property
    def needs_a_mode(self) -> bool:
        """Says whether it writes something other than a plain file, or over something other than one."""
        was_plain = self.old is None or self.old.mode == PLAIN
        return self.content is not None and not (self.mode == PLAIN and was_plain)


class ParentTree:
    """Reads only the folders on the way to a file, since a whole tree can be too large to list."""

    def __init__(self, list_tree: Callable[[str], Awaitable[Listing[TreeEntryJson]]], root: str) -> None:
        self._list_tree, self._root = list_tree, root
        self._read: dict[str, dict[str, TreeEntryJson]] = {}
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

    async def _find(self, path: str, deleted: set[str]) -> TreeEntryJson | None:
        entry, names = TreeEntryJson(path="", mode=FOLDER, sha=self._root), path.split("/")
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

    async def _is_emptied(self, path: str, entry: TreeEntryJson, deleted: set[str]) -> bool:
        """Says whether this is a folder, all of whose files the commit deletes."""
        if not _is_folder(entry):
            return False
        for name, child in (await self._entries(entry.sha)).items():
            inner = f"{path}/{name}"
            if inner not in deleted and not await self._is_emptied(inner, child, deleted):
                return False
        return entry.sha not in self._partly_read

    async def _entries(self, sha: str) -> dict[str, TreeEntryJson]:
        if sha not in self._read:
            listed = await self._list_tree(sha)
            self._read[sha] = {entry.path: entry for entry in listed.items}
            if listed.truncated:
                self._partly_read.add(sha)
        return self._read[sha]


def _is_folder(entry: TreeEntryJson) -> bool:
    return entry.mode.zfill(6) == FOLDER


def in_base64(content: str | bytes) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
