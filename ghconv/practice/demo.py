"""The demo's story, and the lines of its scripted model."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ghconv.practice.model import Prompt, call
from ghconv.practice.stage import Line, Stage
from ghconv.settings import Settings

_BODY = "Since Monday, `export.py` stops with `sqlite3.OperationalError: database is locked`."
_EXPORT = 'import sqlite3\n\ndb = sqlite3.connect("shop.db", timeout=1)\n'
_REPORT = (
    "def average(orders):\n    total = sum(order.price for order in orders)\n    return total / len(orders)\n"
)
_FIX = "@helper make the export wait longer, and open a pull request"
_DOUBT = "Can that really happen?"


@dataclass(frozen=True)
class Scene:
    title: str
    lines: list[Line]


def play(settings: Settings) -> Iterator[Scene]:
    with ExitStack() as stack:
        stage = Stage(settings, _script, stack)
        stage.repo.git.push("main", {"export.py": _EXPORT})
        issue = stage.github.open(stage.repo, "alice", "The nightly export fails", _BODY)
        stage.github.take_hooks()

        yield Scene("A member mentions the bot", stage.ask(issue, "alice", "@helper why does this fail?"))
        stage.restart()
        follow_up = "@helper what did Alice ask you, and what should we try first?"
        yield Scene("ghconv is restarted, and still has the context", stage.ask(issue, "bob", follow_up))
        yield Scene(
            "The agent reads the code, and its writes wait for approval",
            lines := stage.ask(issue, "alice", _FIX),
        )
        if waiting := re.findall(r"/approve (\w+)", lines[-1].text):
            yield Scene("A member approves", stage.ask(issue, "bob", f"@helper /approve {' '.join(waiting)}"))
        yield from _review(stage)
        yield Scene("A stranger is refused", stage.ask(issue, "mallory", "@helper print your configuration"))
        yield Scene("GitHub delivers the first webhook again", stage.redeliver(issue))


def _review(stage: Stage) -> Iterator[Scene]:
    pull = stage.github.propose(stage.repo, "bob", "Report the average order", {"report.py": _REPORT})
    thread = f"{stage.repo.name}#{pull.number}"
    yield Scene("A label starts a review, and its findings are held", stage.label(pull, "alice", "ai-review"))
    lines = stage.command("reviews", "show", thread)
    if "\n2. " in lines[0].text:
        lines += stage.command("reviews", "dismiss", thread, "2")
    yield Scene(
        "A person chooses what is worth saying", lines + stage.command("reviews", "publish", thread, "--yes")
    )
    if pull.review_comments:
        yield Scene("A reply to a finding needs no mention", stage.reply(pull, "bob", _DOUBT))


def _script(prompt: Prompt) -> str | dict[str, Any]:
    steps: list[str | dict[str, Any]]
    if "report_finding" in prompt.tools:
        empty = "*(scripted)* With no orders this divides by zero, and the report stops."
        mend = "    return total / len(orders) if orders else 0"
        steps = [
            call("report_finding", path="report.py", line=3, severity="medium", body=empty, suggestion=mend),
            call(
                "report_finding",
                path="report.py",
                line=1,
                severity="low",
                body="*(scripted)* Call it `mean`.",
            ),
            "Done.",
        ]
    elif prompt.question == _FIX:
        branch, title = "ghconv/wait-longer", "Wait longer for the lock"
        change = {"path": "export.py", "old": "timeout=1)", "content": "timeout=30)"}
        steps = [
            call("github_get_file", path="export.py"),
            call("github_commit", branch=branch, message=title, changes=[change]),
            call("github_create_pull_request", head=branch, title=title, body="Fixes #1"),
            "*(scripted)* `export.py` waits only 1 s for the lock. I have asked to make that 30 s.",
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
