"""The sandbox's own tests pass with an old bubblewrap, also for an ordinary user."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.rig import REAL
from ghconv.workspace.sandbox.folders import NOBODY

pytestmark = pytest.mark.real

PROJECT = Path(__file__).resolve().parents[2]
TESTS = [f"tests/workspace/sandbox/test_{name}.py" for name in ("setup", "bubblewrap", "limits", "services")]
IN_AN_IMAGE = "tests/workspace/sandbox/test_image.py"


def as_an_ordinary_user():
    """Starts a command line. In place of root's home, that user gets only what the tests need."""
    if os.geteuid() != 0:
        return []
    view = ["--dev-bind", "/", "/", "--tmpfs", "/root", "--perms", "1777", "--tmpfs", "/tmp"]
    for needed in (Path(sys.base_prefix), PROJECT, REAL.resolve()):
        if needed.parts[1] in ("root", "tmp"):
            view += [part for folder in reversed(needed.parents[:-2]) for part in ("--dir", folder)]
            view += ["--ro-bind", needed, needed]
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [shutil.which("bwrap"), *view, *user, "env", "HOME=/tmp", "USER=nobody", "LOGNAME=nobody"]


@pytest.mark.parametrize("user", ["root", "an ordinary user"])
@pytest.mark.parametrize(
    "tests",
    [
        pytest.param(["-m", "not slow and not real", *TESTS], id="on the machine"),
        pytest.param(["-m", "real", IN_AN_IMAGE], id="in an image"),
        pytest.param(["-m", "ci", IN_AN_IMAGE, "-k", "setup"], id="setup alone", marks=pytest.mark.ci),
    ],
)
def test_the_sandbox_works(can_sandbox, user, tests):
    if user == "root" and os.geteuid() != 0:
        pytest.skip("the tests do not run as root")
    assert (REAL / "bubblewrap/bwrap").exists(), "run scripts/install-real.sh images old_bubblewrap"
    start = [] if user == "root" else as_an_ordinary_user()
    variables = {"PATH": f"{REAL.resolve()}/bubblewrap:/usr/local/bin:/usr/bin:/bin", "CI": "true"}
    run = {"cwd": PROJECT, "env": variables, "capture_output": True, "text": True}
    version = subprocess.run([*start, "env", "bwrap", "--version"], check=True, **run).stdout.strip()
    if not version.startswith(("bubblewrap 0.8.", "bubblewrap 0.9.")):
        pytest.skip(f"the oldest that this distribution has is {version}")
    pytest_there = [*start, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    ended = subprocess.run([*pytest_there, *tests], **run)
    assert ended.returncode == 0, ended.stdout + ended.stderr
