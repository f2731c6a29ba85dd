"""Runs one command in a sandbox, within its limits. When it returns or is cancelled, no process is left."""

import asyncio
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import as_text
from ghconv.domain.runs import Run
from ghconv.offloading import off_loop
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.excerpts import thinned
from ghconv.workspace.pipes import read_up_to
from ghconv.workspace.room import MEGABYTE
from ghconv.workspace.sandbox.command import Layout, command_line
from ghconv.workspace.sandbox.usage import descendants, limit_passed

_MOST_OUTPUT = 16 * MEGABYTE
_WATCH_SECONDS = 0.2


async def run_in(layout: Layout, settings: SandboxSettings, command: str, share: Sequence[int] = ()) -> Run:
    """`share` are descriptors that the command inherits."""
    with _start(command_line(settings, layout, "-c", command), share) as process:
        output, stopped = await _follow(process, layout, settings)
    if not output.startswith(b"\n") and not stopped:
        raise WorkspaceError(f"the sandbox did not start: {as_text(output).strip()[:300]}")
    text = await off_loop(lambda: as_text(thinned(output)[1:]))
    return Run(command=command, status=None if stopped else process.returncode, stopped=stopped, output=text)


def _start(arguments: list[str], share: Sequence[int]) -> Popen[bytes]:
    """The launcher's own variables can be read from inside, so it is given none."""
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
        if limit := await off_loop(limit_passed, root, layout.checkout, settings):
            return limit
        pause = max(_WATCH_SECONDS, 3 * (time.monotonic() - began))  # A large tree is measured less often.
    return f"it took over {settings.seconds:g} s"


def _kill(process: Popen[bytes]) -> None:
    """Kills the sandbox's first process and not bubblewrap, which then ends only after all the others."""
    while process.poll() is None:
        for first in (each for each in descendants(process.pid) if each.is_first):
            with suppress(ProcessLookupError):
                os.kill(first.id, signal.SIGKILL)
        time.sleep(0.01)
