"""An earlier release of ghconv, taken from the history, that works on a team's settings and store.

It takes seconds to start, so one process, `release_driver.py`, does all that a test asks of it.
"""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from ghconv.domain.clock import now
from tests.support import ROOT
from tests.support.team import SECRET, Result

COMMITS = {"0001": "cf34c24", "0007": "f149920"}
"""For each released store format, the commit that wrote it."""


class Release:
    def __init__(self, team, store_format):
        here, folder, commit = Path(__file__).parent, team.folder / "release", COMMITS[store_format]
        archive = subprocess.run(["git", "archive", commit, "ghconv"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip("the release is not in this checkout's history")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        self._team, self._worker, self._log = team, None, folder / "log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", here / "release_driver.py", store_format],
                env=os.environ | {"PYTHONPATH": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def close(self):
        with self._process:
            self._process.kill()

    def __call__(self, *words):
        """Runs a command, which must succeed."""
        result = Result(*self._do("command", [str(word) for word in words]))
        assert result.code == 0, result.err
        return result

    def hear(self, thread, *, doomed=False):
        """Delivers the queued webhooks, and does what is due in one thread alone.

        With `doomed`, it works in a process that the test is going to `kill`.
        """
        hooks = _signed(self._team.github.take_hooks())
        status = self._do("hear", hooks, thread.repo.name, thread.number, fork=doomed)
        assert status == (-signal.SIGKILL if doomed else None)

    def kill(self):
        os.kill(self._worker, signal.SIGKILL)

    def burst(self, hooks):
        """Delivers webhooks all at once, which leaves them in the spool. Returns their statuses."""
        return self._do("burst", _signed(hooks))

    def keep_store_in(self, url):
        """Has it use PostgreSQL with no Temporal, as `--postgres` does for the current code."""
        self._do("keep_store_in", url)

    def _do(self, *order, fork=False):
        print(json.dumps([now().timestamp(), fork, *order]), file=self._process.stdin, flush=True)
        self._worker = self._read()
        return self._read()

    def _read(self):
        line = self._process.stdout.readline()
        assert line, self._log.read_text()
        return json.loads(line)


def _signed(hooks):
    return [(hook.body.decode(), hook.headers(SECRET)) for hook in hooks]
