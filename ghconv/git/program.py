"""Runs the `git` program, with no setting of the machine's, its user's or a work tree's."""

import asyncio
import os
import resource
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from typing import IO, Self

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import MEGABYTE
from ghconv.event_loop import off_loop
from ghconv.waits import read_up_to

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_MOST_OUTPUT = 64 * MEGABYTE
_MOST_MEMORY = 4096 * MEGABYTE
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
}
_VARIABLES = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C.UTF-8",
}


class GitError(WorkspaceError):
    """Git has ended with an error, or has taken too long."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Git:
    """Runs git in one repository, with the variables and settings that it is given and no others."""

    folder: Path
    """The bare repository, which no sandbox can see."""
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    largest_file: Callable[[], int] = lambda: sys.maxsize
    """Gives the size past which git may write no file, at the time when it is started."""

    def with_variables(self, **variables: Path | str) -> Self:
        return replace(self, variables={**self.variables, **{k: str(v) for k, v in variables.items()}})

    def writing_to(self, folder: Path) -> Self:
        """Returns a git whose new objects go to this folder, so the mirror holds only what GitHub has."""
        (folder / "objects").mkdir(exist_ok=True)
        return self.with_variables(
            GIT_OBJECT_DIRECTORY=folder / "objects",
            GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{self.folder}/objects"',
        )

    async def line(self, *arguments: str, given: bytes = b"") -> str:
        return (await self.run(*arguments, given=given)).decode(errors="replace").strip()

    async def run(
        self,
        *arguments: str,
        given: bytes = b"",
        ok: Sequence[int] = (0,),
        cut_at: int | None = None,
        seconds: float = 120,
        locks: Sequence[int] = (),
    ) -> bytes:
        """Returns what git prints, or with `cut_at` no more than so many bytes of it."""
        limit = cut_at or _MOST_OUTPUT
        with TemporaryFile() as source, TemporaryFile() as complaints:
            source.write(given)
            source.seek(0)
            with self._start(arguments, source, complaints, locks) as process:
                self._limit(process)
                output = await _output_of(process, limit, seconds)
            if output is None:
                raise GitError(f"git {arguments[0]} took over {seconds:g} s")
            if len(output) == limit and not cut_at:
                raise GitError(f"git {arguments[0]} gave over {limit // MEGABYTE} MB")
            if len(output) < limit and process.returncode not in ok:
                complaints.seek(0)
                said = " ".join(complaints.read(10_000).decode(errors="replace").split())
                said = said.replace(str(self.folder.parents[1]), "")
                raise GitError(f"git {arguments[0]} failed: {said[:400]}", process.returncode)
        return output

    def _limit(self, process: Popen[bytes]) -> None:
        """Limits git's memory and files. A fork's commit can be of any size, with billions of files."""
        if sys.platform == "linux":
            for kind, most in (
                (resource.RLIMIT_DATA, _MOST_MEMORY),
                (resource.RLIMIT_FSIZE, self.largest_file()),
            ):
                with suppress(OSError):  # It has ended already, or has a lower limit.
                    resource.prlimit(process.pid, kind, (most, most))

    def _start(
        self, arguments: Sequence[str], source: IO[bytes], complaints: IO[bytes], locks: Sequence[int]
    ) -> Popen[bytes]:
        settings = _SETTINGS | dict(self.settings)
        # Settings go in variables, which unlike arguments are hidden from the machine's other users.
        variables = _VARIABLES | {"GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        variables |= {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.folder)}
        variables |= {"GIT_DIR": str(self.folder), **self.variables}
        if any("\0" in argument for argument in arguments):
            raise GitError("an argument holds a NUL character")
        try:
            return Popen(
                ["git", *arguments],
                stdin=source,
                stdout=PIPE,
                stderr=complaints,
                env=variables,
                cwd=self.variables.get("GIT_WORK_TREE", "/"),
                pass_fds=locks,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise WorkspaceError("the program git is not installed where ghconv runs") from None


async def _output_of(process: Popen[bytes], limit: int, seconds: float) -> bytes | None:
    """Returns what git prints, or `None` if the time ran out. Whatever happens, git has ended by then."""
    assert process.stdout
    output = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                output = await read_up_to(process.stdout.fileno(), limit)
        return output
    finally:
        if output is None or len(output) == limit:
            os.killpg(process.pid, signal.SIGTERM)  # On this signal it takes its lock files away.
        await off_loop(process.wait)
