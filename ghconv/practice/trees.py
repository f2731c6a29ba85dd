"""Reads and writes git's trees."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ghconv.domain.files import FOLDER, SUBMODULE
from ghconv.practice.bare import BareRepository

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)


@dataclass(frozen=True)
class Entry:
    mode: str
    sha: str

    @property
    def kind(self) -> str:
        return {FOLDER: "tree", SUBMODULE: "commit"}.get(self.mode, "blob")


class Trees:
    def __init__(self, bare: BareRepository) -> None:
        self._bare = bare

    def entries(self, tree: str) -> dict[str, Entry]:
        rows = _ENTRY.findall(self._bare.read(tree))
        return {decoded(name): Entry(mode.decode().zfill(6), sha.hex()) for mode, name, sha in rows}

    def find(self, tree: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(FOLDER, tree)
        for name in filter(None, path.split("/")):
            entry = self.entries(entry.sha).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def walk(self, tree: str, prefix: str = "") -> Iterator[tuple[str, Entry]]:
        """Yields all that is below a tree and is no folder, with its path."""
        entries = self.entries(tree)
        self._bare.preload(entry.sha for entry in entries.values())
        for name, entry in entries.items():
            if entry.mode == FOLDER:
                yield from self.walk(entry.sha, f"{prefix}{name}/")
            else:
                yield prefix + name, entry

    def edited(self, tree: str | None, changes: Mapping[str, Entry | None]) -> str:
        """Makes a tree with these entries set, or with `None` deleted. A folder that is left empty goes."""
        entries = self.entries(tree) if tree else {}
        below = defaultdict[str, dict[str, Entry | None]](dict)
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
                entries[name] = Entry(FOLDER, sha)
            elif folder:
                del entries[name]
        # Git sorts a folder as if its name ended in a slash.
        names = sorted(entries, key=lambda name: encoded(name + "/" * (entries[name].mode == FOLDER)))
        rows = (
            encoded(f"{entries[n].mode.lstrip('0')} {n}\0") + bytes.fromhex(entries[n].sha) for n in names
        )
        return self._bare.put("tree", b"".join(rows))


def encoded(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="surrogateescape")


def decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")
