"""A team that runs ghconv: a repository, its people, a settings file, and ways to act as a user would."""

import asyncio
import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time
from contextlib import ExitStack
from dataclasses import dataclass

import httpx

from ghconv.app import open_app
from ghconv.cli.logs import log_to_stderr
from ghconv.cli.main import main
from ghconv.domain.tasks import Scope
from ghconv.practice.model import call
from ghconv.practice.processes import GHCONV, ChildProcess
from ghconv.settings import load_settings
from tests.support.fork_server import Fork
from tests.support.project import SECRET, Project


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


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


async def post_to(app, requests, *, work):
    """Posts each body with its headers to the webhook, and returns the answers."""
    transport, path = httpx.ASGITransport(app.webhook), app.settings.webhook_path
    async with httpx.AsyncClient(transport=transport, base_url="http://ghconv") as client:
        answers = [await client.post(path, content=body, headers=headers) for body, headers in requests]
    if work:
        await app.drain(Scope())
    return answers


class Team(Project):
    """A project with the whole bot and a model. Each step opens ghconv anew, as a restart would."""

    def __init__(self, github, model, folder, capfd):
        super().__init__(github, folder)
        self.model, self.capfd = model, capfd
        self._children = 0
        self.configure(model="scripted", model_url=model.url)

    def cli(self, *arguments):
        return run_cli(self.capfd, *arguments)

    def start(self, *arguments, command=GHCONV):
        """Starts a real process. An installed ghconv has a Python of its own, and so cannot be a fork."""
        self._children += 1
        launch = Fork if command[0] == sys.executable else subprocess.Popen
        log = self.folder / f"child-{self._children}.log"
        return ChildProcess([*command, *arguments], os.environ, log, launch)

    def ask(self, login, text, thread=None):
        """Says it, delivers the webhook, and lets ghconv do all that is due."""
        comment = self.say(login, text, thread)
        self.hear()
        return comment

    def hear(self, hooks=None):
        """Delivers webhooks, by default all that are queued, and does what is due. Returns their statuses."""
        hooks = self.github.take_hooks() if hooks is None else hooks
        return [r.status_code for r in self.post(*((hook.body, hook.headers(SECRET)) for hook in hooks))]

    def deliver(self, serve):
        """Sends the queued webhooks to a running `serve`. Returns their statuses."""
        return [hook.deliver(serve.webhook_url(), SECRET) for hook in self.github.take_hooks()]

    def script(self, *calls, then=None):
        """The model makes these calls one by one in each turn, and then posts all that they returned."""

        def answer(prompt):
            done = prompt.results
            if len(done) < len(calls):
                return calls[len(done)]
            return then or "\n\n".join(done)

        self.model.script = answer

    def use(self, tool, /, login="alice", thread=None, **arguments):
        """Returns what the model gets back when it calls a tool on someone's behalf."""
        self.script(call(tool, **arguments), then="Done.")
        self.ask(login, "@helper go", thread)
        return self.model.prompts[-1].messages[-1]["content"]

    def do(self, *calls, login="alice", thread=None):
        """Returns what the model gets back from each of these calls, made in one turn."""
        self.script(*calls, then="Done.")
        self.ask(login, "@helper go", thread)
        return self.model.prompts[-1].results

    def approve_all(self, thread=None):
        """Has bob approve all that waits, and returns the bot's reply."""
        self.ask("bob", f"@helper /approve {' '.join(row['id'] for row in self.approvals())}", thread)
        return self.replies(thread)[-1]

    def approvals(self):
        return self.cli("approvals", "list", "--json").json

    def work(self):
        self.post()

    def post(self, *requests, work=True):
        async def serve():
            async with open_app(load_settings()) as app:
                return await post_to(app, requests, work=work)

        log_to_stderr("info")
        return asyncio.run(serve())

    def messages(self, thread=None):
        thread = thread or self.issue
        return self.cli("sessions", "show", f"{thread.repo.name}#{thread.number}", "--json").json["messages"]

    def verdicts(self, thread=None):
        return [message["verdict"] for message in self.messages(thread)]


def committing(files, branch="ghconv/fix", message="Fix", **more):
    """Returns the calls that write these files, or with `None` delete them, and then commit."""
    changes = (
        call("delete_file", path=path) if text is None else call("write_file", path=path, content=text)
        for path, text in files.items()
    )
    return [*changes, call("github_commit", branch=branch, message=message, **more)]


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
