"""A real Gitea, and the ways in which people and a runner reach it."""

import os
import pwd
import shutil
import subprocess
import uuid
from contextlib import contextmanager

import httpx

PASSWORD = "not-a-secret-1"
SETTINGS = """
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
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
"""
SIGNING = """
[repository.signing]
SIGNING_FORMAT = ssh
SIGNING_KEY = {folder}/key.pub
SIGNING_NAME = Gitea
SIGNING_EMAIL = gitea@example.test
CRUD_ACTIONS = always
"""


class GiteaServer:
    """A Gitea with the accounts boss, alice, helper and outsider, whose clock is not in UTC."""

    def __init__(self, folder, program, port, *, signs=False):
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        # Gitea refuses to run as root, and another user may not be able to reach the checkout.
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        shutil.copy(program, folder)
        settings = SETTINGS + SIGNING if signs else SETTINGS
        (folder / "app.ini").write_text(settings.format(user=user.pw_name, folder=folder, port=port))
        variables = {
            "HOME": str(folder),
            "USER": user.pw_name,
            "PATH": os.environ["PATH"],
            "TZ": "Asia/Kolkata",
        }
        self.options = {"cwd": folder, "env": variables}
        if os.geteuid() == 0:
            self.options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (folder, folder / "app.ini"):
                os.chown(path, user.pw_uid, user.pw_gid)
        if signs:
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True, **self.options
            )
        self._run("migrate")
        self.tokens = {}
        for login in ("boss", "alice", "helper", "outsider"):
            details = f"--email {login}@example.test --password {PASSWORD} --must-change-password=false"
            self._run(f"admin user create --username {login} {details}")
            self.tokens[login] = self.new_token(login, "all")

    def command(self, words):
        return [self.folder / "gitea", "--config", self.folder / "app.ini", *words.split()]

    def new_token(self, login, scopes):
        flags = f"--username {login} --token-name {uuid.uuid4().hex} --scopes {scopes} --raw"
        return self._run(f"admin user generate-access-token {flags}").split()[-1]

    def call(self, login, method, path, /, **body):
        headers = {"Authorization": f"Bearer {self.tokens[login]}"}
        response = httpx.request(method, self.api_url + path, json=body or None, headers=headers, timeout=60)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def submit_form(self, login, path, /, **fields):
        """Does what only the web pages can, as a person's browser would."""
        with httpx.Client(base_url=self.url, timeout=60, follow_redirects=True) as browser:
            browser.get("/user/login")
            browser.post("/user/login", data={"user_name": login, "password": PASSWORD, **_csrf(browser)})
            browser.post(path, data=fields | _csrf(browser)).raise_for_status()

    @contextmanager
    def runner(self, repo):
        """Speaks the protocol of Gitea's runner. It gives a function that fails the next job with a log."""
        token = self.call("boss", "POST", f"/repos/{repo}/actions/runners/registration-token")["token"]
        with httpx.Client(base_url=f"{self.url}/api/actions/runner.v1.RunnerService", timeout=60) as client:

            def send(method, **body):
                return client.post(f"/{method}", json=body).raise_for_status().json()

            def fail_next_job(log):
                if task := send("FetchTask").get("task"):
                    rows = [{"time": "2026-01-01T00:00:00Z", "content": line} for line in log.splitlines()]
                    send("UpdateLog", taskId=task["id"], index=0, rows=rows, noMore=True)
                    send("UpdateTask", state={"id": task["id"], "result": "RESULT_FAILURE"})
                return task

            runner = send("Register", name="stand-in", token=token, labels=["any"])["runner"]
            client.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
            yield fail_next_job

    def _run(self, words):
        return subprocess.check_output(self.command(words), text=True, **self.options)


def _csrf(browser):
    return {"_csrf": browser.cookies.get("_csrf", "")}
