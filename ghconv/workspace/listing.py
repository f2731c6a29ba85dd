"""Lists the files that a command can write to, so that what it has changed is known without reading any.

A row holds the inode and the time of its last change. No command can set that time to hide a change.
"""

import asyncio
import os
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ghconv.event_loop import off_loop
from ghconv.workspace.programs import for_each, output_of
from ghconv.workspace.sandbox.folders import WRITABLE

_ROW = r"%b %y %m %i %C@\t%p\0"
# A command can close a folder to its owner. It is opened just before it would be entered.
_AT_A_FOLDER = shlex.split(r"( -type d -printf '\0' ! -perm -500 -exec chmod u+rwx {} ; -o -true )")
_BETWEEN_BLOCKS = b"\0\0"


@dataclass(frozen=True)
class Entry:
    kind: str
    """`f` for a file, `d` for a folder, `l` for a link, and another letter for anything else."""
    mode: int
    changed_at: float

    @property
    def is_folder(self) -> bool:
        return self.kind == "d"


@dataclass(frozen=True)
class Difference:
    """Holds the paths at which two listings differ. One that has changed is on both sides."""

    before: dict[str, Entry]
    after: dict[str, Entry]

    @property
    def paths(self) -> set[str]:
        return self.before.keys() | self.after.keys()

    @property
    def lasting_folders(self) -> set[str]:
        """Returns the paths that are folders on both sides."""
        both = self.before.keys() & self.after.keys()
        return {path for path in both if self.before[path].is_folder and self.after[path].is_folder}

    @property
    def within_a_second(self) -> set[str]:
        """Returns the files whose times on the two sides fall in the same second."""
        seconds = {path: int(entry.changed_at) for path, entry in self.before.items()}
        files = ((path, entry) for path, entry in self.after.items() if not entry.is_folder)
        return {path for path, entry in files if seconds.get(path) == int(entry.changed_at)}


@dataclass(frozen=True)
class Listing:
    """Holds a row for all that is in a checkout's `files` and `home`. Paths begin with those names."""

    rows: bytes = b""
    """Each ends in a NUL. An empty row comes before each folder, which so begins a block."""
    size: int = 0
    """The bytes that all of it takes. An empty file counts too, since a disk has only so many."""

    @classmethod
    def load(cls, file: Path) -> Self:
        size, _, rows = file.read_bytes().partition(b"\0")
        return cls(rows, int(size))

    def save(self, file: Path) -> None:
        file.write_bytes(b"%d\0%b" % (self.size, self.rows))

    async def anew(self, checkout: Path) -> tuple["Listing", Difference]:
        """Looks at every file. No link is followed, and no command may be running."""
        found = await output_of(checkout, "find", *WRITABLE, "-mindepth", "1", *_AT_A_FOLDER, "-printf", _ROW)
        return await off_loop(self._compared_with, found)

    async def updated(
        self, checkout: Path, *, there: Collection[str], gone: Collection[str] = ()
    ) -> "Listing":
        """Looks only at the paths that the host itself has written or deleted."""
        found = await for_each(checkout, there, "sh", "-c", f'find "$@" -maxdepth 0 -printf "{_ROW}"', "sh")
        return await off_loop(self._with, found, {os.fsencode(path) for path in (*there, *gone)})

    def _with(self, found: bytes, paths: set[bytes]) -> "Listing":
        kept: list[bytes] = []
        old: list[bytes] = []
        for row in self.rows.split(b"\0"):
            if row.partition(b"\t")[2] in paths:
                old.append(row)
            else:
                kept.append(row)
        return Listing(b"\0".join(kept) + found, self.size + _size_of(_rows_in([found])) - _size_of(old))

    def _compared_with(self, found: bytes) -> tuple["Listing", Difference]:
        """Compares whole blocks first, since most folders are as they were."""
        old_blocks, blocks = set(self.rows.split(_BETWEEN_BLOCKS)), set(found.split(_BETWEEN_BLOCKS))
        old_rows, rows = _rows_in(old_blocks - blocks), _rows_in(blocks - old_blocks)
        gone, new = old_rows - rows, rows - old_rows
        size = self.size + _size_of(new) - _size_of(gone)
        return Listing(found, size), Difference(_entries(gone), _entries(new))


async def until_the_clock_has_passed(file: Path) -> None:
    """Waits until a change gets a later time than a file has. A disk's clock moves in steps."""
    while not _is_older_than_now(file):
        await asyncio.sleep(0.001)


def _is_older_than_now(file: Path) -> bool:
    (probe := file.with_name("clock")).touch()
    return probe.stat().st_ctime_ns != file.stat().st_ctime_ns


def _rows_in(blocks: Iterable[bytes]) -> set[bytes]:
    return set(b"\0".join(blocks).split(b"\0")) - {b""}


def _size_of(rows: Iterable[bytes]) -> int:
    return sum(max(int(row.partition(b" ")[0]) * 512, 1024) for row in rows)


def _entries(rows: Iterable[bytes]) -> dict[str, Entry]:
    entries = {}
    for row in rows:
        facts, _, path = os.fsdecode(row).partition("\t")
        _, kind, mode, _, changed_at = facts.split()
        entries[path] = Entry(kind, int(mode, 8), float(changed_at))
    return entries
