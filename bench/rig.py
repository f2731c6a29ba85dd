"""A practice GitHub, a scripted model and the settings that lead ghconv to them."""

import os
import socket
import time
from collections import deque
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ghconv.cli.logs import log_to_stderr
from ghconv.practice.processes import GHCONV, ChildProcess
from ghconv.settings import load_settings
from standins.github.server import StandInGitHub
from standins.model import StandInModel

SECRET = "the-hook-secret"
REAL = Path(__file__).parents[1] / ".real"


def reserved_ports():
    """Yields ports that no run beside this one will choose, even while their server is down.

    A run reserves a hundred ports by holding the first of them. They lie below the range of outgoing
    connections, one of which could take a port before its server does.
    """
    with ExitStack() as held:
        for first in range(20000, 30000, 100):
            try:
                held.enter_context(socket.create_server(("127.0.0.1", first)))
            except OSError:
                continue
            yield from range(first + 1, first + 100)


_ports = reserved_ports()


def free_port():
    for port in _ports:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no free port")


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Rig(ExitStack):
    def __init__(self, script=lambda prompt: "Done.", **settings):
        super().__init__()
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="ghconv-bench-")))
        self.github = self.enter_context(StandInGitHub())
        self.github.quota, self.github.log = 10**9, deque(maxlen=5000)
        self.model = self.enter_context(StandInModel(script))
        self.repo = self.github.add_repo("acme/widgets", alice="write", bob="write", helper="write")
        self.settings = {
            "config": os.devnull,
            "state_dir": self.folder / "state",
            "api_url": self.github.api_url,
            "token": self.github.add_token("helper"),
            "handle": "helper",
            "allowed_repos": "acme/*",
            "webhook_secret": SECRET,
            "model": "scripted",
            "model_url": self.model.url,
            "sweep_interval": 0,
            "pace_writes": False,
            "budget__daily_tokens": 10**12,
        } | settings
        self._children = count(1)

    def become_an_app(self):
        app = self.github.add_app("helper")
        self.github.install(app, "acme")
        self.settings |= {"token": None, "handle": None, "app_id": app.id, "app_private_key": app.pem}

    def environment(self, **changes):
        others = {k: v for k, v in os.environ.items() if not k.startswith(("GHCONV_", "GITHUB_", "GH_"))}
        others.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process would compile ghconv anew.
        return others | {
            f"GHCONV_{k.upper()}": str(v) for k, v in (self.settings | changes).items() if v is not None
        }

    def start(self, *arguments, command=GHCONV, **changes):
        log = self.folder / f"child-{next(self._children)}.log"
        return self.enter_context(
            ChildProcess([*command, *map(str, arguments)], self.environment(**changes), log)
        )

    def replies(self, thread):
        return [comment for comment in thread.comments if comment.author.login.startswith("helper")]


def done_after(act):
    """Returns a script for a model that first does this, such as waiting, and then answers."""

    def script(_):
        act()
        return "Done."

    return script


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def settings_of(rig, **changes):
    """Loads the rig's settings, for what is measured in this process."""
    log_to_stderr("error")
    with patch.dict(os.environ, rig.environment(**changes), clear=True):
        return load_settings()
