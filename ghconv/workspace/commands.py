"""Prepares a checkout for one command, and looks at what the command has left there."""

import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ghconv.domain.runs import Run
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.settings import Settings
from ghconv.settings.sources import settings_path
from ghconv.text.redaction import redact_lines
from ghconv.workspace.checkout import Checkout
from ghconv.workspace.disk import DiskFullError
from ghconv.workspace.history import History
from ghconv.workspace.installed import OnlineInstall
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.image_fetch import login_files
from ghconv.workspace.sandbox.limits import NOT_MEASURABLE, over_disk
from ghconv.workspace.sandbox.with_proxy import run_with_proxy
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.throwaway_git import give_git
from ghconv.workspace.workspace import Workspace


@dataclass(frozen=True)
class Commands:
    """Holds the steps that a command in the work tree, a check and `setup` have in common."""

    workspace: Workspace
    repo: Repo
    online: OnlineInstall | None = None
    """What `run_online` has last installed for the work tree."""

    @property
    def settings(self) -> Settings:
        return self.workspace.live.for_repo(self.repo.name)

    async def history(self) -> History:
        origins = self.workspace.origins(self.repo)
        tip, mirror = (await origins.default_branch()).commit, origins.mirror
        await mirror.require(tip)
        folder = self.workspace.folder(f"history-of-{mirror.git.folder.parent.name}")
        return History(mirror.git, folder, self.repo.default_branch, tip)

    async def layout_with_git(self, checkout: Checkout, code: Snapshot) -> Layout:
        """Gives a checkout that was lent its `.git`, and returns the folders for a command there."""
        await give_git(checkout, await self.history(), code)
        installed_bytes = checkout.installed.size if checkout.installed else 0
        image = await self.workspace.image(self.repo)
        return Layout(checkout.folder, private_paths(self.workspace.live.current), installed_bytes, image)

    async def run(self, checkout: Checkout, command: str, work: Callable[[], Awaitable[Run]]) -> Run:
        """Does the work, which lends the checkout and runs the command, within the room that the disk has."""
        await self.history()  # A fetch finds room for itself, and must not be part of other such work.
        await self.workspace.image(self.repo)
        try:
            run = await self.workspace.disk.grow(work, checkout.clear)
        except DiskFullError as error:
            run = Run(command=command, status=None, stopped=str(error), output="")
        secrets = self.settings.secrets()
        output = await off_loop(redact_lines, run.output, secrets)
        return replace(run, command=redact_lines(command, secrets), output=output)

    async def with_a_way_out(self, checkout: Checkout, code: Snapshot, command: str) -> Run:
        """Runs a command that installs, with the proxy, in a checkout that was lent."""
        layout = await self.layout_with_git(checkout, code)
        # Git reads each file that is as new as its index, so `git status` would make them all sources.
        os.utime(checkout.files / ".git" / "index", (time.time() + 1,) * 2)
        return await self.inspected(checkout, await run_with_proxy(layout, self.settings.sandbox, command))

    async def inspected(self, checkout: Checkout, run: Run) -> Run:
        """Disarms and measures a command's files, since it can end before it is first looked at."""
        if run.stopped:
            return run
        try:
            await checkout.inspect()
            stopped = over_disk(checkout.size, self.settings.sandbox)
        except OSError:
            stopped = NOT_MEASURABLE
        return replace(run, stopped=stopped, status=None if stopped else run.status)


def private_paths(settings: Settings) -> list[Path]:
    """Returns the state folder, the settings and each file that holds a secret."""
    files = (*(secret.path for secret in settings.own_secrets), settings.temporal_tls_key, *login_files())
    return [settings.state_dir, settings_path(), settings_path().with_name(".env"), *filter(None, files)]
