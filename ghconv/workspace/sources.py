"""Records which of the project's files `setup` has read, and so tells when what it built is out of date.

The disk itself says when a file was first read. Output can come only from a file that was read before it was
written. Where a disk does not say, every file counts as read from the start.
"""

import math
import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from ghconv.domain.files import MEGABYTE
from ghconv.domain.names import folders_of
from ghconv.event_loop import off_loop
from ghconv.git.trees import Change
from ghconv.workspace.built import built_output, installed_packages, is_a_cache, tool_folders
from ghconv.workspace.checkout import Checkout, in_project
from ghconv.workspace.manifests import is_a_manifest, is_code, named_in
from ghconv.workspace.programs import for_each, output_of
from ghconv.workspace.records import load_record, save_record

_LARGEST_READ = 20 * MEGABYTE
_EMPTY_FILE = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_SOME_TIME = 1
"""The time of reading that each file gets where the disk does not say. It is before all output."""
_PROSE = re.compile(
    r"(?:.*/)?(?:\.git\w+|(?:README|CHANGE|HISTORY|NEWS|LICEN[CS]E|COPYING|AUTHORS|NOTICE)[^/]*)|.*\.(?:md|rst)"
)
_RECIPE = re.compile(
    r"(?:.*/)?(?:(?:GNU)?[Mm]akefile|[Jj]ustfile|[^/]*\.(?:mk|sh|bash)"
    r"|(?:base|common|deps|dev|lint|tests?)\.(?:txt|in))"
)
_READS_FROM_GIT = re.compile(r"\bgit(?: +(?:archive|cat-file|show|worktree)\b| +clone +\.|\+file:)")
"""A command that takes the files' content from git's objects, and so need not read the files."""
_HELPER = re.compile(
    r"(?:.*/)?(?:(?:scripts?|tools?|ci)/[^/]+"
    r"|(?:(?:pre|post)?install|prepare|bootstrap|noxfile|conanfile|(?:hatch|pdm)_build)\.\w+)"
)
"""Code that `setup` has run if it has read it. From other code it may only have taken a version."""


@dataclass(frozen=True)
class Stale:
    """Holds what `setup` might have left otherwise, had it run on another tree."""

    built: tuple[str, ...] = ()
    """Built output, as a listing names it."""
    of_tools: tuple[str, ...] = ()
    """Built output that a build tool makes anew if it is missing."""
    tools: tuple[str, ...] = ()
    """The names of those tools."""
    recipes: tuple[str, ...] = ()
    """The changed files that `setup` may have taken orders from."""
    packages: tuple[str, ...] = ()
    """The dependencies that were installed after one of those was read, as a listing names them."""
    rewritten: tuple[str, ...] = ()
    """The commit's own files that `setup` writes anew, as git names them."""

    @property
    def has_other_orders(self) -> bool:
        """Says whether something was installed by orders that have changed since."""
        return bool(self.recipes and (self.packages or self.built))


@dataclass(frozen=True, kw_only=True)
class Sources:
    """Holds what one run of `setup` has read and built."""

    read: dict[str, float]
    """When each file of the project was first read, if it was."""
    folders: dict[str, float | None]
    """For each folder of the project, when a file below it was first read that is no manifest."""
    built: dict[str, float]
    """When each piece of built output was last written."""
    packages: dict[str, float]
    """When each folder of dependencies was last written."""
    rewritten: dict[str, float]
    """When each file of the project was last written, if it was and is no manifest."""
    copies: dict[str, list[str]]
    """The files among the dependencies that are the same as one that was read."""
    tool_folders: dict[str, str]

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**load_record(folder / "sources.json"))

    def save(self, folder: Path) -> None:
        save_record(folder / "sources.json", asdict(self))

    def stale_after(self, changes: Collection[Change], setup: str) -> Stale:
        """Says what is out of date after changes to the commit that `setup` ran on, but for manifests."""
        times = {each.path: self._read_at(each) for each in changes if not is_a_manifest(each.path)}
        read = {path: at for path, at in times.items() if at is not None}
        if not read:
            return Stale()
        stale = _written_after(self.built, read.values())
        stale.update(copy for path in read for copy in self.copies.get(path, ()))
        tools = {path: tool for path in stale if (tool := self._tool_of(path))}
        named = named_in(setup)
        recipes = {path for path in read if path in self.read and (path in named or _RECIPE.fullmatch(path))}
        installed_at = max(self.packages.values(), default=0)
        for path in (each.path for each in changes if each.path in read and self._may_give_orders(each)):
            # One that was read after all was installed is only source for what was built.
            if not stale or read[path] <= installed_at:
                recipes.add(path)
        return Stale(
            built=tuple(sorted(stale - tools.keys())),
            of_tools=tuple(sorted(tools)),
            tools=tuple(sorted(set(tools.values()))),
            recipes=tuple(sorted(recipes)),
            packages=tuple(sorted(_written_after(self.packages, [read[path] for path in recipes]))),
            rewritten=tuple(sorted(_written_after(self.rewritten, read.values()))),
        )

    def _may_give_orders(self, change: Change) -> bool:
        """Says whether a change could make `setup` end otherwise, although nothing was built from the file.

        A list of packages can include a file of any name, and an install fails without the README it names.
        """
        if self.read.get(change.path, 0) <= _SOME_TIME:
            return False
        if change.new is None or (is_code(change.path) and _HELPER.fullmatch(change.path)):
            return True
        return not (is_code(change.path) or _PROSE.fullmatch(change.path))

    def _read_at(self, change: Change) -> float | None:
        """Returns when a file was read. A new one would have been read along with its neighbours.

        So would one that was empty, which a program can copy without reading it.
        """
        if change.path in self.read or (change.old and change.old.id != _EMPTY_FILE):
            return self.read.get(change.path)
        if folders := [folder for folder in folders_of(change.path) if folder in self.folders]:
            return self.folders[folders[-1]]
        suffix = posixpath.splitext(change.path)[1]
        alike = (path for path in self.read if posixpath.splitext(path)[1] == suffix)
        return min((self.read[path] for path in alike if not is_a_manifest(path)), default=None)

    def _tool_of(self, path: str) -> str | None:
        folders = (step for step in (*folders_of(path), path) if step in self.tool_folders)
        return self.tool_folders.get(next(folders, ""))


def _written_after(written: Mapping[str, float], readings: Collection[float]) -> set[str]:
    """Returns the paths that were last written after the first of these readings."""
    first = min(readings, default=math.inf)
    return {path for path, written_at in written.items() if written_at >= first}


async def mark_as_unread(checkout: Checkout, tracked: Collection[str], setup: str) -> None:
    """Prepares a checkout so that `sources_of` can tell which of its files were read."""
    # Zero stands for never. Any other time counts as a reading.
    can_tell = not _READS_FROM_GIT.search(setup) and await _records_reading(checkout.folder)
    read_at = "@0" if can_tell else f"@{_SOME_TIME}"
    await for_each(checkout.files, (f"./{path}" for path in tracked), "touch", "-a", "-h", "-d", read_at)
    await checkout.look_again()


async def _records_reading(folder: Path) -> bool:
    """Tries whether copying a file counts as reading it. It does not with `noatime`, or with reflinks."""
    (probe := folder / "probe").write_bytes(bytes(8192))
    os.utime(probe, (0, 0))
    await output_of(folder, "cp", "--reflink=auto", "probe", "probe.copy")
    return probe.stat().st_atime > 0


async def sources_of(checkout: Checkout, tracked: Collection[str]) -> Sources:
    """Finds what `setup` has read and built, in a checkout that was inspected after it."""
    return await off_loop(_sources_of, checkout, set(tracked))


def _sources_of(checkout: Checkout, tracked: set[str]) -> Sources:
    difference, in_listing = checkout.difference, {f"files/{path}" for path in tracked}
    left = {path: entry for path, entry in difference.after.items() if path not in in_listing}
    files = {path for path, entry in left.items() if entry.kind == "f"}

    def content(path: str) -> bytes:
        if path not in files:  # A link could lead anywhere on the host.
            return b""
        with (checkout.folder / path).open("rb") as file:
            return file.read(_LARGEST_READ)

    # One that was changed, moved or linked to may have been read at any time.
    touched = tracked & in_project(difference.before.keys() - difference.lasting_folders)
    facts = {path: os.lstat(f"{checkout.files}/{path}") for path in tracked - touched}
    read = {path: each.st_atime for path, each in facts.items() if each.st_atime and not _is_folder(each)}
    read |= dict.fromkeys(touched, 0.0)
    times = {path: entry.changed_at for path, entry in left.items() if not entry.is_folder}
    built = built_output(times, in_listing, content)
    among_dependencies = (path for path in files if built.keys().isdisjoint([*folders_of(path), path]))
    return Sources(
        read=read,
        folders=_first_reads(tracked, read),
        built=built,
        packages=installed_packages(times, in_listing, built),
        rewritten=_rewritten(checkout, touched),
        copies=_copies(checkout, [path for path in read if path in facts], among_dependencies),
        tool_folders=tool_folders(in_listing),
    )


def _rewritten(checkout: Checkout, touched: Iterable[str]) -> dict[str, float]:
    """Leaves out the files that have only gained a link or another mode."""
    before, after, found = checkout.difference.before, checkout.difference.after, {}
    for path in touched:
        listed = f"files/{path}"
        if listed not in after or is_a_manifest(path):
            continue
        if os.lstat(checkout.folder / listed).st_mtime > before[listed].changed_at:
            found[path] = after[listed].changed_at
    return found


def _is_folder(facts: os.stat_result) -> bool:
    return stat.S_ISDIR(facts.st_mode)


def _first_reads(tracked: Iterable[str], read: Mapping[str, float]) -> dict[str, float | None]:
    folders: dict[str, float | None] = {folder: None for path in tracked for folder in folders_of(path)}
    for path in sorted(read, key=read.__getitem__, reverse=True):
        if not is_a_manifest(path):
            folders |= dict.fromkeys(folders_of(path), read[path])
    return folders


def _copies(checkout: Checkout, read: Iterable[str], outputs: Iterable[str]) -> dict[str, list[str]]:
    """Finds the outputs that have a source's name and content, as after `npm pack` and `npm install`."""
    by_name, copies = defaultdict(list), defaultdict(list)
    for path in outputs:
        if not is_a_cache(path) and ".dist-info/" not in path:
            by_name[posixpath.basename(path)].append(path)
    for path in read:
        facts = os.lstat(source := checkout.files / path)
        if stat.S_ISREG(facts.st_mode) and 0 < facts.st_size < _LARGEST_READ and not is_a_manifest(path):
            for output in by_name.get(source.name, ()):
                copy = checkout.folder / output
                with suppress(OSError):
                    if copy.stat().st_size == facts.st_size and copy.read_bytes() == source.read_bytes():
                        copies[path].append(output)
    return dict(copies)
