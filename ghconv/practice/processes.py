"""Runs real ghconv commands as child processes: one that keeps serving, or one on a terminal."""

import json
import os
import pty
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self, TypeVar

from ghconv.domain.errors import GhconvError

T = TypeVar("T")
GHCONV = (sys.executable, "-P", "-m", "ghconv")  # -P: import nothing from the working directory.
_STYLE = re.compile(r"\x1b\[[0-9;]*m")


class ChildProcess:
    """A ghconv command that keeps running, with its log in a file."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        log: Path,
        launch: Callable[..., "subprocess.Popen[bytes]"] = subprocess.Popen,
    ) -> None:
        self._log = log
        with log.open("wb") as file:
            self.process = launch(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def output(self) -> str:
        return self._log.read_text()

    def logged(self, *events: str) -> list[dict[str, Any]]:
        entries = (json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in entries if entry["event"] in events]

    def until(self, found: Callable[[], T | None], what: str, seconds: float = 60) -> T:
        deadline = time.monotonic() + seconds
        while not (result := found()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise GhconvError(f"Gave up waiting for {what}. ghconv said:\n{self.output}".rstrip())
            time.sleep(0.02)
        return result

    def webhook_url(self) -> str:
        return str(self.until(lambda: self.logged("listening"), "ghconv to start")[0]["webhook"])

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(40)


def run_on_a_terminal(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Returns what a command prints for a person, with its colours, and after that its notices.

    In a pipe, ghconv would print for programs.
    """
    ours, theirs = pty.openpty()
    printed = b""
    with TemporaryFile() as notices:  # On a terminal they would come with a spinner.
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=theirs, stderr=notices
        ):
            os.close(theirs)
            with suppress(OSError):  # A closed terminal is an error on Linux.
                while chunk := os.read(ours, 65536):
                    printed += chunk
        os.close(ours)
        notices.seek(0)
        return (printed + notices.read()).decode(errors="replace").replace("\r\n", "\n")


def shown_on_a_terminal(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Returns the text alone, without colours or the spaces that fill its lines."""
    lines = _STYLE.sub("", run_on_a_terminal(command, environment)).splitlines()
    return "\n".join(line.rstrip() for line in lines).strip("\n")
