"""Runs a command with a way out of the sandbox on a clean export, and keeps what it has installed.

`setup` runs there first, so that the command finds its tools. If the command changes a manifest, `setup` runs
once more. A command that only writes a lock file would otherwise leave the old packages to be tested.
"""

import os
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import structlog

from ghconv.domain.runs import Run
from ghconv.text.redaction import redact_lines
from ghconv.workspace.built import is_a_cache
from ghconv.workspace.checkout import Checkout, in_project
from ghconv.workspace.commands import Commands
from ghconv.workspace.disk import will_grow
from ghconv.workspace.environments import keep_installed, sandbox_key
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.installed import OnlineInstall
from ghconv.workspace.manifests import decides_what_is_installed
from ghconv.workspace.programs import as_paths
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.sources import mark_as_unread

log = structlog.get_logger()

Vetting: TypeAlias = Callable[[str], Awaitable[tuple[str, str]]]
"""Is given the tree that a command has left. Returns what may be kept of it, and what the model is told."""


@dataclass(frozen=True)
class OnlineRun:
    """Holds what came of a command. One that was stopped has left no tree and no install."""

    run: Run
    tree: str | None = None
    install: OnlineInstall | None = None
    remark: str = ""


def doubt_about(command: Run, setup: Run | None, *, is_in_no_manifest: bool) -> str | None:
    """Says why a fresh clone may get other dependencies. `setup` is the last run of that, if there is one."""
    if setup is None:
        return None if command.passed else f"the command that installed its dependencies {command.ending}"
    if not setup.passed:
        return f"with these manifests, `setup` {setup.ending}"
    return "`run_online` has installed something that no manifest records" if is_in_no_manifest else None


@dataclass(frozen=True)
class OnlineRunner:
    commands: Commands
    code: Snapshot
    """The files, as a tree. Its `trees` write to the work tree's folder."""
    command: str
    vet: Vetting

    async def run(self) -> OnlineRun:
        """Works in a scratch folder, so that nothing is left of a run that is stopped or killed."""
        work_tree = self.code.trees.folder
        assert work_tree
        async with self.commands.workspace.disk.scratch() as folder:
            export = _Export(self, Checkout(self.code.trees.git, folder))
            run = await self.commands.run(export.checkout, self.command, export.run)
            log.info("ran online", ending=run.ending)
            if run.stopped:
                return OnlineRun(run, remark=export.remark)
            install = OnlineInstall(id=secrets.token_hex(8), command=run.command, doubt=export.doubt)
            tracked = list(await self.code.trees.entries(export.checkout.tree, below=True))
            name = f"{install.id}-{await sandbox_key(self.commands)}"
            await keep_installed(export.checkout, tracked, name, export.changed)
            will_grow(work_tree)
            folder.rename(install.folder_in(work_tree))
            return OnlineRun(run, export.checkout.tree, install, export.remark)


@dataclass
class _Export:
    """Takes one checkout through the steps. It is never settled, so all that they leave is installed."""

    asked: OnlineRunner
    checkout: Checkout
    changed: set[str] = field(default_factory=set)
    """The paths of the tree that the command has changed."""
    doubt: str | None = None
    remark: str = ""

    async def run(self) -> Run:
        checkout, code, commands = self.checkout, self.asked.code, self.asked.commands
        self.changed, self.remark = set(), ""  # A full disk makes it begin again.
        await checkout.lend(code.tree)
        tracked = set(await code.trees.entries(code.tree, below=True))
        await mark_as_unread(checkout, tracked, f"{self._setup}\n{self.asked.command}")
        setup = await self._run_setup(tracked)
        if setup and setup.stopped:
            return self._stopped_by(setup)
        of_setup, before = await self._untracked(), checkout.difference.after
        run = await commands.with_a_way_out(checkout, code, self.asked.command)
        if run.stopped:
            return run
        written = {path for path, entry in checkout.difference.after.items() if before.get(path) != entry}
        await self._take_back(of_setup)
        tracked = set(await code.trees.entries(checkout.tree, below=True))
        has_other_manifests = any(decides_what_is_installed(path, self._setup) for path in self.changed)
        is_in_no_manifest = self._holds_packages(written, tracked) and await self._has_the_usual_manifests()
        if setup and (has_other_manifests or not setup.passed):
            setup = await self._run_setup(tracked)
            if setup and setup.stopped:
                return self._stopped_by(setup)
        if setup and not setup.passed:
            self.remark += self._told_of(setup)
        self.doubt = doubt_about(run, setup, is_in_no_manifest=is_in_no_manifest)
        return run

    @property
    def _setup(self) -> str:
        return self.asked.commands.settings.sandbox.setup

    async def _run_setup(self, tracked: set[str]) -> Run | None:
        """Runs `setup` if there is one, and undoes what it has changed of the tree's own files."""
        if not self._setup:
            return None
        checkout = self.checkout
        run = await self.asked.commands.with_a_way_out(checkout, self.asked.code, self._setup)
        if run.stopped:
            return run
        difference = checkout.difference
        if touched := tracked & in_project(difference.paths - difference.lasting_folders):
            await checkout.write_again(touched)
            return await self.asked.commands.inspected(checkout, run)
        return run

    async def _untracked(self) -> list[str]:
        """Returns what is neither tracked nor ignored. `git status` would read the files to find that."""
        listed = await self.checkout.git.run(
            "ls-files", "-z", "--others", "--exclude-standard", "--directory"
        )
        return [path.removesuffix("/") for path in as_paths(listed)]

    async def _take_back(self, of_setup: list[str]) -> None:
        """Makes the checkout hold the tree that the command has left, as far as that may be kept."""
        checkout, code = self.checkout, self.asked.code
        # Git would read each file that is as new as its index, and so make it a source.
        os.utime(checkout.index, (time.time() + 1,) * 2)
        left = await checkout.read_back(ignoring=of_setup)
        allowed, self.remark = await self.asked.vet(left)
        if allowed != left:
            await checkout.lay_over(allowed)
            await checkout.inspect()
        self.changed = {change.path for change in await code.trees.changes(code.tree, allowed)}

    def _holds_packages(self, written: set[str], tracked: set[str]) -> bool:
        """Says whether the command has written any file outside the tree, but for caches."""
        left = self.checkout.difference.after
        files = (path for path in written if path in left and not left[path].is_folder)
        others = (path for path in files if path.removeprefix("files/") not in tracked)
        return any(not (is_a_cache(path) or "/__pycache__/" in path) for path in others)

    async def _has_the_usual_manifests(self) -> bool:
        commands = self.asked.commands
        default = await commands.workspace.origins(commands.repo).default_branch()
        changes = await self.asked.code.trees.changes(default.commit, self.checkout.tree)
        return not any(decides_what_is_installed(change.path, self._setup) for change in changes)

    def _stopped_by(self, setup: Run) -> Run:
        self.remark = self._told_of(setup)
        return Run(command=self.asked.command, status=None, stopped=f"`setup` {setup.ending}", output="")

    def _told_of(self, setup: Run) -> str:
        output = end_of(redact_lines(setup.output, self.asked.commands.settings.secrets()))
        return f"\nOn these files, `setup` {setup.ending}:\n{output}".rstrip(":\n")
