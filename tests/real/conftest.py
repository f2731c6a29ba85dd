"""Real servers on loopback, from the folder that scripts/install-real.sh fills."""

import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from bench.rig import REAL, free_port
from bench.services import Temporal
from tests.real.bot import Bot
from tests.real.gitea import Gitea
from tests.real.sites import GiteaSite

SERVERS = REAL / "servers" / "bin"
INSTALLED = [str(REAL / "ghconv" / "bin" / "ghconv")]


@contextmanager
def running(command, health_url, log, **options):
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_up(health_url):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield process
        finally:
            process.kill()


def is_up(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url).is_success


@pytest.fixture(scope="session")
def gitea():
    with tempfile.TemporaryDirectory(prefix="ghconv-gitea-") as name:
        server = Gitea(Path(name), SERVERS / "gitea", free_port())
        with running(
            server.command("web"), f"{server.url}/api/healthz", Path(name) / "log", **server.options
        ):
            yield server


@pytest.fixture
def on_gitea(gitea):
    return GiteaSite(gitea)


@pytest.fixture
def start_bot(model, tmp_path):
    """Starts the installed `ghconv serve` on a site."""
    with ExitStack() as stack:
        yield lambda site, *more, **settings: stack.enter_context(
            Bot(INSTALLED, site, model, tmp_path, *more, **settings)
        )


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} --ctx-size 8192 --n-predict 48 --temp 0 --jinja --offline"
    command = [SERVERS / "llama-server", "--model", REAL / "model.gguf", *flags.split()]
    with running(command, f"http://127.0.0.1:{port}/health", tmp_path_factory.mktemp("llama") / "log"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture(scope="module")
def temporal():
    with Temporal() as server:
        yield server
