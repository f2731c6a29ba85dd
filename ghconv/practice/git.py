"""Gives the practice GitHub's repositories their commits, branches, tags and diffs, in real git."""

import heapq
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ghconv.domain.files import PLAIN, as_text
from ghconv.practice.bare import BareRepository, Refs
from ghconv.practice.diffs import Change, changes_between
from ghconv.practice.trees import Entry, Trees, decoded, encoded

Contents: TypeAlias = Mapping[str, str | bytes | None]
"""It maps each path to what is written there, or to `None` if the file is deleted."""

_FIRST_SECOND = 1_577_836_800  # The year 2020 begins.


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


class Git:
    """Takes as a ref the name of a branch or tag, or a commit's full id."""

    def __init__(self) -> None:
        self.bare = BareRepository()
        self.trees = Trees(self.bare)
        self.branches = Refs(self.bare, "refs/heads/")
        self.tags = Refs(self.bare, "refs/tags/")
        self.signed: set[str] = set()
        """It holds the ids of the commits that GitHub would have signed."""
        self._commits: dict[str, GitCommit] = {}
        self._diffs: dict[tuple[str, str], list[Change]] = {}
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

    def blob(self, content: str | bytes, mode: str = PLAIN) -> Entry:
        return Entry(mode, self.bare.put("blob", encoded(content)))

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

    def content(self, entry: Entry) -> bytes:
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

    def diff(self, base: str, head: str) -> list[Change]:
        """Lists the changes on the head since it parted from the base."""
        on_base = {commit.sha for commit in self.history(base)}
        old, new = next(c for c in self.history(head) if c.sha in on_base).tree, self.at(head).tree
        if (old, new) not in self._diffs:
            self._diffs[old, new] = [] if old == new else list(changes_between(self.path, old, new))
        return self._diffs[old, new]

    def _read(self, sha: str) -> GitCommit:
        if sha not in self._commits:
            headers, _, message = as_text(self.bare.read(sha)).partition("\n\n")
            tree, *parents = re.findall(r"^(?:tree|parent) (\w+)$", headers, re.MULTILINE)
            time = int(re.findall(r"^committer .*> (\d+)", headers, re.MULTILINE)[0])
            self._commits[sha] = GitCommit(sha, message.removesuffix("\n"), tree, tuple(parents), time)
        return self._commits[sha]
