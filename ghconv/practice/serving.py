"""Runs the real `ghconv serve` as a child process."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from ghconv.domain.errors import GhconvError

T = TypeVar("T")

GHCONV = (sys.executable, "-P", "-m", "ghconv")  # -P: import nothing from the working directory.


class ChildProcess:
    """Represents a ghconv command that keeps running, with its log in a file."""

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
