"""Runs a command as a person at a terminal would, since in a pipe ghconv prints for programs."""

import os
import pty
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile

_STYLE = re.compile(r"\x1b\[[0-9;]*m")


def run_on_a_terminal(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Returns what it printed, with its colours, and after that its notices."""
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
