"""Stands in for a CI service: it really runs a commit's tests, and posts the result as a commit status."""

import asyncio
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from tempfile import TemporaryDirectory

from ghconv.domain.files import EXECUTABLE, PLAIN
from ghconv.domain.runs import Run
from ghconv.practice.git import encoded
from ghconv.practice.records import Repo
from ghconv.practice.world import World
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.folders import Layout, hand_over, make_writable
from ghconv.workspace.sandbox.process import run_in

# The tests are run by the Python that runs ghconv, since there may be no other.
PYTHON = f"python3.{sys.version_info.minor} -B"
PYTHON_IN_THE_SANDBOX = {"mounts": [sys.base_prefix], "env": {"PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin"}}
SANDBOX = SandboxSettings.model_validate(PYTHON_IN_THE_SANDBOX)
CHECK_NAME = "tests"
_EVERY_TEST = 'for test in test_*.py; do {python} "$test" || exit; done'
_LONGEST_DESCRIPTION = 140  # GitHub takes no more.


@dataclass(frozen=True)
class CheckResult:
    state: str
    description: str


@dataclass(frozen=True)
class PracticeCI:
    world: World
    repo: Repo
    has_sandbox: bool
    """Without one the tests run on this machine, so it must be given only code that is the demo's own."""

    def has_checked(self, sha: str) -> bool:
        return any(checked == sha for checked, _, _ in self.repo.statuses)

    def check(self, sha: str) -> CheckResult:
        with TemporaryDirectory(prefix="ghconv-demo-ci-") as name:
            make_writable(folder := Path(name))
            self._check_out(sha, folder / "files")
            run = _run_in_a_sandbox(folder) if self.has_sandbox else _run_here(folder / "files")
        if run.passed:
            result = CheckResult("success", "Every test passed")
        else:
            last_line = run.output.strip().rpartition("\n")[2] or f"The run {run.ending}"
            result = CheckResult("failure", last_line[:_LONGEST_DESCRIPTION])
        self.world.set_status(self.repo, sha, CHECK_NAME, result.state, description=result.description)
        return result

    def _check_out(self, sha: str, folder: Path) -> None:
        """Writes a commit's files. Links are left out, since they could lead out of the folder."""
        for path, (mode, text) in self.repo.git.files(sha).items():
            if mode in (PLAIN, EXECUTABLE):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(encoded(text))
        hand_over(folder.rglob("*"))


def _run_in_a_sandbox(folder: Path) -> Run:
    return asyncio.run(run_in(Layout(folder), SANDBOX, _EVERY_TEST.format(python=PYTHON)))


def _run_here(files: Path) -> Run:
    command = _EVERY_TEST.format(python=f"{shlex.quote(sys.executable)} -B -E")
    done = subprocess.run(["/bin/sh", "-c", command], cwd=files, stdout=PIPE, stderr=STDOUT, text=True)
    return Run(command=command, status=done.returncode, stopped=None, output=done.stdout)
