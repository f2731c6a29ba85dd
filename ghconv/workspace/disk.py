"""Keeps the workspace's folders on this machine, and a reserve of the disk free.

Each folder is a cache, and can go while nobody uses it. The reserve is for the store, which is on the same
disk and can answer nobody without room.
"""

import asyncio
import os
import secrets
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import MEGABYTE
from ghconv.event_loop import off_loop
from ghconv.waits import watched
from ghconv.workspace.locks import alone, exclusive, shared

T = TypeVar("T")

_RESERVED_BYTES, _RESERVED_FILES = 200 * MEGABYTE, 10_000
"""On a small disk, the reserve is a quarter of it instead."""
_FASTEST_WRITING = 4000 * MEGABYTE  # In a second.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 1
_ENVIRONMENT_SECONDS = 14 * 24 * 60 * 60
_SIZE = "size"
"""The file in which a folder's measured size is kept. It is taken away while the folder may grow."""


class DiskFullError(WorkspaceError):
    def __init__(self) -> None:
        super().__init__("the disk where ghconv runs has no more room for it")


def is_short_of_room(folder: Path) -> bool:
    disk = _disk_of(folder)
    return _spare_bytes(disk) < 0 or disk.f_favail < min(_RESERVED_FILES, disk.f_files // 4)


def largest_file(folder: Path) -> int:
    """Returns the size at which the kernel is to stop a file, which can grow faster than it is watched.

    It reaches a little into the reserve, so that the disk is then seen to be short of room.
    """
    disk = _disk_of(folder)
    return max(_spare_bytes(disk) + _reserved_bytes(disk) // 4, MEGABYTE)


async def within_room(folder: Path, work: Callable[[], Awaitable[T]]) -> T:
    """Does work that writes to the disk. Raises `DiskFullError` as soon as that reaches into the reserve."""
    _require_room(folder)
    try:
        result = await watched(work, partial(_until_short_of_room, folder))
    except (WorkspaceError, OSError):
        _require_room(folder)
        raise
    _require_room(folder)
    return result


async def wait_for_room(folder: Path) -> None:
    """Gives other work that has filled the disk a few seconds in which to clear up."""
    for _ in range(50):
        if not is_short_of_room(folder):
            return
        await asyncio.sleep(0.1)


def _require_room(folder: Path) -> None:
    if is_short_of_room(folder):
        raise DiskFullError


async def _until_short_of_room(folder: Path) -> DiskFullError:
    while not is_short_of_room(folder):
        pause = _spare_bytes(_disk_of(folder)) / _FASTEST_WRITING
        await asyncio.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))
    return DiskFullError()


def _disk_of(folder: Path) -> os.statvfs_result:
    return os.statvfs(next(path for path in (folder, *folder.parents) if path.exists()))


def _reserved_bytes(disk: os.statvfs_result) -> int:
    return min(_RESERVED_BYTES, disk.f_blocks * disk.f_frsize // 4)


def _spare_bytes(disk: os.statvfs_result) -> int:
    return disk.f_bavail * disk.f_frsize - _reserved_bytes(disk)


@dataclass(frozen=True)
class Disk:
    """Hands out and removes the folders. A user holds a shared lock, which also ends if it is killed."""

    state_dir: Path

    @property
    def root(self) -> Path:
        return self.state_dir / "workspace"

    def use(self, name: str, until: ExitStack) -> Path:
        """Returns a folder, which is made if need be, and is not removed before `until` closes."""
        self.root.mkdir(mode=0o700, exist_ok=True)
        folder = self.root / name
        while True:
            folder.mkdir(exist_ok=True)
            with suppress(FileNotFoundError), ExitStack() as attempt:
                descriptor = attempt.enter_context(shared(folder))
                if os.path.samestat(os.fstat(descriptor), folder.stat()):  # Or it was just removed.
                    os.utime(folder)
                    until.push(attempt.pop_all())
                    return folder

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """Gives a new folder, and removes it after the block."""
        with ExitStack() as using:
            folder = self.use(scratch_name(), using)
            try:
                yield folder
            finally:
                await off_loop(remove, folder)

    @asynccontextmanager
    async def borrowed(self, kind: str) -> AsyncIterator[Path]:
        """Gives a spare folder of one kind, or else a new one. It is removed unless it is given back.

        Until then it has a scratch folder's name, so that nobody is given what a killed process has left.
        """
        with ExitStack() as using:
            folder = self.root / scratch_name()
            for spare in self.root.glob(f"spare-{kind}-*"):
                with suppress(FileNotFoundError), ExitStack() as attempt:
                    attempt.enter_context(shared(spare))
                    spare.rename(folder)
                    using.push(attempt.pop_all())
                    break
            self.use(folder.name, using)
            try:
                yield folder
            finally:
                if folder.exists():
                    await off_loop(remove, folder)

    def give_back(self, folder: Path, kind: str) -> None:
        folder.rename(self.root / f"spare-{kind}-{secrets.token_hex(8)}")

    async def grow(self, work: Callable[[], Awaitable[T]], clear_up: Callable[[], Awaitable[None]]) -> T:
        """Does work that can fill the disk, and raises `DiskFullError` if it would take the store's room.

        Its remains are then cleared up. All work stops when the disk fills, whichever has filled it. So each
        is first tried once more, after the others and in the room of the unused folders.
        """

        async def attempt() -> T:
            try:
                return await within_room(self.root, work)
            except DiskFullError:
                await clear_up()
                raise

        with suppress(DiskFullError):
            return await attempt()
        async with alone(self.root / "second-try.lock"):
            await off_loop(self.remove_unused, lambda name: True)
            await wait_for_room(self.root)
            return await attempt()

    def remove_unused(self, is_unwanted: Callable[[str], bool]) -> None:
        for folder in self._folders():
            if is_unwanted(folder.name):
                self._remove_if_unused(folder)

    def remove_old_environments(self) -> None:
        """Removes the results of `setup` and the clean copies that nobody has used for a long time."""
        for folder in self._folders():
            with suppress(FileNotFoundError):
                is_old = time.time() - folder.stat().st_mtime > _ENVIRONMENT_SECONDS
                if is_old and folder.name.startswith(("setup-", "spare-")):
                    self._remove_if_unused(folder)

    def free_the_reserve(self) -> None:
        """Removes the folders that were used longest ago, until the store has its room. It needs no store."""
        for folder in self._folders():
            if is_short_of_room(self.root):
                self._remove_if_unused(folder)

    def trim(self, max_mb: int) -> None:
        """Removes the folders that were used longest ago, until the rest are within the limit."""
        sizes = {}
        for folder in self._folders():
            with suppress(FileNotFoundError):
                sizes[folder] = _recorded_size(folder)
        excess = sum(sizes.values()) - max_mb * MEGABYTE
        for folder, size in sizes.items():
            if excess > 0 and self._remove_if_unused(folder):
                excess -= size

    def _folders(self) -> list[Path]:
        """Lists the folders, with the one that was used longest ago first."""
        found = []
        for folder in self.root.glob("*/"):
            with suppress(FileNotFoundError):
                found.append((folder.stat().st_mtime, folder))
        return [folder for _, folder in sorted(found)]

    def _remove_if_unused(self, folder: Path) -> bool:
        with suppress(FileNotFoundError, BlockingIOError):
            with exclusive(folder):
                try:
                    leaving = folder.rename(self.root / scratch_name())  # Nobody finds half of it.
                except OSError:  # A full disk may have no room even for the new name.
                    remove(folder)
                    return True
            remove(leaving)
            return True
        return False


def scratch_name() -> str:
    return f"scratch-{secrets.token_hex(8)}"


def will_grow(folder: Path) -> None:
    """Forgets a folder's measured size, so that it is measured anew."""
    (folder / _SIZE).unlink(missing_ok=True)


def remove(*paths: Path | str) -> None:
    """Removes what a command has made, however deep or unreadable it is. No link is followed."""
    if subprocess.run(["rm", "-rf", "--", *paths], capture_output=True).returncode:
        left = [path for path in paths if not Path(path).is_symlink()]
        subprocess.run(["chmod", "-R", "u+rwX", "--", *left], capture_output=True)
        subprocess.run(["rm", "-rf", "--", *paths], capture_output=True)


def walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yields all that is below a folder, each folder before it is entered. No link is followed."""
    unvisited = [str(folder)]
    while unvisited:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(unvisited.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    unvisited.append(entry.path)


def size_of(entry: os.DirEntry[str]) -> int:
    """Returns the bytes that an entry takes. An empty file counts too, since a disk has only so many."""
    try:
        return max(entry.stat(follow_symlinks=False).st_blocks * 512, 1024)
    except FileNotFoundError:
        return 0


def _recorded_size(folder: Path) -> int:
    with suppress(FileNotFoundError, ValueError):
        return int((folder / _SIZE).read_text())
    used_at, counted = folder.stat().st_mtime, subprocess.run(["du", "-sk", folder], capture_output=True)
    size = int((counted.stdout or b"0").split()[0]) * 1024
    with suppress(BlockingIOError), exclusive(folder):  # One that is in use may still be growing.
        (folder / _SIZE).write_text(str(size))
        os.utime(folder, (used_at, used_at))
    return size
