"""Runs the host's own programs for work on many files, at which they are far faster than Python."""

import os
import signal
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess, Popen
from tempfile import TemporaryFile

from ghconv.domain.errors import WorkspaceError
from ghconv.event_loop import off_loop


async def output_of(folder: Path, *arguments: str | Path, given: bytes = b"") -> bytes:
    """Runs a program in a folder, with none of our variables, and raises unless it ends well."""
    variables = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    ended = await run_program(folder, arguments, variables, given=given)
    if ended.returncode:
        said = ended.stderr[:300].partition(b"\n")[0].decode(errors="replace").replace(str(folder.parent), "")
        raise WorkspaceError(f"the sandbox's files cannot be handled: {said.strip()}")
    return ended.stdout


async def run_program(
    folder: Path,
    arguments: Sequence[str | Path],
    variables: Mapping[str, str],
    *,
    given: bytes = b"",
    locks: Sequence[int] = (),
) -> CompletedProcess[bytes]:
    """Runs a program, which holds the `locks` too. When this returns or is cancelled, it has ended."""
    with TemporaryFile() as source, TemporaryFile() as output, TemporaryFile() as complaints:
        source.write(given)
        source.seek(0)
        start = partial(Popen, env=variables, cwd=folder, pass_fds=locks, start_new_session=True)
        with start(arguments, stdin=source, stdout=output, stderr=complaints) as process:
            try:
                await off_loop(process.wait)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        complaints.seek(0)
        return CompletedProcess(arguments, process.returncode, output.read(), complaints.read())


async def for_each(folder: Path, paths: Iterable[str], *arguments: str | Path) -> bytes:
    """Runs a program with any number of paths after its arguments. With none, it is not run."""
    if not (given := as_input(paths)):
        return b""
    return await output_of(folder, "xargs", "-0", *arguments, given=given)


def as_input(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def as_paths(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
