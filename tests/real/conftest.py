"""Real servers on loopback, from the folder that scripts/install-real.sh fills."""

import os
import pwd
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from bench.rig import REAL, free_port
from bench.services import Temporal

SERVERS = REAL / "servers" / "bin"
INSTALLED = [str(REAL / "ghconv" / "bin" / "ghconv")]

GITEA_SETTINGS = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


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


class Gitea:
    def __init__(self, api_url, tokens):
        self.api_url, self.tokens = api_url, tokens

    def call(self, login, method, path, **body):
        headers = {"Authorization": f"Bearer {self.tokens[login]}"}
        response = httpx.request(method, self.api_url + path, json=body or None, headers=headers, timeout=30)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def add_repo(self, name):
        self.call("boss", "POST", "/user/repos", name=name, auto_init=True, default_branch="main")
        for login in ("alice", "helper"):
            self.call("boss", "PUT", f"/repos/boss/{name}/collaborators/{login}", permission="write")
        return f"boss/{name}"


@pytest.fixture(scope="session")
def gitea():
    user, port = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid()), free_port()
    with tempfile.TemporaryDirectory(prefix="ghconv-gitea-") as name:
        # Gitea refuses to run as root, and another user may not be able to reach the checkout.
        folder = Path(name)
        shutil.copy(SERVERS / "gitea", folder)
        (folder / "app.ini").write_text(GITEA_SETTINGS.format(user=user.pw_name, folder=folder, port=port))
        options = {"cwd": folder, "env": {"HOME": name, "USER": user.pw_name, "PATH": os.environ["PATH"]}}
        if os.geteuid() == 0:
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (folder, folder / "app.ini"):
                os.chown(path, user.pw_uid, user.pw_gid)
        command = [folder / "gitea", "--config", folder / "app.ini"]

        def run(words):
            return subprocess.check_output([*command, *words.split()], text=True, **options).split()

        run("migrate")
        tokens = {}
        for login in ("boss", "alice", "helper", "outsider"):
            details = f"--email {login}@example.test --random-password --must-change-password=false"
            run(f"admin user create --username {login} {details}")
            tokens[login] = run(f"admin user generate-access-token --username {login} --scopes all --raw")[-1]
        with running([*command, "web"], f"http://127.0.0.1:{port}/api/healthz", folder / "log", **options):
            yield Gitea(f"http://127.0.0.1:{port}/api/v1", tokens)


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
