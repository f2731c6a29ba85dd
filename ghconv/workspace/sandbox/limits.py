"""Tells when a command has met a limit, since a command that has met one has shown nothing.

A refusal by the kernel looks like any other failure, and memory that is only reserved does no harm. So
ghconv measures what is used and stops the command itself. The kernel's own caps lie further out, for what
grows faster than it is watched.
"""

import asyncio
import os
import re
import resource
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from ghconv.domain.files import MEGABYTE
from ghconv.event_loop import off_loop
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.disk import largest_file, size_of, walk
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.usage import IN_MEMORY, Meter, Usage

NOT_MEASURABLE = "it made a folder that cannot be measured"

_FASTEST_GROWTH = 4000 * MEGABYTE  # In a second.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1
_WALK_SECONDS = 2
_FOLDER_MARGIN = 512 * MEGABYTE
_NO_PROCESS = re.compile(
    "[Rr]esource temporarily unavailable|EAGAIN|can't start new thread|[Cc]an(not|'t) fork"
    "|unable to create (new )?native thread|failed to create new OS thread"
)
_FILE_TOO_LARGE = re.compile(
    r"File size limit exceeded|SIGXFSZ|\[Errno 27\]|\(os error 27\)|EFBIG: |IOException: File too large"
    r"|(write|truncate) \S+: file too large"
)
_NO_MEMORY = re.compile(
    r"^(E +)?([\w.]+\._Array)?MemoryError(: .*)?$|: Cannot allocate memory$|\[Errno 12\]"
    r"|\(os error 12\)|: memory exhausted$"
    r"|what\(\): +std::bad_alloc|^memory allocation of \d+ bytes failed|^fatal error: runtime: out of memory"
    r"|RangeError: Array buffer allocation failed|Native memory allocation \(\w+\) failed"
    r"|Sanitizer: (allocator is )?out of memory",
    re.MULTILINE,
)
_KILLED = re.compile(r"\bKilled\b|SIGKILL|signal: killed|signal 9\b")
_BY_SIGNAL = 128


@dataclass(frozen=True, kw_only=True)
class Caps:
    """Holds what the kernel itself refuses to go beyond."""

    processes: int
    file_size: int
    folder_size: int
    """The size of `/tmp`, and that of `/dev/shm`."""


def caps_for(settings: SandboxSettings, checkout: Path) -> Caps:
    file_size = min(settings.disk_mb * MEGABYTE, largest_file(checkout))
    return Caps(
        processes=_within_our_own(resource.RLIMIT_NPROC, 2 * settings.processes),
        file_size=_within_our_own(resource.RLIMIT_FSIZE, file_size),
        folder_size=_folder_limit(settings) + _FOLDER_MARGIN,
    )


def _within_our_own(kind: int, wanted: int) -> int:
    _, highest = resource.getrlimit(kind)
    return wanted if highest == resource.RLIM_INFINITY else min(wanted, highest)


def _folder_limit(settings: SandboxSettings) -> int:
    return settings.memory_mb * MEGABYTE // 4


def limit_met(usage: Usage, settings: SandboxSettings) -> str | None:
    for folder, size in zip(IN_MEMORY, usage.folders, strict=True):
        if size > _folder_limit(settings):
            return f"it put over {settings.memory_mb // 4} MB into {folder}"
    if usage.threads >= settings.processes:
        return _too_many(settings)
    if usage.memory > settings.memory_mb * MEGABYTE:
        return f"it used over {settings.memory_mb} MB of memory"
    return None


def _too_many(settings: SandboxSettings) -> str:
    return f"it started {settings.processes} processes and threads"


def over_disk(size: int, settings: SandboxSettings) -> str | None:
    return f"it used over {settings.disk_mb} MB of disk" if size >= settings.disk_mb * MEGABYTE else None


def cap_met(
    status: int, output: str, settings: SandboxSettings, caps: Caps, *, started: int, memory_ran_out: bool
) -> str | None:
    """Names the kernel's refusal that has made a command fail, as far as its status and its words tell.

    `started` counts all the processes and threads that it ever had.
    """
    if status == 0:
        return None
    if started >= caps.processes and _NO_PROCESS.search(output):
        return _too_many(settings)
    if status == _BY_SIGNAL + signal.SIGXFSZ or _FILE_TOO_LARGE.search(output):
        return f"it used over {caps.file_size // MEGABYTE} MB of disk"
    if memory_ran_out and (status == _BY_SIGNAL + signal.SIGKILL or _KILLED.search(output)):
        return "the machine ran out of memory"
    if _NO_MEMORY.search(output):  # The kernel refuses even to reserve more than the whole machine has.
        return "the machine refused it memory"
    return None


async def until_a_limit(meter: Meter, settings: SandboxSettings) -> str:
    """Watches memory and processes, the more often the less room is left."""
    usage, took, most = Usage(), 0.0, settings.memory_mb * MEGABYTE
    while not (limit := limit_met(usage, settings)):
        room = min(most - usage.memory, _folder_limit(settings) - max(usage.folders))
        await asyncio.sleep(max(min(room / _FASTEST_GROWTH, _LONGEST_PAUSE), _SHORTEST_PAUSE, 3 * took))
        began = time.monotonic()
        usage = await off_loop(meter.usage, most)
        took = time.monotonic() - began
    return limit


async def until_over_disk(meter: Meter, layout: Layout, settings: SandboxSettings) -> str:
    """Watches the disk. It takes long to walk a large tree, so that is rare until the free room shrinks."""
    checkout, size, took, called_off = layout.checkout, 0, 0.0, threading.Event()
    try:
        while not (limit := over_disk(size, settings)):
            used, due = _used(checkout), time.monotonic() + max(_WALK_SECONDS, 20 * took)
            await asyncio.sleep(3 * took)
            while time.monotonic() < due and not over_disk(size + _used(checkout) - used, settings):
                await asyncio.sleep(_LONGEST_PAUSE)
            began = time.monotonic()
            size = await off_loop(_size_on_disk, meter, checkout, called_off) - layout.installed_bytes
            took = time.monotonic() - began
        return limit
    except OSError:
        return NOT_MEASURABLE
    finally:
        called_off.set()


def _used(folder: Path) -> int:
    disk = os.statvfs(folder)
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + (disk.f_files - disk.f_ffree) * 1024


def _size_on_disk(meter: Meter, checkout: Path, called_off: threading.Event) -> int:
    size = meter.deleted_on_disk()
    for name in ("files", "home"):
        for entry in walk(checkout / name):
            if called_off.is_set():
                return size
            size += size_of(entry)
    return size
