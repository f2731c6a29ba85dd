"""Measures what a running sandbox uses, by the kernel's own account of its processes.

psutil cannot tell shared memory from mapped files, knows no namespaces, lists no deleted files, and would
believe a process that names itself "Threads: 1".
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

IN_MEMORY = ("/tmp", "/dev/shm")
"""The sandbox's folders whose files are kept in memory."""

_KILOBYTE, _BLOCK = 1024, 512
_SHARED_MAPPING = re.compile(
    r"^\S+ ...s \S+ (?P<major>\w+):(?P<minor>\w+) (?P<inode>\d+).*\n(?:\w+:.*\n)*?Pss: +(?P<size>\d+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Usage:
    threads: int = 0
    memory: int = 0
    """The bytes that are really used, with those of `folders`. Memory that is only reserved is not."""
    folders: tuple[int, ...] = (0, 0)
    """The bytes in each of `IN_MEMORY`."""


@dataclass(frozen=True)
class Meter:
    """Looks into a sandbox through its first process. What has ended meanwhile counts as nothing."""

    first: int
    """The id that the sandbox's process 1 has on this machine."""

    @property
    def root(self) -> Path:
        return Path(f"/proc/{self.first}/root")

    def usage(self, exact_above: int) -> Usage:
        """Memory that is shared counts once for each user, unless that comes to more than `exact_above`."""
        processes = dict(map(_with_status, self._processes()))
        folders = self.folder_sizes()
        nameless = {
            key: size for key, size in _deleted_files(processes).items() if key[0] == _nameless_device()
        }
        in_files = sum(folders) + sum(nameless.values())
        memory = in_files + sum(map(_resident, processes.values()))
        if memory > exact_above:
            devices, files = self._devices_in_memory(), set(nameless)
            memory = in_files + sum(_share(each, facts, devices, files) for each, facts in processes.items())
        return Usage(sum(_number(facts, "Threads") for facts in processes.values()), memory, folders)

    def folder_sizes(self) -> tuple[int, ...]:
        sizes = dict.fromkeys(IN_MEMORY, 0)
        for folder in IN_MEMORY:
            with suppress(OSError):
                disk = os.statvfs(f"{self.root}{folder}")
                files = (disk.f_files - disk.f_ffree) * _KILOBYTE  # An empty file takes memory too.
                sizes[folder] = (disk.f_blocks - disk.f_bfree) * disk.f_frsize + files
        return tuple(sizes.values())

    def deleted_on_disk(self) -> int:
        """Returns the bytes of the disk's files that are deleted but still open."""
        in_memory = {_nameless_device(), *self._devices_in_memory()}
        files = _deleted_files(dict(map(_with_status, self._processes())))
        return sum(size for (device, _), size in files.items() if device not in in_memory)

    def daemons(self) -> set[int]:
        """Returns the sessions of the processes that have left their parents, as a server does."""
        statuses = (_facts(process / "status") for process in self._processes())
        orphans = (facts for facts in statuses if _number(facts, "PPid") == 1 and facts["State"][0] != "Z")
        return {_number(facts, "NSsid") for facts in orphans}

    def _processes(self) -> list[Path]:
        try:
            return [path for path in (self.root / "proc").iterdir() if path.name.isdigit()]
        except OSError:
            return []

    def _devices_in_memory(self) -> set[int]:
        try:
            return {Path(f"{self.root}{folder}").stat().st_dev for folder in IN_MEMORY}
        except OSError:
            return set()


def kills_for_memory() -> int:
    """Returns how many processes the kernel has killed on this machine for want of memory."""
    found = re.search(r"^oom_kill (\d+)", _text(Path("/proc/vmstat")), re.MULTILINE)
    return int(found[1]) if found else 0


@cache
def _nameless_device() -> int:
    """Returns the device of the files that are only in memory and in no folder."""
    with os.fdopen(os.memfd_create("device")) as file:
        return os.fstat(file.fileno()).st_dev


def _with_status(process: Path) -> tuple[Path, dict[str, list[str]]]:
    """Once a process's first thread has ended, only the folder of another thread tells what it holds."""
    status = _facts(process / "status")
    if "RssAnon" not in status and _number(status, "Threads") > 1:
        with suppress(OSError):
            for thread in (process / "task").iterdir():
                if "RssAnon" in (of_thread := _facts(thread / "status")):
                    return thread, of_thread
    return process, status


def _deleted_files(processes: Iterable[Path]) -> dict[tuple[int, int], int]:
    """Returns the size of each open file that has no name, by its device and its number."""
    return {
        (file.st_dev, file.st_ino): file.st_blocks * _BLOCK
        for process in processes
        for file in _open_files(process)
        if stat.S_ISREG(file.st_mode) and not file.st_nlink
    }


def _open_files(process: Path) -> Iterator[os.stat_result]:
    with suppress(OSError), os.scandir(process / "fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                yield descriptor.stat()


def _resident(status: dict[str, list[str]]) -> int:
    return _KILOBYTE * sum(_number(status, name) for name in ("RssAnon", "RssShmem", "VmSwap"))


def _share(
    process: Path, status: dict[str, list[str]], devices: set[int], files: set[tuple[int, int]]
) -> int:
    """Returns a process's share of the memory that it maps, without the files that are counted whole."""
    totals = _facts(process / "smaps_rollup")
    if "Pss_Anon" not in totals:
        return _resident(status) if process.exists() else 0
    kilobytes = sum(_number(totals, name) for name in ("Pss_Anon", "Pss_Shmem", "SwapPss"))
    if _number(totals, "Pss_Shmem"):
        for mapping in _SHARED_MAPPING.finditer(_text(process / "smaps")):
            device = os.makedev(int(mapping["major"], 16), int(mapping["minor"], 16))
            if device in devices or (device, int(mapping["inode"])) in files:
                kilobytes -= int(mapping["size"])
    return _KILOBYTE * max(kilobytes, 0)


def _facts(path: Path) -> dict[str, list[str]]:
    rows = (line.partition(":") for line in _text(path).split("\n"))
    return {name: value.split() for name, _, value in rows}


def _number(facts: dict[str, list[str]], name: str) -> int:
    return int(facts[name][0]) if name in facts else 0


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace")
    except OSError:
        return ""
