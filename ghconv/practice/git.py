"""Gives the practice GitHub's repositories their commits, trees, branches, tags and diffs, in real git."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import TypeAlias

from ghconv.domain.files import FOLDER, PLAIN, SUBMODULE, as_text, lines_of
from ghconv.practice.bare import BareRepository, Refs, run_git

Contents: TypeAlias = Mapping[str, str | bytes | None]
"""Maps each path to what is written there, or to `None` if the file is deleted."""
_FIRST_SECOND = 1_577_836_800  # The year 2020 begins.
_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_LISTED = re.compile(r":\d+ \d+ \w+ \w+ (?:R\d+\0([^\0]+)|([A-Z]))\0([^\0]+)")
_STATUSES = {"A": "added", "D": "removed", "M": "modified", "T": "changed", "": "renamed"}


@dataclass(frozen=True)
class GitCommit:
    sha: str
    message: str
    tree: str
    parents: tuple[str, ...]
    time: int

    @property
    def parent(self) -> str | None:
        return self.parents[0] if self.parents else None


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    sha: str

    @property
    def kind(self) -> str:
        return {FOLDER: "tree", SUBMODULE: "commit"}.get(self.mode, "blob")


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str
    patch: list[str]
    """The patch's lines. A binary file has none, and neither has a change of only the name or the mode."""
    previous_path: str | None


class HostedGit:
    """A repository's git. It takes as a ref the name of a branch or tag, or a commit's full id."""

    def __init__(self) -> None:
        self.bare = BareRepository()
        self.trees = TreeStore(self.bare)
        self.branches = Refs(self.bare, "refs/heads/")
        self.tags = Refs(self.bare, "refs/tags/")
        self.signed: set[str] = set()
        """The ids of the commits that GitHub would have signed."""
        self._commits: dict[str, GitCommit] = {}
        self._diffs: dict[tuple[str, str], list[ChangedFile]] = {}
        self._time = _FIRST_SECOND
        tree = self.trees.edited(None, {"README.md": self.blob("# Read me\n")})
        self.branches["main"] = self.commit("Begin", tree).sha

    @property
    def path(self) -> Path:
        """Returns the bare repository's folder, which is for reading: a change made there is not seen."""
        return self.bare.path

    def load(self, source: Path, ref: str) -> None:
        """Makes `main` a commit of a local repository, with all its history."""
        self.branches["main"] = self.bare.fetch(source, ref)

    def blob(self, content: str | bytes, mode: str = PLAIN) -> TreeEntry:
        return TreeEntry(mode, self.bare.put("blob", encoded(content)))

    def commit(self, message: str, tree: str, *parents: str) -> GitCommit:
        """Makes a commit a second after the last one, so that the same change made twice has two ids."""
        self._time = max([self._time, *(self.at(parent).time for parent in parents)]) + 1
        who = f"Practice <git@example.test> {self._time} +0000"
        lines = [f"tree {tree}", *(f"parent {sha}" for sha in parents), f"author {who}", f"committer {who}"]
        return self.at(
            self.bare.put("commit", encoded("\n".join([*lines, "", message.removesuffix("\n"), ""])))
        )

    def write(self, parent: str, files: Contents, mode: str = PLAIN, *, message: str = "Change") -> str:
        """Makes a commit that writes these files, and returns its id. No branch moves."""
        entries = {path: None if new is None else self.blob(new, mode) for path, new in files.items()}
        before = self.at(parent)
        return self.commit(message, self.trees.edited(before.tree, entries), before.sha).sha

    def push(self, branch: str, files: Contents, mode: str = PLAIN, *, message: str = "Change") -> None:
        parent = branch if branch in self.branches else "main"
        self.branches[branch] = self.write(parent, files, mode, message=message)

    def tag(self, name: str, ref: str) -> None:
        self.tags[name] = self.at(ref).sha

    def find(self, ref: str) -> GitCommit | None:
        sha = self.branches.get(ref) or self.tags.get(ref) or ref
        return self._read(sha) if self.bare.has("commit", sha) else None

    def at(self, ref: str) -> GitCommit:
        if (commit := self.find(ref)) is None:
            raise KeyError(ref)
        return commit

    def content(self, entry: TreeEntry) -> bytes:
        """Returns a file's bytes or a link's target. A folder and a submodule have none."""
        return self.bare.read(entry.sha) if entry.kind == "blob" else b""

    def files(self, ref: str) -> dict[str, tuple[str, str]]:
        """Maps each path to its mode and its text, in which a byte that is not UTF-8 is a surrogate."""
        walked = self.trees.walk(self.at(ref).tree)
        return {path: (entry.mode, decoded(self.content(entry))) for path, entry in walked}

    def history(self, ref: str) -> Iterator[GitCommit]:
        """Yields a commit and all its ancestors, newest first."""
        head = self.at(ref)
        waiting, seen = [(-head.time, 0, head.sha)], {head.sha}
        while waiting:
            yield (commit := self._read(heapq.heappop(waiting)[2]))
            for parent in commit.parents:
                if parent not in seen:
                    seen.add(parent)
                    heapq.heappush(waiting, (-self._read(parent).time, len(seen), parent))

    def diff(self, base: str, head: str) -> list[ChangedFile]:
        """Lists the changes on the head since it parted from the base."""
        on_base = {commit.sha for commit in self.history(base)}
        old, new = next(c for c in self.history(head) if c.sha in on_base).tree, self.at(head).tree
        if (old, new) not in self._diffs:
            self._diffs[old, new] = [] if old == new else list(_changes_between(self.path, old, new))
        return self._diffs[old, new]

    def _read(self, sha: str) -> GitCommit:
        if sha not in self._commits:
            headers, _, message = as_text(self.bare.read(sha)).partition("\n\n")
            tree, *parents = re.findall(r"^(?:tree|parent) (\w+)$", headers, re.MULTILINE)
            time = int(re.findall(r"^committer .*> (\d+)", headers, re.MULTILINE)[0])
            self._commits[sha] = GitCommit(sha, message.removesuffix("\n"), tree, tuple(parents), time)
        return self._commits[sha]


class TreeStore:
    """Reads and writes git's trees."""

    def __init__(self, bare: BareRepository) -> None:
        self._bare = bare

    def entries(self, tree: str) -> dict[str, TreeEntry]:
        rows = _ENTRY.findall(self._bare.read(tree))
        return {decoded(name): TreeEntry(mode.decode().zfill(6), sha.hex()) for mode, name, sha in rows}

    def find(self, tree: str, path: str) -> TreeEntry | None:
        entry: TreeEntry | None = TreeEntry(FOLDER, tree)
        for name in filter(None, path.split("/")):
            entry = self.entries(entry.sha).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def walk(self, tree: str, prefix: str = "") -> Iterator[tuple[str, TreeEntry]]:
        """Yields all that is below a tree and is no folder, with its path."""
        entries = self.entries(tree)
        self._bare.preload(entry.sha for entry in entries.values())
        for name, entry in entries.items():
            if entry.mode == FOLDER:
                yield from self.walk(entry.sha, f"{prefix}{name}/")
            else:
                yield prefix + name, entry

    def edited(self, tree: str | None, changes: Mapping[str, TreeEntry | None]) -> str:
        """Makes a tree with these entries set, or with `None` deleted. A folder that is left empty goes."""
        entries = self.entries(tree) if tree else {}
        below = defaultdict[str, dict[str, TreeEntry | None]](dict)
        for path, entry in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = entry
            elif entry:
                entries[name] = entry
            else:
                entries.pop(name, None)
        for name, inner in below.items():
            folder = entries[name].sha if name in entries and entries[name].mode == FOLDER else None
            if self._bare.read(sha := self.edited(folder, inner)):
                entries[name] = TreeEntry(FOLDER, sha)
            elif folder:
                del entries[name]
        # Git sorts a folder as if its name ended in a slash.
        names = sorted(
            entries, key=lambda name: encoded(f"{name}/" if entries[name].mode == FOLDER else name)
        )
        rows = (
            encoded(f"{entries[n].mode.lstrip('0')} {n}\0") + bytes.fromhex(entries[n].sha) for n in names
        )
        return self._bare.put("tree", b"".join(rows))


def encoded(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="surrogateescape")


def decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _changes_between(repository: Path, old: str, new: str) -> Iterator[ChangedFile]:
    """Has git compare two trees, and splits its answer by file as GitHub does."""
    output = run_git(repository, "diff", "--find-renames", "--raw", "-z", "--patch", old, new)
    listing, _, patches = as_text(output).partition("\0\0")
    sections = iter(re.split(r"^diff --git ", patches, flags=re.MULTILINE)[1:])
    for previous_path, letter, path in _LISTED.findall(listing):
        # Git shows a file that became a link, or the reverse, as one deletion and one addition.
        patch = [line for section in islice(sections, 2 if letter == "T" else 1) for line in _hunks(section)]
        yield ChangedFile(path, _STATUSES[letter], patch, previous_path or None)


def _hunks(section: str) -> Iterator[str]:
    return dropwhile(lambda line: not line.startswith("@@ "), lines_of(section))
