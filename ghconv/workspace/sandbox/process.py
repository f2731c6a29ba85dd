"""Runs one command in a sandbox, within its limits. When it returns or is cancelled, no process is left."""

import asyncio
import os
import signal
import stat
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import MEGABYTE, as_text
from ghconv.domain.runs import Run
from ghconv.event_loop import off_loop
from ghconv.settings.schema import SandboxSettings
from ghconv.waits import read_up_to
from ghconv.workspace.disk import size_of, walk
from ghconv.workspace.excerpts import thinned
from ghconv.workspace.sandbox.bubblewrap import command_line
from ghconv.workspace.sandbox.folders import Layout

_MOST_OUTPUT = 16 * MEGABYTE
_WATCH_SECONDS = 0.2
_PROC = Path("/proc")
NOT_MEASURABLE = "it made a folder that cannot be measured"


async def run_in(layout: Layout, settings: SandboxSettings, command: str, share: Sequence[int] = ()) -> Run:
    """Runs a command in a new sandbox. It inherits the descriptors in `share`."""
    with _start(command_line(settings, layout, "-c", command), share) as process:
        output, stopped = await _follow(process, layout, settings)
    if not output.startswith(b"\n") and not stopped:
        raise WorkspaceError(f"the sandbox did not start: {as_text(output).strip()[:300]}")
    text = await off_loop(lambda: as_text(thinned(output)[1:]))
    return Run(command=command, status=None if stopped else process.returncode, stopped=stopped, output=text)


def _start(arguments: list[str], share: Sequence[int]) -> Popen[bytes]:
    """Starts bubblewrap with no variables, since its own can be read from inside."""
    process = Popen(
        arguments,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=STDOUT,
        env={},
        cwd="/",
        pass_fds=share,
        start_new_session=True,
    )
    assert process.stdout
    os.fchmod(process.stdout.fileno(), 0o666)  # Or root's sandbox could not open /dev/stdout.
    return process


async def _follow(
    process: Popen[bytes], layout: Layout, settings: SandboxSettings
) -> tuple[bytes, str | None]:
    """Returns what was printed, and the limit at which the command was stopped, if it was."""
    assert process.stdout
    reading = asyncio.create_task(read_up_to(process.stdout.fileno(), _MOST_OUTPUT))
    watching = asyncio.create_task(_until_a_limit(process.pid, layout, settings))
    stopped: str | None = "it was cancelled"
    try:
        await asyncio.wait([reading, watching], return_when=asyncio.FIRST_COMPLETED)
        if not reading.done():
            stopped = watching.result()
        elif len(reading.result()) == _MOST_OUTPUT:
            stopped = f"it printed over {_MOST_OUTPUT // MEGABYTE} MB"
        else:
            stopped = None
    finally:
        watching.cancel()
        await off_loop(_kill if stopped else Popen.wait, process)
        output = await reading
    return output, stopped


async def _until_a_limit(root: int, layout: Layout, settings: SandboxSettings) -> str:
    deadline, pause = time.monotonic() + settings.seconds, _WATCH_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        began = time.monotonic()
        if limit := await off_loop(_limit_passed, root, layout.checkout, settings):
            return limit
        pause = max(_WATCH_SECONDS, 3 * (time.monotonic() - began))  # A large tree is measured less often.
    return f"it took over {settings.seconds:g} s"


def _kill(process: Popen[bytes]) -> None:
    """Kills the sandbox's first process and not bubblewrap, which then ends only after all the others."""
    while process.poll() is None:
        for first in (each for each in _descendants(process.pid) if each.is_first):
            with suppress(ProcessLookupError):
                os.kill(first.id, signal.SIGKILL)
        time.sleep(0.01)


@dataclass(frozen=True)
class _Process:
    id: int
    memory: int
    threads: int
    is_first: bool
    """Says that it is process 1 of a sandbox, with which all the others end."""


def _descendants(root: int) -> list[_Process]:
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


def _limit_passed(root: int, checkout: Path, settings: SandboxSettings) -> str | None:
    """Names a limit that the processes under `root` have passed together. The kernel counts one at a time."""
    processes = _descendants(root)
    if sum(process.threads for process in processes) >= settings.processes:
        return f"it started {settings.processes} processes and threads"
    if sum(process.memory for process in processes) > settings.memory_mb * MEGABYTE:
        return f"it used over {settings.memory_mb} MB of memory"
    try:
        size = sum(size_of(entry) for name in ("files", "home") for entry in walk(checkout / name))
    except OSError:
        return NOT_MEASURABLE
    return over_disk(size + _deleted_but_open(processes), settings)


def over_disk(size: int, settings: SandboxSettings) -> str | None:
    return f"it used over {settings.disk_mb} MB of disk" if size >= settings.disk_mb * MEGABYTE else None


def _measure(pid: int) -> _Process | None:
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
    return _Process(pid, kilobytes * 1024, int(facts["Threads"][0]), is_first=ids_in_sandboxes[-1:] == ["1"])


def _deleted_but_open(processes: list[_Process]) -> int:
    """Returns the bytes of the files that are deleted but still open. psutil does not list such files."""
    sizes = {}
    for process in processes:
        with suppress(OSError), os.scandir(_PROC / str(process.id) / "fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if stat.S_ISREG((file := descriptor.stat()).st_mode) and not file.st_nlink:
                        sizes[file.st_dev, file.st_ino] = file.st_blocks * 512
    return sum(sizes.values())
