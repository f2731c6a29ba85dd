"""Measures what all of a sandbox's processes use together. The kernel's own limits count one at a time."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.disk import size_of, walk
from ghconv.workspace.room import MEGABYTE

_PROC = Path("/proc")


@dataclass(frozen=True)
class Process:
    id: int
    parent: int
    memory: int
    threads: int
    is_first: bool
    """It is process 1 of a sandbox, with which all the others end."""


def descendants(root: int) -> list[Process]:
    children = defaultdict(list)
    for process in _all_processes():
        children[process.parent].append(process)
    found = children.pop(root, [])
    for process in found:  # The list grows while it is walked.
        found += children.pop(process.id, [])
    return found


def limit_passed(root: int, checkout: Path, settings: SandboxSettings) -> str | None:
    """Names a limit that the processes under `root` have passed, if they have."""
    processes = descendants(root)
    if sum(process.threads for process in processes) >= settings.processes:
        return f"it started {settings.processes} processes and threads"
    if sum(process.memory for process in processes) > settings.memory_mb * MEGABYTE:
        return f"it used over {settings.memory_mb} MB of memory"
    try:
        size = sum(size_of(entry) for name in ("files", "home") for entry in walk(checkout / name))
    except OSError:
        return "it made a folder that cannot be measured"
    return over_disk(size + _deleted_but_open(processes), settings)


def over_disk(size: int, settings: SandboxSettings) -> str | None:
    return f"it used over {settings.disk_mb} MB of disk" if size >= settings.disk_mb * MEGABYTE else None


def _all_processes() -> Iterator[Process]:
    for folder in _PROC.glob("[0-9]*"):
        with suppress(OSError):  # It has ended meanwhile.
            rows = (
                line.partition(":") for line in (folder / "status").read_text(errors="replace").split("\n")
            )
            facts = {name: value.split() for name, _, value in rows}
            kilobytes = sum(
                int(facts[name][0]) for name in ("RssAnon", "RssShmem", "VmSwap") if name in facts
            )
            is_first = facts["NSpid"][1:][-1:] == ["1"]
            parent, threads = int(facts["PPid"][0]), int(facts["Threads"][0])
            yield Process(int(folder.name), parent, kilobytes * 1024, threads, is_first)


def _deleted_but_open(processes: list[Process]) -> int:
    sizes = {}
    for process in processes:
        with suppress(OSError), os.scandir(_PROC / str(process.id) / "fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if stat.S_ISREG((file := descriptor.stat()).st_mode) and not file.st_nlink:
                        sizes[file.st_dev, file.st_ino] = file.st_blocks * 512
    return sum(sizes.values())
