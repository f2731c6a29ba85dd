"""Runs a command with a way out of the sandbox on a clean export, and keeps what it has installed.

`setup` runs there first, so that the command finds its tools. A command can then install anything, whatever
the manifests say. So it is either followed by `setup` alone on a new export, or its install is in doubt.
"""

import os
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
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
from ghconv.workspace.listing import Entry
from ghconv.workspace.manifests import decides_what_is_installed
from ghconv.workspace.programs import as_paths
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.sources import mark_as_unread

log = structlog.get_logger()

Vetting: TypeAlias = Callable[[str], Awaitable[tuple[str, str]]]
"""Is given the tree that a command has left. Returns what may be kept of it, and what the model is told."""

_INSTALLED_ANEW = (
    "\n`setup` then ran on a fresh copy of the files. Whatever else the command had installed is gone."
)


@dataclass(frozen=True)
class OnlineResult:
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


async def run_on_an_export(commands: Commands, code: Snapshot, command: str, vet: Vetting) -> OnlineResult:
    """Works in a scratch folder, so that nothing is left of a run that is stopped or killed.

    `code` has the files as a tree, and its `trees` write to the work tree's folder.
    """
    work_tree = code.trees.folder
    assert work_tree
    async with commands.workspace.disk.scratch() as folder:
        checkout = Checkout(code.trees.git, folder)
        export = _Export(commands, code, command, vet, checkout)
        run = await commands.run(checkout, command, export.run)
        log.info("ran online", ending=run.ending)
        if run.stopped:
            return OnlineResult(run, remark=export.remark)
        install = OnlineInstall(id=secrets.token_hex(8), command=run.command, doubt=export.doubt)
        name = f"{install.id}-{await sandbox_key(commands)}"
        await keep_installed(checkout, list(await export.tracked()), name, export.changed)
        will_grow(work_tree)
        folder.rename(install.folder_in(work_tree))
        return OnlineResult(run, checkout.tree, install, export.remark)


@dataclass
class _Export:
    """Takes one checkout through the steps. It is never settled, so all that they leave is installed."""

    commands: Commands
    code: Snapshot
    command: str
    vet: Vetting
    checkout: Checkout
    changed: set[str] = field(default_factory=set)
    """The paths of the tree that the command has changed since the files were exported."""
    doubt: str | None = None
    remark: str = ""

    async def run(self) -> Run:
        self.remark = ""  # A full disk makes it begin again.
        await self._export(self.code.tree, read_by=f"{self._setup}\n{self.command}")
        setup = await self._run_setup()
        if setup and setup.stopped:
            return self._stopped_by(setup)
        of_setup, before = await self._untracked(), self.checkout.difference.after
        run = await self.commands.with_a_way_out(self.checkout, self.code, self.command)
        if run.stopped:
            return run
        written = _files_that_differ(before, self.checkout.difference.after)
        await self._take_back(of_setup)
        has_installed = await self._holds_packages(written)
        if setup and await self._must_install_anew(written, has_installed=has_installed):
            await self._export(self.checkout.tree, read_by=self._setup)
            setup, has_installed = await self._run_setup(), False
            self.remark += _INSTALLED_ANEW
        elif setup and not setup.passed:  # The command may have brought what it lacked.
            setup = await self._run_setup()
        if setup and setup.stopped:
            return self._stopped_by(setup)
        if setup and not setup.passed:
            self.remark += self._told_of(setup)
        self.doubt = doubt_about(run, setup, is_in_no_manifest=has_installed)
        return run

    async def tracked(self) -> set[str]:
        return set(await self.code.trees.entries(self.checkout.tree, below=True))

    @property
    def _setup(self) -> str:
        return self.commands.settings.sandbox.setup

    async def _export(self, tree: str, *, read_by: str) -> None:
        """Leaves nothing in the checkout but a tree's files."""
        self.changed = set()
        await self.checkout.clear()
        await self.checkout.lend(tree)
        await mark_as_unread(self.checkout, await self.tracked(), read_by)

    async def _run_setup(self) -> Run | None:
        """Runs `setup` if there is one, and undoes what it has changed of the tree's own files."""
        if not self._setup:
            return None
        checkout = self.checkout
        run = await self.commands.with_a_way_out(
            checkout, replace(self.code, tree=checkout.tree), self._setup
        )
        if run.stopped:
            return run
        difference = checkout.difference
        if touched := await self.tracked() & in_project(difference.paths - difference.lasting_folders):
            await checkout.write_again(touched)
            return await self.commands.inspected(checkout, run)
        return run

    async def _untracked(self) -> list[str]:
        """Returns what is neither tracked nor ignored. `git status` would read the files to find that."""
        listed = await self.checkout.git.run(
            "ls-files", "-z", "--others", "--exclude-standard", "--directory"
        )
        return [path.removesuffix("/") for path in as_paths(listed)]

    async def _take_back(self, of_setup: list[str]) -> None:
        """Makes the checkout hold the tree that the command has left, as far as that may be kept."""
        checkout, code = self.checkout, self.code
        # Git would read each file that is as new as its index, and so make it a source.
        os.utime(checkout.index, (time.time() + 1,) * 2)
        left = await checkout.read_back(ignoring=of_setup)
        allowed, self.remark = await self.vet(left)
        if allowed != left:
            await checkout.lay_over(allowed)
            await checkout.inspect()
        self.changed = {change.path for change in await code.trees.changes(code.tree, allowed)}

    async def _holds_packages(self, written: set[str]) -> bool:
        """Says whether the command has written or removed any file outside the tree, but for caches."""
        own = await self.tracked() | self.changed
        others = (path for path in written if path.removeprefix("files/") not in own)
        return any(not (is_a_cache(path) or "/__pycache__/" in path) for path in others)

    async def _must_install_anew(self, written: set[str], *, has_installed: bool) -> bool:
        """Says whether `setup` alone is to decide what is installed.

        It is if the manifests are new, since those are what is to be tested. It is too if the command has
        only changed files of the tree, from which `setup` may have built something.
        """
        unseen = await self.code.trees.changes(self.code.head, self.code.tree)
        paths = self.changed.union(change.path for change in unseen)
        if any(decides_what_is_installed(path, self._setup) for path in paths):
            return bool(written or self.changed)
        return bool(self.changed) and not has_installed

    def _stopped_by(self, setup: Run) -> Run:
        self.remark = self._told_of(setup)
        return Run(command=self.command, status=None, stopped=f"`setup` {setup.ending}", output="")

    def _told_of(self, setup: Run) -> str:
        output = end_of(redact_lines(setup.output, self.commands.settings.secrets()))
        return f"\nOn these files, `setup` {setup.ending}:\n{output}".rstrip(":\n")


def _files_that_differ(before: dict[str, Entry], after: dict[str, Entry]) -> set[str]:
    return {path for path, entry in before.items() ^ after.items() if not entry.is_folder}
