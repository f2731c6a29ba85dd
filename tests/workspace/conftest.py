import pytest

from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.folders import Layout, make_writable
from ghconv.workspace.sandbox.process import run_in
from tests.git.conftest import hosted, trees

__all__ = ["hosted", "trees"]


@pytest.fixture
def layout(can_sandbox, tmp_path):
    """An empty checkout."""
    make_writable(tmp_path / "checkout")
    return Layout(tmp_path / "checkout")


@pytest.fixture
def shell(layout, run):
    """Runs a command in a sandbox with these settings."""
    return lambda command, **settings: run(run_in(layout, SandboxSettings(**settings), command))
