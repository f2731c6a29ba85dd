"""A real `ghconv serve` on one site, with the commands that its operator would run."""

import math
import os
import subprocess
import time
from contextlib import ExitStack
from itertools import count

from bench.rig import free_port
from ghconv.practice.processes import ChildProcess
from tests.support.project import SECRET, toml


class ServedBot(ExitStack):
    def __init__(self, command, site, model, folder, hears_by="both", **settings):
        """`hears_by` is webhook, sweep or both."""
        super().__init__()
        self.command, self.site, self.folder, self._logs = command, site, folder, count()
        self.port = free_port()
        settings = {
            "api_url": site.api_url,
            "token": site.token,
            "handle": "helper",
            "allowed_repos": [site.repo],
            "webhook_secret": SECRET,
            "sweep_interval": 0 if hears_by == "webhook" else 1,
            "state_dir": str(folder / "state"),
            "model": "scripted",
            "model_url": model.url,
        } | settings
        (folder / "ghconv.toml").write_text("".join(f"{k} = {toml(v)}\n" for k, v in settings.items()))
        written_at = time.time()
        self._environment = os.environ | {"GHCONV_CONFIG": str(folder / "ghconv.toml")}
        if hears_by != "sweep":
            site.add_hook(f"http://127.0.0.1:{self.port}/webhooks/github")
        if hears_by != "webhook":
            assert self.run("sweep").returncode == 0  # What is there before the first sweep is left alone.
        self.start()
        # A forge counts whole seconds, so what happens in this one would seem to come before the rules.
        time.sleep(max(math.ceil(written_at) - time.time(), 0))

    def launch(self):
        serve = [*self.command, "serve", "--port", str(self.port)]
        log = self.folder / f"{next(self._logs)}.log"
        self.child = self.enter_context(ChildProcess(serve, self._environment, log))

    def start(self):
        self.launch()
        self.child.webhook_url()

    def run(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=120)

    def until(self, found, what):
        def look():
            self.site.deliver()
            time.sleep(0.2)
            return found()

        return self.child.until(look, what, seconds=90)

    def reply(self, number, index=0):
        """Waits for the bot's reply with this index in the thread's main comments."""
        return self.until(lambda: self.site.replies(number)[index:], f"reply {index} in #{number}")[0]

    def ask(self, number, text, login="alice"):
        before = len(self.site.replies(number))
        self.site.say(login, number, text)
        return self.reply(number, before)

    def settle(self):
        """Lets a few more sweeps and webhooks come, so that a second answer would show."""
        deadline = time.monotonic() + 3
        self.until(lambda: time.monotonic() > deadline, "time to pass")
