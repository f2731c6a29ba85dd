"""Reads, changes and compares git's trees. None of it needs files on disk."""

import os
import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ghconv.domain.files import EXECUTABLE, FOLDER, LINK, PLAIN, SUBMODULE, File, as_text
from ghconv.domain.names import folders_of, is_plain, meant_path, shown_name, why_not_committable
from ghconv.event_loop import off_loop
from ghconv.git.program import EMPTY_TREE, Git, GitError

NOT_SHOWN = "Binary, and not shown"
"""In a diff, this line stands for the content of such a file."""
_DELETED = b"deleted "
_LONGEST_BINARY = 2000
_PRINTABLE = bytes([*range(32, 127), *b"\t\n\r"])


@dataclass(frozen=True)
class GitEntry:
    """Holds what a tree has under one name: a file, a folder, a link or a submodule."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode in (PLAIN, EXECUTABLE)


_NOTHING = GitEntry("000000", "0" * 40)


@dataclass(frozen=True)
class Change:
    path: str
    old: GitEntry | None
    new: GitEntry | None
    old_path: str

    def __str__(self) -> str:
        name = shown_name(self.path)
        if self.old_path != self.path:
            return f"{shown_name(self.old_path)} (moved to {name})"
        if not self.old:
            return f"{name} (new)"
        return name if self.new else f"{name} (deleted)"

    @property
    def why_not_committable(self) -> str | None:
        is_new = self.old is None or self.old_path != self.path
        of_the_old_name = why_not_committable(self.old_path, is_new=False)
        return of_the_old_name or why_not_committable(self.path, is_new=is_new)


class Trees:
    """Reads and makes the trees of one repository. Wherever a tree is asked for, a commit will do."""

    def __init__(self, git: Git, folder: Path | None = None) -> None:
        """New objects, and an index while one is needed, go to `folder`. Without one, it is only to read."""
        self.git, self._folder = git.writing_to(folder) if folder else git, folder

    async def of_commit(self, commit: str) -> str:
        return await self.git.line("rev-parse", f"{commit}^{{tree}}")

    async def entries(self, tree: str, *paths: str, below: bool = False) -> dict[str, GitEntry]:
        """Returns what is at these paths, or with `below` each file at or below them."""
        return await self._listed(tree, ["-r"] if below else [], paths)

    async def matching(self, tree: str, pathspecs: Sequence[str]) -> dict[str, GitEntry]:
        """Returns the files, links and submodules that the pathspecs select."""
        fields = _fields(await self.git.run("diff-tree", "-r", "-z", EMPTY_TREE, tree, "--", *pathspecs))
        rows = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return {path: GitEntry(facts[1], facts[3]) for facts, path in rows}

    async def submodules(self, tree: str) -> list[str]:
        folders = await self._listed(tree, ["-r", "-d"])
        return [path for path, entry in folders.items() if entry.mode == SUBMODULE]

    async def meant(self, tree: str, given: str) -> str:
        """Returns the real path for one that the model has copied from a list."""
        if is_plain(given):
            return given
        return await off_loop(meant_path, given, await self._listed(tree, ["-r", "-t"]))

    async def nearest(self, tree: str, path: str) -> tuple[str, GitEntry]:
        """Returns what is at a path, or else the last thing on the way to it, such as a submodule."""
        if path:
            way = [*folders_of(path), path]
            found = await self._listed(tree, ["-t"], way)
            for step in reversed(way):
                if step in found:
                    return step, found[step]
        return "", GitEntry(FOLDER, tree)

    async def _listed(
        self, tree: str, options: Sequence[str], paths: Sequence[str] = ()
    ) -> dict[str, GitEntry]:
        git = self.git.with_variables(GIT_LITERAL_PATHSPECS="1")
        listed = await git.run("ls-tree", "-z", *options, tree, "--", *paths)
        rows = (row.split("\t", 1) for row in _fields(listed))
        return {path: GitEntry(facts[:6], facts[-40:]) for facts, path in rows}

    async def contents(self, entries: Iterable[GitEntry | None]) -> dict[GitEntry, bytes]:
        wanted = [entry for entry in dict.fromkeys(entries) if entry and entry.mode != SUBMODULE]
        output = await self.git.run(
            "cat-file", "--batch", given="".join(f"{e.id}\n" for e in wanted).encode()
        )
        found, at = {}, 0
        for entry in wanted:
            start = output.index(b"\n", at) + 1
            if not (size := output[at:start].split()[-1]).isdigit():
                raise GitError(f"git is unable to read {entry.id}")
            found[entry], at = output[start : start + int(size)], start + int(size) + 1
        return found

    async def file(self, tree: str, given: str) -> File | None:
        """Reads a file or a folder as GitHub's API gives it, or the link or submodule that the path is in."""
        meant = await self.meant(tree, given)
        path, entry = await self.nearest(tree, meant)
        if path != meant and entry.mode not in (LINK, SUBMODULE):
            return None
        if entry.mode == SUBMODULE:
            return File(path, "link", is_submodule=True)
        if entry.mode == FOLDER:
            inside = (await self.entries(entry.id)).items()
            names = (f"{name}/" if each.mode == FOLDER else name for name, each in inside)
            return File(path, "folder", entries=tuple(names))
        content = (await self.contents([entry]))[entry]
        if b"\0" in content:
            return File(path, "binary")
        return File(path, "text" if entry.is_file else "link", as_text(content))

    async def add(self, content: bytes, mode: str) -> GitEntry:
        return GitEntry(mode, await self.git.line("hash-object", "-w", "--stdin", given=content))

    async def with_entries(self, tree: str, entries: Mapping[str, GitEntry | None]) -> str:
        """Returns the tree in which each path holds its entry, or with `None` nothing."""
        rows = (
            f"{(entry or _NOTHING).mode} {(entry or _NOTHING).id}\t{path}\0"
            for path, entry in entries.items()
        )
        async with self._index(tree) as git:
            await git.run("update-index", "-z", "--index-info", given=os.fsencode("".join(rows)))
            return await git.line("write-tree")

    async def changes(self, old: str, new: str, *, find_moves: bool = False) -> list[Change]:
        options = ["-M"] if find_moves else []
        fields = iter(_fields(await self.git.run("diff-tree", "-r", "-z", *options, old, new)))
        changes = []
        for facts in fields:
            old_mode, new_mode, old_id, new_id, status = facts.removeprefix(":").split()
            before, after = _entry(old_mode, old_id), _entry(new_mode, new_id)
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            changes.append(Change(path, before, after, old_path))
        return changes

    async def diff(self, old: str, new: str) -> str:
        """Returns a diff for a person to read. Git would hide all of a script that has a single NUL."""
        return await off_loop(_readable, await self.git.run("diff-tree", "-p", "-M", "--text", old, new))

    async def patch(self, old: str, new: str) -> bytes:
        """Returns the exact changes, with little else of the code: deleted files are only named.

        One line of context stays, since without any git can misplace a change at the end of a file.
        """
        deleted = [change.path for change in await self.changes(old, new, find_moves=True) if not change.new]
        names = b"".join(_DELETED + os.fsencode(path).hex().encode() + b"\n" for path in deleted)
        options = ("-p", "-M", "--binary", "-U1", "--diff-filter=d")
        return names + await self.git.run("diff-tree", *options, old, new)

    async def patched(self, tree: str, patch: bytes) -> str:
        """Applies a patch to the very tree that it was made from."""
        names, heading, rest = patch.partition(b"diff --git ")
        deleted = (os.fsdecode(bytes.fromhex(name.decode())) for name in names.split(_DELETED)[1:])
        tree = await self.with_entries(tree, dict.fromkeys(deleted)) if names else tree
        return await self._applied(tree, heading + rest)

    async def carried_over(self, old: str, new: str, onto: str) -> str | None:
        """Merges the changes from `old` to `new` into another tree. Returns `None` if they conflict."""
        ours, theirs = await self.changes(old, new), await self.changes(old, onto)
        # What the other tree has already is no change to it, and git would refuse to add or delete it twice.
        same = {change.path: change.new for change in set(ours) & set(theirs)}
        patch = await self.git.run("diff-tree", "-p", "--binary", await self.with_entries(old, same), new)
        try:
            return await self._applied(onto, patch, "--3way")
        except GitError as error:
            if error.status != 1:
                raise
            return None

    async def _applied(self, tree: str, patch: bytes, *options: str) -> str:
        async with self._index(tree) as git:
            if patch:
                await git.run("apply", "--cached", "--whitespace=nowarn", *options, given=patch)
            return await git.line("write-tree")

    @asynccontextmanager
    async def _index(self, tree: str) -> AsyncIterator[Git]:
        with TemporaryDirectory(dir=self._folder) as folder:
            git = self.git.with_variables(GIT_INDEX_FILE=f"{folder}/index")
            await git.run("read-tree", tree)
            yield git


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _entry(mode: str, object_id: str) -> GitEntry | None:
    return None if mode == _NOTHING.mode else GitEntry(mode, object_id)


def _is_hardly_text(content: bytes) -> bool:
    return b"\0" in content and len(content.translate(None, _PRINTABLE)) > len(content) // 4


def _readable(diff: bytes) -> str:
    """Shows a byte that is not UTF-8 as an escape, and leaves out only long files that are hardly text."""
    files = re.split(rb"^(?=diff --git )", diff, flags=re.MULTILINE)
    for index, file in enumerate(files):
        if len(file) > _LONGEST_BINARY and _is_hardly_text(file):
            files[index] = file.partition(b"\n--- ")[0] + f"\n{NOT_SHOWN}\n".encode()
    return b"".join(files).decode(errors="backslashreplace")
