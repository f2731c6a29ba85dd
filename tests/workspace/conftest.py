import pytest

from ghconv.practice.git import HostedGit
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.git import Git
from ghconv.workspace.sandbox.bubblewrap import Layout, make_writable
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.trees import Trees


@pytest.fixture
def hosted():
    """A bare repository that is read where it lies, in place of a mirror."""
    hosted = HostedGit()
    yield hosted
    hosted.bare.close()


@pytest.fixture
def trees(hosted, tmp_path):
    return Trees(Git(hosted.path), tmp_path)


@pytest.fixture
def layout(can_sandbox, tmp_path):
    """An empty checkout."""
    make_writable(tmp_path / "checkout")
    return Layout(tmp_path / "checkout")


@pytest.fixture
def shell(layout, run):
    """Runs a command in a sandbox with these settings."""
    return lambda command, **settings: run(run_in(layout, SandboxSettings(**settings), command))
