"""Keeps the objects and refs of one bare git repository.

They are written in git's own formats, but not by git, since a process for each would make the tests slow.
The folder is made only when something needs it, and is kept current from then on.
"""

import hashlib
import io
import os
import re
import subprocess
import threading
import zlib
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

_CONFIG = """[core]
repositoryformatversion = 0
bare = true
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
[gc]
auto = 0
[maintenance]
auto = false
"""
_ID = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class GitObject:
    kind: str
    content: bytes

    def stored(self) -> bytes:
        return f"{self.kind} {len(self.content)}\0".encode() + self.content


def run_git(folder: Path, *arguments: str, given: bytes = b"", **variables: str) -> bytes:
    """Runs git without the user's configuration or variables, and returns its output."""
    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    environment = {"PATH": os.environ.get("PATH", os.defpath), **isolated, **variables}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, input=given, capture_output=True)
    try:
        done.check_returncode()
    except subprocess.CalledProcessError as error:
        error.add_note(done.stderr.decode(errors="replace"))
        raise
    return done.stdout


class BareRepository:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._objects: dict[str, GitObject] = {}
        self._refs: dict[str, str] = {}
        self._folder: TemporaryDirectory[str] | None = None
        self._has_packs = False
        """Until a pack has been fetched or pushed, every object is in memory."""

    @property
    def path(self) -> Path:
        with self._lock:
            if self._folder is None:
                self._folder = TemporaryDirectory(prefix="ghconv-practice-", suffix=".git")
                self._lay_out(Path(self._folder.name))
            return Path(self._folder.name)

    def close(self) -> None:
        with self._lock:
            if self._folder:
                self._folder.cleanup()
            self._folder = None

    def put(self, kind: str, content: bytes) -> str:
        made = GitObject(kind, content)
        sha = hashlib.sha1(made.stored(), usedforsecurity=False).hexdigest()
        with self._lock:
            if self._folder and sha not in self._objects:
                self._save_object(sha, made)
            self._objects[sha] = made
        return sha

    def has(self, kind: str, sha: str) -> bool:
        self.preload([sha])
        return sha in self._objects and self._objects[sha].kind == kind

    def read(self, sha: str) -> bytes:
        self.preload([sha])
        return self._objects[sha].content

    def preload(self, shas: Iterable[str]) -> None:
        """Reads into memory, with one process, those of the objects that are only in a pack."""
        wanted = [sha for sha in shas if self._has_packs and sha not in self._objects and _ID.fullmatch(sha)]
        if not wanted:
            return
        output = io.BytesIO(run_git(self.path, "cat-file", "--batch", given="\n".join(wanted).encode()))
        with self._lock:
            while heading := output.readline().decode().split():
                if heading[1] != "missing":
                    self._objects[heading[0]] = GitObject(heading[1], output.read(int(heading[2]) + 1)[:-1])

    def fetch(self, source: Path, ref: str) -> str:
        """Copies a commit of a local repository with its history, and returns its id."""
        sha = (
            run_git(source, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
        )
        pack = run_git(source, "pack-objects", "--revs", "--stdout", "--quiet", given=f"{sha}\n".encode())
        self.add_pack(pack)
        self.preload(run_git(self.path, "rev-list", sha).decode().split())
        return sha

    def add_pack(self, pack: bytes) -> None:
        run_git(self.path, "index-pack", "--stdin", "--fix-thin", given=pack)
        self._has_packs = True

    def take_in(self, commit: str) -> None:
        """Reads into memory what a pushed commit adds. Raises `CalledProcessError` if any is missing."""
        listed = run_git(self.path, "rev-list", "--objects", "--no-object-names", commit, "--not", "--all")
        self.preload(listed.decode().split())

    def ref(self, name: str) -> str:
        return self._refs[name]

    def ref_names(self) -> list[str]:
        return list(self._refs)

    def set_ref(self, name: str, sha: str | None) -> None:
        """Points a ref at a commit, or with `None` deletes it."""
        with self._lock:
            if sha is None:
                del self._refs[name]
            elif self._refs.get(name) == sha:
                return
            else:
                self._refs[name] = sha
            if self._folder:
                self._save_refs()

    def _lay_out(self, folder: Path) -> None:
        (folder / "objects").mkdir()
        (folder / "refs").mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "config").write_text(_CONFIG)
        for sha, made in self._objects.items():
            self._save_object(sha, made)
        self._save_refs()

    def _save_object(self, sha: str, made: GitObject) -> None:
        (self.path / "objects" / sha[:2]).mkdir(exist_ok=True)
        self._save(f"objects/{sha[:2]}/{sha[2:]}", zlib.compress(made.stored(), 1))

    def _save_refs(self) -> None:
        self._save("packed-refs", "".join(f"{sha} {name}\n" for name, sha in self._refs.items()).encode())

    def _save(self, name: str, content: bytes) -> None:
        """Writes a file in one step, since git may be serving a clone from the folder."""
        (draft := self.path / "draft").write_bytes(content)
        draft.replace(self.path / name)


class Refs(MutableMapping[str, str]):
    """Maps the names of the refs under one prefix, such as the branches, to their commits."""

    def __init__(self, bare: BareRepository, prefix: str) -> None:
        self._bare, self._prefix = bare, prefix

    def __getitem__(self, name: str) -> str:
        return self._bare.ref(self._prefix + name)

    def __setitem__(self, name: str, sha: str) -> None:
        self._bare.set_ref(self._prefix + name, sha)

    def __delitem__(self, name: str) -> None:
        self._bare.set_ref(self._prefix + name, None)

    def __iter__(self) -> Iterator[str]:
        names = self._bare.ref_names()
        return (name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))

    def __len__(self) -> int:
        return sum(1 for _ in self)
