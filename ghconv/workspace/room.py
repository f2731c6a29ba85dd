"""Keeps a reserve of the disk free. The store is on the same disk, and without room it can answer nobody."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from ghconv.domain.errors import WorkspaceError
from ghconv.workspace.watching import watched

T = TypeVar("T")

MEGABYTE = 1024 * 1024
_RESERVED_BYTES, _RESERVED_FILES = 200 * MEGABYTE, 10_000
"""On a small disk, the reserve is a quarter of it instead."""
_FASTEST_WRITING = 4000 * MEGABYTE  # In a second.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 1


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
