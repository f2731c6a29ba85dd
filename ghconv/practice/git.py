"""Implements just enough of git for the practice GitHub: commits, trees, branches and diffs."""

import difflib
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ghconv.domain.files import lines_of

Files: TypeAlias = dict[str, tuple[str, str]]
"""It maps each path to its mode and content."""

PLAIN = "100644"


@dataclass(frozen=True)
class GitCommit:
    sha: str
    message: str
    tree: str
    parent: str | None


@dataclass(frozen=True)
class Change:
    path: str
    status: str
    patch: list[str]
    binary: bool


class Git:
    def __init__(self) -> None:
        self.trees: dict[str, Files] = {}
        self.commits: dict[str, GitCommit] = {}
        tree = self.tree({"README.md": (PLAIN, "# Read me\n")})
        self.branches = {"main": self.commit("Begin", tree, None).sha}

    def tree(self, files: Files) -> str:
        self.trees[sha := sha_of(sorted(files.items()))] = files
        return sha

    def commit(self, message: str, tree: str, parent: str | None) -> GitCommit:
        commit = GitCommit(sha_of([message, tree, parent, len(self.commits)]), message, tree, parent)
        self.commits[commit.sha] = commit
        return commit

    def write(self, parent: str, files: Mapping[str, str | None], mode: str = PLAIN) -> str:
        """Makes a commit that writes these files, or with `None` deletes them."""
        kept = {path: file for path, file in self.files(parent).items() if path not in files}
        written = {path: (mode, text) for path, text in files.items() if text is not None}
        return self.commit("Change", self.tree(kept | written), parent).sha

    def push(self, branch: str, files: Mapping[str, str | None], mode: str = PLAIN) -> None:
        self.branches[branch] = self.write(self.branches.get(branch, self.branches["main"]), files, mode)

    def files(self, ref: str) -> Files:
        return self.trees[self.commits[self.branches.get(ref, ref)].tree]

    def history(self, ref: str) -> Iterator[GitCommit]:
        sha: str | None = self.branches.get(ref, ref)
        while sha:
            yield self.commits[sha]
            sha = self.commits[sha].parent

    def diff(self, base: str, head: str) -> Iterator[Change]:
        """Yields the changes on the head since it parted from the base."""
        on_base = {commit.sha for commit in self.history(base)}
        old, new = self.files(next(c.sha for c in self.history(head) if c.sha in on_base)), self.files(head)
        for path in sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path)):
            before, after = (side.get(path, ("", ""))[1] for side in (old, new))
            status = "added" if path not in old else "modified" if path in new else "removed"
            patch = list(difflib.unified_diff(lines_of(before), lines_of(after), lineterm=""))[2:]
            yield Change(path, status, patch, "\0" in before + after)


def below(files: Files, folder: str) -> Files:
    prefix = f"{folder}/" if folder else ""
    return {path.removeprefix(prefix): file for path, file in files.items() if path.startswith(prefix)}


def sha_of(value: object) -> str:
    return hashlib.sha1(repr(value).encode(), usedforsecurity=False).hexdigest()
