"""Runs the real `ghconv serve` against a practice GitHub, and carries the webhooks between the two."""

import asyncio
import json
import os
import secrets
import shutil
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection

from ghconv.db.rows import has_row
from ghconv.db.sqlite import Sqlite
from ghconv.db.stores import FILE_NAME
from ghconv.db.tables import effects, events, tasks
from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError
from ghconv.domain.tasks import TaskState
from ghconv.engine.effects import UNDER_WAY
from ghconv.practice.ci import PYTHON_IN_THE_SANDBOX, SANDBOX
from ghconv.practice.github import PracticeGitHub
from ghconv.practice.lines import DemoLine, tool_lines
from ghconv.practice.model import PracticeModel, Script
from ghconv.practice.processes import GHCONV, ChildProcess, shown_on_a_terminal
from ghconv.practice.records import Hook
from ghconv.settings import Settings
from ghconv.settings.draft import recipe
from ghconv.store import effect_kinds
from ghconv.workspace.sandbox.trial import why_no_sandbox

_MOST_RETRIES = 3
_LONGEST_WAIT = 3600  # In seconds. A local model can take many minutes for one turn.


class DemoStage:
    """A practice GitHub and a real `ghconv serve`."""

    def __init__(self, settings: Settings, script: Script, stack: ExitStack) -> None:
        self._stack = stack
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="ghconv-demo-")))
        self.github = stack.enter_context(PracticeGitHub())
        self.repo = self.github.add_repo("acme/widgets", alice="write", bob="write", helper="write")
        self._secret = secrets.token_hex(16)
        self._delivered: list[Hook] = []
        model_url = settings.model_url if settings.model else stack.enter_context(PracticeModel(script)).url
        self.why_no_sandbox = asyncio.run(why_no_sandbox(SANDBOX))
        ours = {
            "sandbox": json.dumps(PYTHON_IN_THE_SANDBOX | {"enabled": not self.why_no_sandbox}),
            "config": os.devnull,
            "state_dir": str(self._folder / "state"),
            "api_url": self.github.api_url,
            "token": self.github.add_token("helper"),
            "webhook_secret": self._secret,
            "handle": "helper",
            "allowed_repos": self.repo.name,
            "sweep_interval": "0",
            "pace_writes": "false",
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
        self._store = stack.enter_context(closing(Sqlite(self._folder / "state" / FILE_NAME, effect_kinds)))

    def restart(self) -> None:
        self._serve.stop()
        self._start()

    def work(self) -> list[DemoLine]:
        """Delivers webhooks until ghconv has nothing left to do. Returns a line for each call of a tool."""
        used = len(self._serve.logged("tool", "ran"))
        self._serve.until(self._has_come_to_rest, "ghconv to finish its work", _LONGEST_WAIT)
        return tool_lines(self._serve.logged("tool", "ran")[used:])

    def command(self, *words: str) -> DemoLine:
        columns = shutil.get_terminal_size((110, 24)).columns - 2  # The output is shown indented.
        shown = shown_on_a_terminal([*GHCONV, *words], self._environment | {"COLUMNS": str(columns)})
        return DemoLine(f"$ ghconv {' '.join(words)}", "", shown, is_markdown=False)

    def redeliver_first_comment(self) -> int:
        """Returns the status with which the webhook is answered."""
        hook = next(hook for hook in self._delivered if hook.event == "issue_comment")
        return hook.deliver(self._url, self._secret)

    def _start(self) -> None:
        child = ChildProcess([*GHCONV, "serve", "--port", "0"], self._environment, self._folder / "serve.log")
        self._serve = self._stack.enter_context(child)
        self._url = child.webhook_url()

    def _has_come_to_rest(self) -> bool:
        # The store is read first, since by the time that a write has ended there, its webhook is queued.
        with self._store.snapshot() as db:
            has_work = _has_work(db)
        self._check_for_failures()
        hooks = self.github.take_hooks()
        for hook in hooks:
            if (status := hook.deliver(self._url, self._secret)) >= 300:
                raise GhconvError(f"The demo's webhook got {status}. ghconv said:\n{self._serve.output}")
        self._delivered += hooks
        return not (has_work or hooks)

    def _check_for_failures(self) -> None:
        """Also ends the demo if its model stays down, where `serve` would go on trying for a day."""
        failed, put_off = self._serve.logged("failed"), self._serve.logged("will be tried again")
        if failed or len(put_off) > _MOST_RETRIES:
            raise GhconvError(f"The demo's request failed: {(failed or put_off)[-1]['error']}")


def _has_work(db: Connection) -> bool:
    """Says whether anything is under way, or is to be tried again. A job that waits is at rest."""
    is_awake = (tasks.c.state != TaskState.WAITING) | (tasks.c.due_at <= now())
    return (
        has_row(db, events, events.c.due_at.is_not(None))
        or has_row(db, tasks, tasks.c.due_at.is_not(None), is_awake)
        or has_row(db, effects, UNDER_WAY)
    )
