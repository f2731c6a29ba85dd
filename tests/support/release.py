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
from filelock import FileLock

from ghconv.domain.clock import now
from tests.support import ROOT
from tests.support.project import SECRET
from tests.support.team import Result

COMMITS = {"0001": "cf34c24", "0007": "f149920", "0008": "33c4776"}
"""For each released store format, the commit that wrote it."""


class Release:
    def __init__(self, team, store_format, database_url=None):
        """With `database_url`, it keeps its store in PostgreSQL with no Temporal, as `--postgres` does."""
        self.store_format, self._team, self._worker = store_format, team, None
        self._log = team.folder / "release.log"
        code = {"PYTHONPATH": str(_code_of(COMMITS[store_format])), "PYTHONDONTWRITEBYTECODE": ""}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("release_driver.py"), store_format],
                env=os.environ | code,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        if database_url:
            team.state.mkdir(exist_ok=True)
            (team.state / "ghconv.db").touch()  # Without it, `why` would not look for a store.
            self._do("keep_store_in", database_url)

    def close(self):
        with self._process:
            self._process.kill()

    def __call__(self, *words):
        """Runs a command, which must succeed."""
        result = Result(*self._do("command", [str(word) for word in words]))
        assert result.code == 0, result.err
        return result

    def deliver(self, hooks=None):
        """Delivers webhooks all at once, by default those that are queued. Returns their statuses."""
        return self._do("deliver", self._signed(hooks))

    def decide(self, thread):
        """Delivers the queued webhooks, and gives one thread's events their verdicts. It runs no task."""
        self._do("decide", self._signed(), thread.repo.name, thread.number)

    def hear(self, thread, *, doomed=False):
        """Delivers the queued webhooks, and does what is due in one thread alone.

        With `doomed`, it works in a process that the test is going to `kill`.
        """
        status = self._do("hear", self._signed(), thread.repo.name, thread.number, fork=doomed)
        assert status == (-signal.SIGKILL if doomed else None), self._log.read_text()

    def kill(self):
        os.kill(self._worker, signal.SIGKILL)

    def stored(self, query):
        """Returns the values in the first column of a query's rows."""
        return set(self._do("select", query))

    def _signed(self, hooks=None):
        if hooks is None:
            hooks = self._team.github.take_hooks()
        return [(hook.body.decode(), hook.headers(SECRET)) for hook in hooks]

    def _do(self, *order, fork=False):
        print(json.dumps([now().timestamp(), fork, *order]), file=self._process.stdin, flush=True)
        self._worker = self._read()
        return self._read()

    def _read(self):
        line = self._process.stdout.readline()
        assert line, self._log.read_text()
        return json.loads(line)


def _code_of(commit):
    """Returns a folder with a commit's package. It is kept, so that it is compiled only once."""
    (releases := ROOT / ".pytest_cache" / "releases").mkdir(parents=True, exist_ok=True)
    with FileLock(releases / "lock"):
        if not (releases / commit).exists():
            archive = subprocess.run(["git", "archive", commit, "ghconv"], cwd=ROOT, capture_output=True)
            if archive.returncode:
                pytest.skip("the release is not in this checkout's history")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(releases / "unfinished", filter="data")
            (releases / "unfinished").rename(releases / commit)
    return releases / commit
