"""Real servers on loopback, from the folder that scripts/install-real.sh fills."""

import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from bench.rig import REAL, free_port
from bench.services import Temporal
from tests.real.bot import ServedBot
from tests.real.gitea import GiteaServer
from tests.real.programs import INSTALLED, running
from tests.real.sites import GiteaSite


@contextmanager
def running_gitea(*, signs):
    with tempfile.TemporaryDirectory(prefix="ghconv-gitea-") as name:
        server = GiteaServer(Path(name), REAL / "gitea/bin/gitea", free_port(), signs=signs)
        with running(
            server.command("web"), f"{server.url}/api/healthz", Path(name) / "log", **server.options
        ):
            yield server


@pytest.fixture(scope="session")
def gitea():
    with running_gitea(signs=False) as server:
        yield server


@pytest.fixture(scope="module")
def signing_gitea():
    if not shutil.which("ssh-keygen"):
        pytest.skip("Gitea signs with ssh-keygen, which is not installed.")
    with running_gitea(signs=True) as server:
        yield server


@pytest.fixture
def on_gitea(gitea):
    return GiteaSite(gitea)


@pytest.fixture
def start_bot(model, tmp_path):
    """Starts the installed `ghconv serve` on a site."""
    with ExitStack() as stack:
        yield lambda site, *more, **settings: stack.enter_context(
            ServedBot(INSTALLED, site, model, tmp_path, *more, **settings)
        )


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} --ctx-size 8192 --n-predict 48 --temp 0 --jinja --offline"
    command = [REAL / "llama/bin/llama-server", "--model", REAL / "model.gguf", *flags.split()]
    with running(command, f"http://127.0.0.1:{port}/health", tmp_path_factory.mktemp("llama") / "log"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture(scope="module")
def temporal():
    with Temporal() as server:
        yield server
