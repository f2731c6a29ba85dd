"""Where the demo plays. All that it shows is read back from the practice GitHub or from ghconv itself."""

import os
import secrets
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ghconv.domain.errors import GhconvError
from ghconv.markdown.cleaning import fenced
from ghconv.markdown.marker import unmarked
from ghconv.practice.github import PracticeGitHub
from ghconv.practice.hooks import Hook
from ghconv.practice.model import PracticeModel, Script
from ghconv.practice.records import Thread, Writing
from ghconv.practice.serving import GHCONV, Child
from ghconv.settings import Settings


@dataclass(frozen=True)
class Line:
    speaker: str
    detail: str
    text: str = ""


class Stage:
    def __init__(self, settings: Settings, script: Script, stack: ExitStack) -> None:
        self._stack = stack
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="ghconv-demo-")))
        self.github = stack.enter_context(PracticeGitHub())
        self.repo = self.github.add_repo("acme/widgets", alice="write", bob="write", helper="write")
        self._secret = secrets.token_hex(16)
        self._first_hook: Hook | None = None
        ours = {
            "config": os.devnull,
            "state_dir": str(self._folder / "state"),
            "api_url": self.github.api_url,
            "token": self.github.add_token("helper"),
            "webhook_secret": self._secret,
            "handle": "helper",
            "allowed_repos": self.repo.name,
            "sweep_interval": "0",
            "model": settings.model or "scripted",
            "model_url": settings.model_url
            if settings.model
            else stack.enter_context(PracticeModel(script)).url,
            "model_key": settings.model and settings.model_key and settings.model_key.reveal(),
        }
        # Of the user's settings, only the model comes along.
        self._environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("GHCONV_", "GITHUB_", "GH_"))
        }
        self._environment |= {f"GHCONV_{key.upper()}": value for key, value in ours.items() if value}
        self._environment["no_proxy"] = (
            f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
        )
        self._start()

    def restart(self) -> None:
        self._serve.stop()
        self._start()

    def ask(self, thread: Thread, login: str, text: str) -> list[Line]:
        comment = self.github.comment(thread, login, text)
        return [Line(login, _place(thread), text), *self._answer(comment, thread.comments)]

    def label(self, pull: Thread, login: str, name: str) -> list[Line]:
        self.github.label(pull, login, name)
        return [Line(login, f"adds the label {name} {_place(pull)}"), *self._answer(pull, pull.comments)]

    def reply(self, pull: Thread, login: str, text: str) -> list[Line]:
        first = pull.review_comments[0]
        comment = self.github.reply(first, login, text)
        posted = Line("helper", f"on {first.path}:{first.line}", unmarked(first.body or ""))
        return [posted, Line(login, "", text), *self._answer(comment, pull.review_comments)]

    def command(self, *words: str) -> list[Line]:
        done = subprocess.run(
            [*GHCONV, *words], env=self._environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        return [Line(f"$ ghconv {' '.join(words)}", "", fenced((done.stdout + done.stderr).strip()))]

    def redeliver(self, thread: Thread) -> list[Line]:
        assert self._first_hook
        before = len(thread.comments)
        status = self._first_hook.deliver(self._url, self._secret)
        self._serve.stop()  # It finishes what it has begun, so a second reply would be there now.
        return [Line("", f"webhook {status} → {len(thread.comments) - before} new comments")]

    def _answer(self, asked: Writing, lane: Sequence[Writing]) -> list[Line]:
        def ends() -> list[dict[str, Any]]:
            return self._serve.logged("done", "failed")

        ended, used = len(ends()), len(self._serve.logged("tool"))
        status = self._deliver_all()
        outcome = self._serve.until(lambda: ends()[ended:], "the reply", seconds=1000)[0]
        if "error" in outcome:
            raise GhconvError(f"The demo's request failed: {outcome['error']}")
        self._deliver_all()  # The reply comes back as a webhook too, and must start nothing.
        eyes = "  👀" if ("helper", "eyes") in asked.reactions else ""
        return [
            Line("", f"webhook {status} → {outcome['verdict']}: {outcome['reason']}{eyes}"),
            *(Line("", f"tool {entry['tool']}") for entry in self._serve.logged("tool")[used:]),
            Line("helper", "", unmarked(lane[-1].body or "")),
        ]

    def _start(self) -> None:
        child = Child([*GHCONV, "serve", "--port", "0"], self._environment, self._folder / "serve.log")
        self._serve = self._stack.enter_context(child)
        self._url = child.webhook_url()

    def _deliver_all(self) -> int:
        hooks = self.github.take_hooks()
        self._first_hook = self._first_hook or hooks[0]
        return min(hook.deliver(self._url, self._secret) for hook in hooks)


def _place(thread: Thread) -> str:
    return f"in {thread.repo.name}#{thread.number} · {thread.title}"
