"""Gives a test's state folder a file system of its own."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def mounted_state(tmp_path, options):
    (state := tmp_path / "state").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"{options},mode=700", "tmpfs", state]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system")
    yield
    subprocess.run(["umount", "--lazy", state], check=True)
