"""Real ghconv processes that start at once, as forks of one that has already imported everything.

Each has its own id, environment, signals and exit status. A test of how ghconv starts uses `subprocess`.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import ghconv
from ghconv.practice.processes import GHCONV
from tests.support import ROOT

_NOT_PRELOADED = ("__main__", "migrations", "temporal")
_LIBRARIES = (
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore",
    "openai.resources.chat.chat",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "uvloop",
)
_ENVIRONMENT = dict(os.environ)  # No test has changed it yet.


class Fork:
    """Stands in for `subprocess.Popen`, without pipes. It runs ghconv, a Python script or `python -c`."""

    def __init__(self, command, *, env=os.environ, stdin=subprocess.DEVNULL, stdout=1, stderr=2):
        self.args, self.returncode = command, None
        self._line, theirs = socket.socketpair()
        with theirs, Path(os.devnull).open("r+b") as null:
            files = [null if file == subprocess.DEVNULL else file for file in (stdin, stdout, stderr, theirs)]
            socket.send_fds(_server(), [b"."], [f if isinstance(f, int) else f.fileno() for f in files])
        self._line.sendall(json.dumps([list(command), dict(env), str(Path.cwd())]).encode() + b"\n")
        self.pid = self._receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._receive()
            self._line.close()
        return self.returncode

    def send_signal(self, number):
        """Tests call this from other threads too, so it leaves the line to whoever waits."""
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _receive(self):
        return int(self._line.recv(10, socket.MSG_WAITALL))


@cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            cwd=ROOT,
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def _preload():
    """Returns the variables that the imports have set."""
    gc.disable()
    for module in pkgutil.walk_packages(ghconv.__path__, "ghconv."):
        if not any(name in module.name for name in _NOT_PRELOADED):
            import_module(module.name)
    for name in _LIBRARIES:
        with suppress(ImportError):  # A library that has moved costs only time.
            import_module(name)
    import_module("pydantic_ai.messages").ModelMessagesTypeAdapter.dump_json([])  # This builds its schema.
    gc.freeze()
    gc.enable()
    return dict(os.environ.items() - _ENVIRONMENT.items())


def _serve(requests):
    """Returns only in a new process, with what that is to run. The server ends when the tests hang up."""
    lines = {}
    ended, ending = socket.socketpair()
    ending.setblocking(False)
    signal.set_wakeup_fd(ending.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if ended in select.select([requests, ended], [], [])[0]:
            ended.recv(1000)
            _report_endings(lines)
            continue
        _, files, _, _ = socket.recv_fds(requests, 1, 4)
        if not files:
            for pid in lines:
                os.kill(pid, signal.SIGKILL)
            os._exit(0)
        line = socket.socket(fileno=files.pop())
        with line.makefile() as text:
            request = json.loads(text.readline())
        if not (pid := os.fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for standard, file in enumerate(files):
                os.dup2(file, standard)
                os.close(file)
            for connection in (requests, ended, ending, line, *lines.values()):
                connection.close()
            return request
        for file in files:
            os.close(file)
        lines[pid] = line
        _send(line, pid)


def _report_endings(lines):
    for pid in list(lines):
        found, status = os.waitpid(pid, os.WNOHANG)
        if found:
            with lines.pop(pid) as line:
                _send(line, os.waitstatus_to_exitcode(status))


def _send(line, number):
    with suppress(ConnectionError):
        line.sendall(b"%10d" % number)


def _run(command, environment, folder):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # Python set these up for the server's own files.
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    if tuple(command[: len(GHCONV)]) == GHCONV:
        sys.argv = ["ghconv", *command[len(GHCONV) :]]
        runpy.run_module("ghconv", run_name="__main__")
    elif command[1] == "-c":
        sys.argv = ["-c", *command[3:]]
        exec(command[2], {"__name__": "__main__"})
    else:
        sys.argv = command[1:]
        runpy.run_path(command[1], run_name="__main__")


if __name__ == "__main__":
    set_by_imports = _preload()
    command, environment, folder = _serve(socket.socket(fileno=int(sys.argv[1])))
    _run(command, environment | set_by_imports, folder)
