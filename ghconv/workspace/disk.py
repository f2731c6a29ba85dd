"""Keeps the workspace's folders on this machine. Each is a cache, and can go while nobody uses it."""

import asyncio
import fcntl
import os
import secrets
import subprocess
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ghconv.offloading import off_loop

MEGABYTE = 1024 * 1024
_SIZE = "size"
"""A file in each folder. It is taken away while the folder may grow, and written when that is measured."""
_WAIT_SECONDS = 0.05


@dataclass(frozen=True)
class Disk:
    """Whoever uses a folder holds a shared lock on it, which also ends when their process is killed."""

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
                descriptor = attempt.enter_context(_opened(folder))
                fcntl.flock(descriptor, fcntl.LOCK_SH)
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

    def remove_unused(self, is_unwanted: Callable[[str], bool]) -> None:
        for folder in self._folders():
            if is_unwanted(folder.name):
                self._remove_if_unused(folder)

    def trim(self, max_mb: int) -> None:
        """Removes the folders that were used longest ago, until the rest are within the limit."""
        found = []
        for folder in self._folders():
            with suppress(FileNotFoundError):
                found.append((folder.stat().st_mtime, _recorded_size(folder), folder))
        excess = sum(size for _, size, _ in found) - max_mb * MEGABYTE
        for _, size, folder in sorted(found):
            if excess > 0 and self._remove_if_unused(folder):
                excess -= size

    def _folders(self) -> list[Path]:
        return [folder for folder in self.root.glob("*") if folder.is_dir()]

    def _remove_if_unused(self, folder: Path) -> bool:
        with suppress(FileNotFoundError, BlockingIOError):
            with _opened(folder) as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                leaving = folder.rename(self.root / scratch_name())  # Nobody finds half of it.
            remove(leaving)
            return True
        return False


def scratch_name() -> str:
    return f"scratch-{secrets.token_hex(8)}"


def will_grow(folder: Path) -> None:
    (folder / _SIZE).unlink(missing_ok=True)


@asynccontextmanager
async def alone(*locks: Path) -> AsyncIterator[int]:
    """Waits for any one of these lock files. A child process that is given the descriptor holds it too."""
    while True:
        for lock in locks:
            with _opened(lock, os.O_CREAT) as descriptor:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield descriptor
                return
        await asyncio.sleep(_WAIT_SECONDS)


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
    with suppress(BlockingIOError), _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # One that is in use may still be growing.
        (folder / _SIZE).write_text(str(size))
        os.utime(folder, (used_at, used_at))
    return size


@contextmanager
def _opened(path: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
