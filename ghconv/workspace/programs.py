"""Runs the host's own programs for work on many files, at which they are far faster than Python."""

import os
import signal
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryFile
from typing import IO

from ghconv.domain.errors import WorkspaceError
from ghconv.event_loop import off_loop


async def output_of(folder: Path, *arguments: str | Path, given: bytes = b"") -> bytes:
    """Runs a program in a folder. When this returns or is cancelled, the program has ended."""
    with TemporaryFile() as source, TemporaryFile() as output, TemporaryFile() as complaints:
        source.write(given)
        source.seek(0)
        with _start(folder, arguments, source, output, complaints) as process:
            try:
                await off_loop(process.wait)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            complaints.seek(0)
            said = complaints.readline(300).decode(errors="replace").replace(str(folder.parent), "")
            raise WorkspaceError(f"the sandbox's files cannot be handled: {said.strip()}")
        output.seek(0)
        return output.read()


def _start(
    folder: Path, arguments: Sequence[str | Path], source: IO[bytes], output: IO[bytes], complaints: IO[bytes]
) -> Popen[bytes]:
    variables = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    return Popen(
        arguments,
        stdin=source,
        stdout=output,
        stderr=complaints,
        env=variables,
        cwd=folder,
        start_new_session=True,
    )


async def for_each(folder: Path, paths: Iterable[str], *arguments: str | Path) -> bytes:
    """Runs a program with any number of paths after its arguments. With none, it is not run."""
    if not (given := as_input(paths)):
        return b""
    return await output_of(folder, "xargs", "-0", *arguments, given=given)


def as_input(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def as_paths(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
