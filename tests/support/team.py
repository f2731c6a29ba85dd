"""A team that runs ghconv: a repository, its people, a settings file, and ways to act as a user would."""

import asyncio
import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
import time
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta

import httpx

from ghconv.app import open_app
from ghconv.cli.logs import log_to_stderr
from ghconv.cli.main import main
from ghconv.domain.tasks import Scope
from ghconv.practice.model import call
from ghconv.practice.serving import GHCONV, ChildProcess
from ghconv.settings import load_settings
from ghconv.text.marker import unmarked
from tests.support.forking import Fork

SECRET = "the-hook-secret"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def run_cli(capfd, *arguments):
    capfd.readouterr()
    code = None
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ending:
        code = ending.code
    return Result(code, *capfd.readouterr())


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ghconv", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}


class Team:
    """alice and bob can write, boss is an admin, vera can triage, and mallory is a stranger."""

    def __init__(self, github, model, folder, capfd):
        self.github, self.model, self.folder, self.capfd = github, model, folder, capfd
        self.people = {"alice": "write", "bob": "write", "boss": "admin", "vera": "triage", "helper": "write"}
        self.repo = github.add_repo("acme/widgets", **self.people)
        github.orgs["acme"] = {"alice", "helper"}
        self.issue = github.open(self.repo, "alice", "The build fails", "It stops at step three.")
        self.issue.created_at -= timedelta(days=1)
        github.take_hooks()
        self.state = folder / "state"
        self.settings = {}
        self._children = 0
        self.configure(
            api_url=github.api_url,
            token=github.add_token("helper"),
            handle="helper",
            allowed_repos=["acme/widgets"],
            webhook_secret=SECRET,
            state_dir=str(self.state),
            model="scripted",
            model_url=model.url,
        )
        os.environ["GHCONV_CONFIG"] = str(folder / "ghconv.toml")

    def configure(self, **changes):
        """`None` takes a setting out."""
        self.settings = {key: value for key, value in (self.settings | changes).items() if value is not None}
        lines = [f"{key} = {toml(value)}\n" for key, value in self.settings.items()]
        (self.folder / "ghconv.toml").write_text("".join(lines))

    def sandbox(self, **settings):
        self.configure(sandbox={"enabled": True} | settings)

    def has_only_programs(self, monkeypatch, *names):
        (folder := self.folder / "bin").mkdir()
        for name in names:
            (folder / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(folder))
        return folder

    def cli(self, *arguments):
        return run_cli(self.capfd, *arguments)

    def start(self, *arguments, command=GHCONV):
        """A real process."""
        self._children += 1
        start = (
            Fork if command[0] == sys.executable else subprocess.Popen
        )  # An installed one has its own Python.
        return ChildProcess(
            [*command, *arguments], os.environ, self.folder / f"child-{self._children}.log", start
        )

    def say(self, login, text, thread=None):
        return self.github.comment(thread or self.issue, login, text)

    def ask(self, login, text, thread=None):
        """Say it, deliver the webhook, and let ghconv do all that is due."""
        comment = self.say(login, text, thread)
        self.hear()
        return comment

    def hear(self, hooks=None):
        """Deliver webhooks, by default all that are queued, and do what is due. Returns their statuses."""
        hooks = self.github.take_hooks() if hooks is None else hooks
        return [r.status_code for r in self.post(*((hook.body, hook.headers(SECRET)) for hook in hooks))]

    def script(self, *calls, then=None):
        """The model makes these calls one by one in each turn, and then posts all that they returned."""

        def answer(prompt):
            done = prompt.results
            return calls[len(done)] if len(done) < len(calls) else then or "\n\n".join(done)

        self.model.script = answer

    def use(self, tool, /, login="alice", thread=None, **arguments):
        """What the model gets back when it calls a tool on someone's behalf."""
        self.script(call(tool, **arguments), then="Done.")
        self.ask(login, "@helper go", thread)
        return self.model.prompts[-1].messages[-1]["content"]

    def do(self, *calls, login="alice", thread=None):
        """What the model gets back from each of these calls, made in one turn."""
        self.script(*calls, then="Done.")
        self.ask(login, "@helper go", thread)
        return self.model.prompts[-1].results

    def approve_all(self, thread=None):
        """Returns the reply."""
        self.ask("bob", f"@helper /approve {' '.join(row['id'] for row in self.approvals())}", thread)
        return self.replies(thread)[-1]

    def approvals(self):
        return self.cli("approvals", "list", "--json").json

    def become_an_app(self, *owners):
        app = self.github.add_app("helper")
        for owner in owners or ["acme"]:
            self.github.install(app, owner)
        self.configure(token=None, handle=None, app_id=app.id, app_private_key=app.pem)
        return app

    def work(self):
        self.post()

    def post(self, *requests, work=True):
        async def serve():
            async with open_app(load_settings()) as app:
                transport = httpx.ASGITransport(app.webhook)
                async with httpx.AsyncClient(transport=transport, base_url="http://ghconv") as client:
                    path = app.settings.webhook_path
                    answers = [
                        await client.post(path, content=body, headers=headers) for body, headers in requests
                    ]
                if work:
                    await app.drain(Scope())
                return answers

        log_to_stderr("info")
        return asyncio.run(serve())

    def replies(self, thread=None, login="helper"):
        ours = (c for c in (thread or self.issue).comments if c.author.login.removesuffix("[bot]") == login)
        return [unmarked(comment.body) for comment in ours]

    def messages(self, thread=None):
        thread = thread or self.issue
        return self.cli("sessions", "show", f"{thread.repo.name}#{thread.number}", "--json").json["messages"]

    def verdicts(self, thread=None):
        return [message["verdict"] for message in self.messages(thread)]

    def requests(self, text=""):
        lines = (f"{request.method} {request.path.removeprefix('/api/v3')}" for request, _ in self.github.log)
        return [line for line in lines if text in line]

    def writes(self):
        """A GraphQL query and git's fetch are POSTs too, and are none."""
        return [
            line
            for line, (request, _) in zip(self.requests(), self.github.log, strict=False)
            if request.method != "GET" and not str((request.json or {}).get("query")).startswith("query")
            if not request.path.endswith("/git-upload-pack")
        ]

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())


def committing(files, branch="ghconv/fix", message="Fix", **more):
    """The calls that write these files, or with `None` delete them, and then commit."""
    changes = (
        call("delete_file", path=path) if text is None else call("write_file", path=path, content=text)
        for path, text in files.items()
    )
    return [*changes, call("github_commit", branch=branch, message=message, **more)]


def stored_then(response):
    """GitHub does what was asked, and then answers as if it had not."""

    def interference(proceed):
        proceed()
        return response

    return interference


def answer_on_a_terminal(command, environment, dialogue):
    """Waits for each pattern and types its answer. Returns the command's exit code."""
    ours, theirs = pty.openpty()
    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with (
        subprocess.Popen(command, **ends, env=environment, start_new_session=True) as process,
        ExitStack() as stack,
    ):
        stack.callback(process.kill)
        for question, answer in dialogue:
            shown = ""
            while not re.search(question, shown, re.DOTALL):
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096).decode(errors="replace")
            while (
                question.endswith(("Its key", "those rights")) and termios.tcgetattr(ours)[3] & termios.ECHO
            ):
                time.sleep(0.01)  # What is typed before the echo is off is thrown away.
            os.write(ours, f"{answer}\n".encode())
        return process.wait(30)
