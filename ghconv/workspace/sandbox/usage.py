"""Measures what all of a sandbox's processes use together. The kernel's own limits count one at a time."""

import os
import stat
from collections import defaultdict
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
    memory: int
    threads: int
    is_first: bool
    """It is process 1 of a sandbox, with which all the others end."""


def descendants(root: int) -> list[Process]:
    import psutil  # It is slow to import, and only a running command needs it.

    # `Process.children` fails as a whole on a machine that hides other users' processes.
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            children[psutil.Process(pid).ppid()].append(pid)
    pids = children.pop(root, [])
    for pid in pids:  # The list grows while it is walked.
        pids += children.pop(pid, [])
    return [process for pid in pids if (process := _measure(pid))]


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


def _measure(pid: int) -> Process | None:
    """Reads the kernel's own account of a process, unless it has ended.

    psutil cannot tell shared memory from mapped files, knows no namespaces, and would believe a process that
    names itself "Threads: 1".
    """
    try:
        status = (_PROC / str(pid) / "status").read_text(errors="replace")
    except OSError:
        return None
    rows = (line.partition(":") for line in status.split("\n"))
    facts = {name: value.split() for name, _, value in rows}
    kilobytes = sum(int(facts[name][0]) for name in ("RssAnon", "RssShmem", "VmSwap") if name in facts)
    ids_in_sandboxes = facts["NSpid"][1:]
    return Process(pid, kilobytes * 1024, int(facts["Threads"][0]), is_first=ids_in_sandboxes[-1:] == ["1"])


def _deleted_but_open(processes: list[Process]) -> int:
    """Returns the bytes of the files that are deleted but still open. psutil does not list such files."""
    sizes = {}
    for process in processes:
        with suppress(OSError), os.scandir(_PROC / str(process.id) / "fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if stat.S_ISREG((file := descriptor.stat()).st_mode) and not file.st_nlink:
                        sizes[file.st_dev, file.st_ino] = file.st_blocks * 512
    return sum(sizes.values())
