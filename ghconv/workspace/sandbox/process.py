"""Runs one command in a sandbox, within its limits. When it returns or is cancelled, no process is left."""

import asyncio
import os
import signal
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE, Popen

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import MEGABYTE, as_text
from ghconv.domain.runs import Run
from ghconv.event_loop import off_loop
from ghconv.settings.schema import SandboxSettings
from ghconv.waits import read_up_to, readable
from ghconv.workspace.excerpts import thinned
from ghconv.workspace.sandbox import limits
from ghconv.workspace.sandbox.bubblewrap import command_line
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.usage import Meter, Usage, kills_for_memory

Preparation = Callable[[int], Awaitable[None]]
"""Is given the id of a new sandbox's first process, before anything else runs there."""

_MOST_OUTPUT = 16 * MEGABYTE
_SERVICES_SECONDS = 120
_SENDER = struct.Struct("3i")  # The process, user and group that the kernel names with a message.


async def run_in(
    layout: Layout, settings: SandboxSettings, command: str, prepare: Preparation | None = None
) -> Run:
    """Runs a command in a new sandbox, after `services`. If those fail, the run is stopped and says so."""
    arguments = command_line(settings, layout, "-c", command, reports=True)
    caps, kills = limits.caps_for(settings, layout.checkout), kills_for_memory()
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    with ours, _start(arguments, theirs) as process:
        sandbox = _Running(process, ours, layout, settings, prepare)
        output, log, stopped = await sandbox.follow()
    if not sandbox.meter and not stopped:
        raise _failure_to_start(as_text(log).strip()[:300], layout)
    shown = log if sandbox.services_are_at_fault else output
    text = await off_loop(lambda: as_text(thinned(shown)))
    stopped = stopped or limits.cap_met(
        process.returncode,
        text,
        settings,
        caps,
        started=sandbox.processes_started,
        memory_ran_out=kills_for_memory() > kills,
    )
    return Run(command=command, status=None if stopped else process.returncode, stopped=stopped, output=text)


def _failure_to_start(cause: str, layout: Layout) -> WorkspaceError:
    if layout.image and "/bin/sh" in cause:
        remedy = "Use an image for this machine's processor that has /bin/sh, and bash or BusyBox"
        return WorkspaceError(f"no command can run in sandbox.image: {cause}. {remedy}")
    return WorkspaceError(f"the sandbox did not start: {cause}")


def _start(arguments: list[str], channel: socket.socket) -> Popen[bytes]:
    """Starts bubblewrap with no variables, since its own can be read from inside."""
    with channel:
        process = Popen(
            arguments,
            stdin=channel.fileno(),
            stdout=PIPE,
            stderr=PIPE,
            env={},
            cwd="/",
            start_new_session=True,
        )
    for pipe in (process.stdout, process.stderr):
        assert pipe
        os.fchmod(pipe.fileno(), 0o666)  # Or root's sandbox could not open /dev/stdout.
    return process


@dataclass
class _Running:
    """Follows a sandbox through the steps in `scripts.py`. Each watch returns why it must be stopped."""

    process: Popen[bytes]
    channel: socket.socket
    layout: Layout
    settings: SandboxSettings
    prepare: Preparation | None
    meter: Meter | None = None
    """It is there once the sandbox has started."""
    services_are_at_fault: bool = False
    """Says that `services` has not got ready, or has failed since."""
    processes_started: int = 0
    """It is known once the sandbox has ended by itself."""
    _has_started: asyncio.Event = field(default_factory=asyncio.Event)

    async def follow(self) -> tuple[bytes, bytes, str | None]:
        """Returns what the command has printed, what all else has, and why it was stopped, if it was."""
        assert self.process.stdout
        assert self.process.stderr
        pipes = (self.process.stdout, self.process.stderr)
        output, log = (asyncio.create_task(read_up_to(pipe.fileno(), _MOST_OUTPUT)) for pipe in pipes)
        watching = (self._steps(), self._time(), self._memory_and_processes(), self._disk())
        watches: list[asyncio.Task[str | None]] = [asyncio.create_task(watch) for watch in watching]
        stopped: str | None = "it was cancelled"
        try:
            await asyncio.wait([output, log, *watches], return_when=asyncio.FIRST_COMPLETED)
            stopped = next(filter(None, (watch.result() for watch in watches if watch.done())), None)
            if output.done() and len(output.result()) == _MOST_OUTPUT:
                stopped = f"it printed over {_MOST_OUTPUT // MEGABYTE} MB"
            elif log.done() and len(log.result()) == _MOST_OUTPUT:
                self.services_are_at_fault = True
                stopped = f"sandbox.services printed over {_MOST_OUTPUT // MEGABYTE} MB"
            elif self.meter and not self.processes_started and not stopped:
                stopped = "the sandbox was ended from outside"
        finally:
            for watch in watches:
                watch.cancel()
            self._end(by_force=bool(stopped))
            # One wait covers them all, so that a cancellation here ends the readers before their pipes close.
            # A reader that outlived its pipe would leave the loop deaf to the next file with that number.
            await asyncio.gather(off_loop(self.process.wait), output, log, *watches, return_exceptions=True)
        return output.result(), log.result(), stopped

    def _end(self, *, by_force: bool) -> None:
        """Ends the sandbox's first process and not bubblewrap, which then ends only after all the others."""
        if by_force and self.meter and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.meter.first, signal.SIGKILL)
        self.channel.shutdown(socket.SHUT_RDWR)  # It waits for an answer, as it starts and as it ends.

    async def _steps(self) -> str | None:
        daemons: set[int] = set()
        while True:
            words, sender = await self._report()
            match words:
                case ["started"] if not self.meter:
                    await self._begin(sender)
                case ["ready"] if self.meter:
                    self.services_are_at_fault = False
                    daemons = await off_loop(self.meter.daemons)
                case ["finished", status] if self.meter:
                    if status != "0" or not daemons <= await off_loop(self.meter.daemons):
                        self.services_are_at_fault = True
                        return "a server of sandbox.services ended before the command did"
                case ["ended", status, count] if self.meter and count.isdecimal():
                    self.processes_started = int(count)
                    # A command can fill a folder and end before it is first looked at.
                    usage = Usage(folders=self.meter.folder_sizes())
                    if self.services_are_at_fault:
                        return self._blamed(limits.limit_met(usage, self.settings)) or _services_ended(status)
                    return limits.limit_met(usage, self.settings)
                case _:
                    return None
            with suppress(OSError):
                self.channel.send(b"\n")

    async def _report(self) -> tuple[list[str], int]:
        """Waits for the next report, and returns its words and its sender. At the end there are no words."""
        await readable(self.channel.fileno())
        with suppress(ConnectionError):
            message, details, _, _ = self.channel.recvmsg(100, socket.CMSG_SPACE(_SENDER.size))
            for _, _, sender in details:
                return as_text(message).split(), _SENDER.unpack(sender)[0]
        return [], 0

    async def _begin(self, first: int) -> None:
        self.meter = Meter(first)
        _take_charge(self.meter)
        if self.prepare:
            await self.prepare(first)
        self.services_are_at_fault = bool(self.settings.services)
        self._has_started.set()

    async def _time(self) -> str:
        for_services = min(self.settings.seconds, _SERVICES_SECONDS)
        await asyncio.sleep(for_services)
        if self.services_are_at_fault:
            return (
                f"sandbox.services had not ended after {for_services:g} s. "
                "It must start its servers in the background"
            )
        await asyncio.sleep(self.settings.seconds - for_services)
        return f"it took over {self.settings.seconds:g} s"

    async def _memory_and_processes(self) -> str | None:
        await self._has_started.wait()
        assert self.meter
        return self._blamed(await limits.until_a_limit(self.meter, self.settings))

    async def _disk(self) -> str | None:
        await self._has_started.wait()
        assert self.meter
        return self._blamed(await limits.until_over_disk(self.meter, self.layout, self.settings))

    def _blamed(self, limit: str | None) -> str | None:
        return f"sandbox.services met a limit: {limit}" if limit and self.services_are_at_fault else limit


def _take_charge(meter: Meter) -> None:
    """Makes sure that a sandbox can be measured, and that it is killed first if the machine lacks memory."""
    try:
        meter.root.stat()
        Path(f"/proc/{meter.first}/oom_score_adj").write_text("1000")
    except OSError as error:
        raise WorkspaceError(f"the sandbox cannot be watched: {error}") from None


def _services_ended(status: str) -> str:
    if status == "0":
        return "sandbox.services left its shell before the command could run. It must not use exit or exec"
    return f"sandbox.services failed with exit status {status} before the command could run"
