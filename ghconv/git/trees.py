"""Reads, changes and compares git's trees. None of it needs files on disk."""

import os
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from ghconv.domain.files import EXECUTABLE, FOLDER, LINK, MEGABYTE, PLAIN, SUBMODULE, File, as_text
from ghconv.domain.names import folders_of, is_plain, meant_path, shown_name
from ghconv.event_loop import off_loop
from ghconv.git.diffs import TOO_LARGE, joined_patch, readable, split_patch, without_content
from ghconv.git.program import EMPTY_TREE, Git, GitError

_LONGEST_DIFF = 20 * MEGABYTE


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
    def has_a_new_name(self) -> bool:
        return self.old is None or self.old_path != self.path

    @property
    def has_new_content(self) -> bool:
        """Says whether a file or a link is written, and not only deleted, moved or given another mode."""
        if self.new is None or self.new.mode == SUBMODULE:
            return False
        return self.old is None or self.old.id != self.new.id


@dataclass(frozen=True)
class CommitText:
    parents: list[str]
    author: str
    message: str


class Trees:
    """Reads and makes the trees of one repository. Wherever a tree is asked for, a commit will do."""

    def __init__(self, git: Git, folder: Path | None = None) -> None:
        """New objects, and an index while one is needed, go to `folder`. Without one, it is only to read."""
        self.git, self.folder = git.writing_to(folder) if folder else git, folder

    async def of_commit(self, commit: str) -> str:
        return await self.git.line("rev-parse", f"{commit}^{{tree}}")

    async def commit(
        self, tree: str, parents: Sequence[str], message: str, at: datetime | None = None
    ) -> str:
        """Makes a commit that is never pushed. Its id depends on nothing but these arguments."""
        by = f"ghconv <ghconv@localhost> {int(at.timestamp()) if at else 0} +0000"
        heading = [f"tree {tree}", *(f"parent {each}" for each in parents), f"author {by}", f"committer {by}"]
        content = "\n".join([*heading, "", message, ""]).encode()
        return await self.git.line("hash-object", "-w", "-t", "commit", "--stdin", given=content)

    async def read_commit(self, commit: str) -> CommitText:
        """Reads a commit. It names its parents even in a mirror that lacks them."""
        heading, _, message = as_text(await self.git.run("cat-file", "commit", commit)).partition("\n\n")
        author = re.search(r"^author (.*?) ?<", heading, re.MULTILINE)
        parents = re.findall(r"^parent (\w+)$", heading, re.MULTILINE)
        return CommitText(parents, author[1] if author else "", message)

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

    async def sizes(self, entries: Iterable[GitEntry | None]) -> dict[GitEntry, int]:
        wanted, output = await self._ask_about(entries, "--batch-check=%(objectsize)")
        sizes = output.decode().splitlines()
        if missing := next((size for size in sizes if not size.isdigit()), None):
            raise GitError(f"git is unable to read {missing}")
        return dict(zip(wanted, map(int, sizes), strict=True))

    async def _ask_about(self, entries: Iterable[GitEntry | None], what: str) -> tuple[list[GitEntry], bytes]:
        wanted = [entry for entry in dict.fromkeys(entries) if entry and entry.mode != SUBMODULE]
        ids = "".join(f"{entry.id}\n" for entry in wanted).encode()
        return wanted, await self.git.run("cat-file", what, given=ids) if wanted else b""

    async def contents(self, entries: Iterable[GitEntry | None]) -> dict[GitEntry, bytes]:
        wanted, output = await self._ask_about(entries, "--batch")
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
        if old == new:
            return []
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
        asked = ("diff-tree", "-p", "-M", "--text", old, new)
        diff = await self.git.run(*asked, cut_at=_LONGEST_DIFF)
        if len(diff) == _LONGEST_DIFF:
            diff = await self._diff_by_file(asked, await self.changes(old, new, find_moves=True))
        return await off_loop(readable, diff)

    async def _diff_by_file(self, asked: Sequence[str], changes: Sequence[Change]) -> bytes:
        """Returns a diff in which each file that does not fit is only named. Deleted files come last."""
        git, files, room = self.git.with_variables(GIT_LITERAL_PATHSPECS="1"), [], _LONGEST_DIFF
        for change in sorted(changes, key=lambda change: change.new is None):
            most = max(room, MEGABYTE // 10)
            file = await git.run(*asked, "--", change.old_path, change.path, cut_at=most)
            files.append(without_content(file, TOO_LARGE) if len(file) == most else file)
            room -= len(files[-1])
        return b"".join(files)

    async def patch(self, old: str, new: str, changes: Sequence[Change]) -> bytes:
        """Returns the exact changes, with little else of the code: deleted files are only named.

        `changes` are those between the two trees, with moves. One line of context stays, since without any
        git can misplace a change at the end of a file.
        """
        if not changes:
            return b""
        options = ("-p", "-M", "--binary", "-U1", "--diff-filter=d")
        deleted = [change.path for change in changes if not change.new]
        return joined_patch(deleted, await self.git.run("diff-tree", *options, old, new))

    async def patched(self, tree: str, patch: bytes) -> str:
        """Applies a patch to the very tree that it was made from."""
        deleted, changes = split_patch(patch)
        tree = await self.with_entries(tree, dict.fromkeys(deleted)) if deleted else tree
        return await self._applied(tree, changes)

    async def carried_over(self, old: str, new: str, onto: str) -> str | None:
        """Merges the changes from `old` to `new` into another tree. Returns `None` if they conflict."""
        ours, theirs = await self.changes(old, new), await self.changes(old, onto)
        # What the other tree has already is no change to it, and git would refuse to add or delete it twice.
        same = {change.path: change.new for change in set(ours) & set(theirs)}
        # A whole file is taken where only we have touched it, so its size does not matter.
        clashing = set(clashes([change.path for change in ours], {change.path for change in theirs}))
        whole = {change.path: change.new for change in ours if change.path not in clashing}
        onto = await self.with_entries(onto, whole)
        if clashing <= same.keys():
            return onto
        rest = await self.with_entries(old, same | whole)
        patch = await self.git.run("diff-tree", "-p", "--binary", rest, new)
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

    @contextmanager
    def git_directory(self, files: Mapping[str, str]) -> Iterator[Git]:
        """Gives a git that has the same objects, in a directory of its own with these one-line files."""
        with TemporaryDirectory(dir=self.folder) as folder:
            Path(folder, "refs").mkdir()
            for name, line in files.items():
                Path(folder, name).write_text(f"{line}\n")
            yield self.git.with_variables(GIT_DIR=folder)

    @asynccontextmanager
    async def _index(self, tree: str) -> AsyncIterator[Git]:
        with TemporaryDirectory(dir=self.folder) as folder:
            git = self.git.with_variables(GIT_INDEX_FILE=f"{folder}/index")
            await git.run("read-tree", tree)
            yield git


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _entry(mode: str, object_id: str) -> GitEntry | None:
    return None if mode == _NOTHING.mode else GitEntry(mode, object_id)


def clashes(ours: Iterable[str], theirs: set[str]) -> list[str]:
    """Returns those of our paths that they changed, or where one side has a file and the other a folder."""
    taken = theirs.union(*map(folders_of, theirs))
    return [path for path in ours if path in taken or theirs.intersection(folders_of(path))]
