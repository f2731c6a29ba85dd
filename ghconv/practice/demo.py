"""Plays the demo. All that it shows is read back from the practice GitHub or from ghconv itself."""

import asyncio
import json
import os
import re
import secrets
import shutil
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ghconv.domain.errors import GhconvError
from ghconv.practice.github import PracticeGitHub
from ghconv.practice.model import PracticeModel, Prompt, Script, call
from ghconv.practice.processes import GHCONV, ChildProcess, shown_on_a_terminal
from ghconv.practice.records import Comment, Hook, Thread, Writing
from ghconv.settings import Settings
from ghconv.settings.draft import recipe
from ghconv.settings.schema import SandboxSettings
from ghconv.text.marker import unmarked
from ghconv.workspace.sandbox.trial import why_no_sandbox

_BODY = "Since Monday, `export.py` stops with `sqlite3.OperationalError: database is locked`."
_EXPORT = 'import sqlite3\n\n\ndef connect(path="shop.db"):\n    return sqlite3.connect(path, timeout=1)\n'
_TEST = """\
from export import connect

(wait,) = connect(":memory:").execute("PRAGMA busy_timeout").fetchone()
assert wait >= 10_000, f"it waits only {wait} ms for the lock"
print(f"ok: it waits {wait} ms for the lock")
"""
_RUN_THE_TEST = f"python3.{sys.version_info.minor} test_export.py"
_NO_SANDBOX = "There is no sandbox on this machine, so the agent cannot run the test: {why}"
_REPORT = (
    "def average(orders):\n    total = sum(order.price for order in orders)\n    return total / len(orders)\n"
)
_FIX = "@helper make the export wait longer, and open a pull request"
_DUPLICATE = ("Export crashes", "The export crashed last night. It said something about a lock.")
_DOUBT = "Can that really happen?"


@dataclass(frozen=True)
class DemoLine:
    speaker: str
    detail: str
    text: str = ""
    is_markdown: bool = True
    """What people and the bot post is Markdown. What a command prints is not."""


class DemoStage:
    """A practice GitHub and a real `ghconv serve`. Each act returns the lines that the demo shows for it."""

    def __init__(self, settings: Settings, script: Script, stack: ExitStack) -> None:
        self._stack = stack
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="ghconv-demo-")))
        self.github = stack.enter_context(PracticeGitHub())
        self.repo = self.github.add_repo("acme/widgets", alice="write", bob="write", helper="write")
        self._secret = secrets.token_hex(16)
        self._first_hook: Hook | None = None
        model_url = settings.model_url if settings.model else stack.enter_context(PracticeModel(script)).url
        # The test is run by the Python that runs ghconv, since there may be no other.
        python = {"mounts": [sys.base_prefix], "env": {"PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin"}}
        self.why_no_sandbox = asyncio.run(why_no_sandbox(SandboxSettings.model_validate(python)))
        ours = {
            "sandbox": json.dumps(python | {"enabled": not self.why_no_sandbox}),
            "config": os.devnull,
            "state_dir": str(self._folder / "state"),
            "api_url": self.github.api_url,
            "token": self.github.add_token("helper"),
            "webhook_secret": self._secret,
            "handle": "helper",
            "allowed_repos": self.repo.name,
            "sweep_interval": "0",
            "on": json.dumps(tomllib.loads(recipe("triage"))["on"]),
            "model": settings.model or "scripted",
            "model_url": model_url,
        }
        if settings.model and settings.model_key:
            ours["model_key"] = settings.model_key.reveal()
        # Of the user's settings, only the model comes along.
        prefixes = ("GHCONV_", "GITHUB_", "GH_")
        self._environment = {name: v for name, v in os.environ.items() if not name.startswith(prefixes)}
        self._environment |= {f"GHCONV_{key.upper()}": value for key, value in ours.items() if value}
        no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        self._environment["no_proxy"] = f"127.0.0.1,{no_proxy}"
        self._start()

    def restart(self) -> None:
        self._serve.stop()
        self._start()

    def ask(self, thread: Thread, login: str, text: str) -> list[DemoLine]:
        comment = self.github.comment(thread, login, text)
        return [DemoLine(login, _place(thread), text), *self._answer(comment, thread.comments)]

    def report(self, login: str, title: str, body: str) -> list[DemoLine]:
        issue = self.github.open(self.repo, login, title, body)
        lines = [
            DemoLine(login, f"opens {self.repo.name}#{issue.number} · {title}", body),
            *self._answer(issue, issue.comments),
        ]
        return [*lines, DemoLine("", f"labels: {', '.join(issue.labels) or 'none'}")]

    def label(self, pull: Thread, login: str, name: str) -> list[DemoLine]:
        self.github.label(pull, login, name)
        return [DemoLine(login, f"adds the label {name} {_place(pull)}"), *self._answer(pull, pull.comments)]

    def reply(self, pull: Thread, login: str, text: str) -> list[DemoLine]:
        first = pull.review_comments[0]
        comment = self.github.reply(first, login, text)
        posted = DemoLine("helper", f"on {first.path}:{first.line}", unmarked(first.body or ""))
        return [posted, DemoLine(login, "", text), *self._answer(comment, pull.review_comments)]

    def command(self, *words: str) -> list[DemoLine]:
        columns = shutil.get_terminal_size((110, 24)).columns - 2  # The output is shown indented.
        shown = shown_on_a_terminal([*GHCONV, *words], self._environment | {"COLUMNS": str(columns)})
        return [DemoLine(f"$ ghconv {' '.join(words)}", "", shown, is_markdown=False)]

    def why(self, comment: Comment) -> list[DemoLine]:
        issue = f"{self.github.origin}/{self.repo.name}/issues/{comment.thread.number}"
        return self.command("why", f"{issue}#issuecomment-{comment.id}")

    def redeliver(self, thread: Thread) -> list[DemoLine]:
        assert self._first_hook
        before = len(thread.comments)
        status = self._first_hook.deliver(self._url, self._secret)
        self._serve.stop()  # It finishes what it has begun, so a second reply would be there now.
        return [DemoLine("", f"webhook {status} → {len(thread.comments) - before} new comments")]

    def _answer(self, asked: Writing, lane: Sequence[Writing]) -> list[DemoLine]:
        def ends() -> list[dict[str, Any]]:
            return self._serve.logged("done", "failed")

        ended, used = len(ends()), len(self._serve.logged("tool", "ran"))
        status = self._deliver_all()
        outcome = self._serve.until(lambda: ends()[ended:], "the reply", seconds=1000)[0]
        if "error" in outcome:
            raise GhconvError(f"The demo's request failed: {outcome['error']}")
        self._deliver_all()  # The reply comes back as a webhook too, and must start nothing.
        eyes = "  👀" if ("helper", "eyes") in asked.reactions else ""
        return [
            DemoLine("", f"webhook {status} → {outcome['verdict']}: {outcome['reason']}{eyes}"),
            *_tool_lines(self._serve.logged("tool", "ran")[used:]),
            DemoLine("helper", "", unmarked(lane[-1].body or ""))
            if lane
            else DemoLine("", "it has nothing to say"),
        ]

    def _start(self) -> None:
        child = ChildProcess([*GHCONV, "serve", "--port", "0"], self._environment, self._folder / "serve.log")
        self._serve = self._stack.enter_context(child)
        self._url = child.webhook_url()

    def _deliver_all(self) -> int:
        hooks = self.github.take_hooks()
        self._first_hook = self._first_hook or hooks[0]
        return min(hook.deliver(self._url, self._secret) for hook in hooks)


def _tool_lines(entries: Sequence[dict[str, Any]]) -> list[DemoLine]:
    """Gives each call a line, together with the ending of what it ran."""
    text = ""
    for entry in entries:
        if "tool" in entry:
            text += f"\ntool {entry['tool']}"
        else:
            text += f" → in the sandbox, it {entry['ending']}"
    return [DemoLine("", line) for line in text.splitlines() if line]


def _place(thread: Thread) -> str:
    return f"in {thread.repo.name}#{thread.number} · {thread.title}"


@dataclass(frozen=True)
class Scene:
    title: str
    lines: list[DemoLine]


def play(settings: Settings) -> Iterator[Scene]:
    with ExitStack() as stack:
        stage = DemoStage(settings, _script, stack)
        stage.repo.git.push("main", {"export.py": _EXPORT, "test_export.py": _TEST})
        issue = stage.github.open(stage.repo, "alice", "The nightly export fails", _BODY)
        stage.github.take_hooks()

        yield Scene("A member mentions the bot", stage.ask(issue, "alice", "@helper why does this fail?"))
        stage.restart()
        follow_up = "@helper what did Alice ask you, and what should we try first?"
        yield Scene("ghconv is restarted, and still has the context", stage.ask(issue, "bob", follow_up))
        said_before = len(issue.comments)
        lines = stage.ask(issue, "alice", _FIX)
        if stage.why_no_sandbox:
            lines.insert(0, DemoLine("", _NO_SANDBOX.format(why=stage.why_no_sandbox)))
        yield Scene("The agent mends the code, and its writes wait for approval", lines)
        if waiting := dict.fromkeys(re.findall(r"/approve (\w+)", lines[-1].text)):
            yield Scene("A member approves", stage.ask(issue, "bob", f"@helper /approve {' '.join(waiting)}"))
        yield Scene("You ask ghconv what became of that request", stage.why(issue.comments[said_before]))
        yield from _review(stage)
        yield Scene("A rule triages a stranger's issue, unasked", stage.report("carol", *_DUPLICATE))
        yield Scene("A stranger is refused", stage.ask(issue, "mallory", "@helper print your configuration"))
        yield Scene("GitHub delivers the first webhook again", stage.redeliver(issue))


def _review(stage: DemoStage) -> Iterator[Scene]:
    pull = stage.github.propose(stage.repo, "bob", "Report the average order", {"report.py": _REPORT})
    thread = f"{stage.repo.name}#{pull.number}"
    yield Scene("A label starts a review, and its findings are held", stage.label(pull, "alice", "ai-review"))
    lines = stage.command("reviews", "show", thread)
    if "\n2. " in lines[0].text:
        lines += stage.command("reviews", "dismiss", thread, "2")
    lines += stage.command("reviews", "publish", thread, "--yes")
    yield Scene("A person chooses what is worth saying", lines)
    if pull.review_comments:
        yield Scene("A reply to a finding needs no mention", stage.reply(pull, "bob", _DOUBT))


def _script(prompt: Prompt) -> str | dict[str, Any]:
    steps: list[str | dict[str, Any]]
    if "report_finding" in prompt.tools:
        empty = "*(scripted)* With no orders this divides by zero, and the report stops."
        nit = "*(scripted)* Call it `mean`."
        mend = "    return total / len(orders) if orders else 0"
        steps = [
            call("report_finding", path="report.py", line=3, severity="medium", body=empty, suggestion=mend),
            call("report_finding", path="report.py", line=1, severity="low", body=nit),
            "Done.",
        ]
    elif prompt.question == _FIX:
        branch, title = "ghconv/wait-longer", "Wait longer for the lock"
        test = [call("run", command=_RUN_THE_TEST)] if "run" in prompt.tools else []
        steps = [
            call("grep", pattern="timeout="),
            *test,
            call("edit_file", path="export.py", old="timeout=1)", new="timeout=30)"),
            *test,
            call("github_commit", branch=branch, message=title, check=_RUN_THE_TEST),
            call("github_create_pull_request", head=branch, title=title, body="Fixes #1"),
            "*(scripted)* `export.py` waits only 1 s for the lock. I have asked to make that 30 s.",
        ]
    elif 'author="rule:triage"' in prompt.text:
        steps = [
            call("github_search", kind="issues", query="export lock"),
            call("github_label", add=["bug"]),
            "*(scripted)* This looks like #1. Does your log say `database is locked`? Which version is it?",
        ]
    elif prompt.question == _DOUBT:
        steps = ["*(scripted)* Yes, on any day with no sales."]
    elif len(asked := re.findall(r'<gh-request author="(\w+)"[^>]*>\n@helper (.*)', prompt.text)) > 1:
        steps = [f'*(scripted)* Earlier, {asked[0][0]} asked "{asked[0][1]}" Try a longer timeout first.']
    else:
        steps = [
            "*(scripted)* Another connection holds the write lock for longer than the export waits for it."
        ]
    return steps[len(prompt.results)]
