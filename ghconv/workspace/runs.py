"""Runs a command on a repository's code: in the work tree, or as evidence on a clean copy of one tree."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import structlog

from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.runs import Run
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.git.trees import Trees
from ghconv.places import without_a_place
from ghconv.settings import Settings
from ghconv.settings.sources import settings_path
from ghconv.text.redaction import redact_lines
from ghconv.workspace.checkout import Checkout
from ghconv.workspace.disk import DiskFullError, within_room
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.locks import Slots, alone
from ghconv.workspace.manifests import setup_key
from ghconv.workspace.origins import Origin
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.limits import NOT_MEASURABLE, over_disk
from ghconv.workspace.sandbox.online import run_setup
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.workspace import Workspace
from ghconv.workspace.worktree import WorkTree

log = structlog.get_logger()

_LONGEST_COMMAND = 20_000


@dataclass(frozen=True)
class Sandbox:
    """Runs commands on one repository's code, each in a slot and on top of what `setup` has installed."""

    workspace: Workspace
    repo: Repo
    is_for_a_rule: bool = False

    @property
    def settings(self) -> Settings:
        return self.workspace.live.for_repo(self.repo.name)

    async def in_work_tree(self, work: WorkTree, command: str) -> tuple[Run, str | None]:
        """Runs a command in the work tree. Also returns the tree that it has left, unless it was stopped."""
        _check_command(command)
        await work.keep_folder()
        checkout = Checkout((await work.trees()).git, work.folder)
        async with alone(checkout.folder / "lock"):  # A worker that was replaced may still be in there.
            run = await self._run(checkout, await work.tree(), work.origin, command)
            if not run.stopped:
                try:
                    return run, await within_room(checkout.folder, checkout.take_back)
                except DiskFullError as error:
                    await work.drop_objects()
                    run = replace(run, status=None, stopped=str(error))
            await checkout.clear()
            return run, None

    async def as_evidence(self, code: Snapshot, command: str) -> Run:
        """Runs a command on a clean copy, where no left-over file can help it. Nothing it writes is kept."""
        _check_command(command)
        async with self.workspace.disk.scratch() as folder:
            # Models like to pipe into `tail`, whose own success would otherwise be the command's.
            checkout = Checkout(code.trees.git, folder)
            run = await self._run(checkout, code.tree, code.origin, f"set -o pipefail; {command}")
        return replace(run, command=redact_lines(command, self.settings.secrets()))

    async def lend(self, checkout: Checkout, tree: str, origin: Origin) -> Layout:
        """Puts a tree on disk for a command that the caller starts, and returns the folders for it."""
        self._check_origin(origin)
        layout = await self._slots.for_a_person(partial(self._layout, checkout))
        await self.workspace.disk.grow(partial(checkout.lend, tree), checkout.clear)
        return layout

    async def _run(self, checkout: Checkout, tree: str, origin: Origin, command: str) -> Run:
        # `setup` runs in the same slot. If it waited for its own, a person could be kept behind a rule.
        async def set_up_and_run() -> Run:
            start = partial(run_in, await self._layout(checkout), self.settings.sandbox, command)
            return await self._run_on(checkout, tree, command, start)

        self._check_origin(origin)
        in_a_slot = self._slots.for_a_rule if self.is_for_a_rule else self._slots.for_a_person
        async with without_a_place():
            run = await in_a_slot(set_up_and_run)
        log.info("ran", ending=run.ending)
        return run

    async def _run_on(
        self, checkout: Checkout, tree: str, command: str, start: Callable[[], Awaitable[Run]]
    ) -> Run:
        """Puts a tree on disk and starts a command there, within the room that the disk has."""

        async def lend_and_start() -> Run:
            await checkout.lend(tree)
            return await start()

        try:
            run = await self.workspace.disk.grow(lend_and_start, checkout.clear)
        except DiskFullError as error:
            run = Run(command=command, status=None, stopped=str(error), output="")
        return await self._redacted(await self._measured(checkout, run))

    def _check_origin(self, origin: Origin) -> None:
        if origin.may_be_a_forks and not self.settings.sandbox.forks:
            raise DeniedError(
                "this code is on no branch here, and sandbox.forks does not let a fork's code run"
            )

    async def _layout(self, checkout: Checkout) -> Layout:
        installed = await self._installed() if self.settings.sandbox.setup else None
        return Layout(checkout.folder, installed, private_paths(self.workspace.live.current))

    async def _installed(self) -> Path:
        """Returns the folder that holds what `setup` has left, and runs it first if need be."""
        origins, sandbox = self.workspace.origins(self.repo), self.settings.sandbox
        commit = (await origins.default_branch()).commit
        if commit not in self.workspace.installed:
            await origins.mirror.require(commit)
            async with self.workspace.disk.scratch() as scratch:
                key = setup_key(sandbox, await Trees(origins.mirror.git, scratch).entries(commit, below=True))
            folder = self.workspace.folder(f"setup-{self.repo.id}-{key}")
            async with alone(folder / "lock"):
                if not (folder / "ready").exists():
                    await self._install(Checkout(origins.mirror.git, folder), commit)
                    (folder / "ready").touch()
            self.workspace.installed[commit] = folder
        return self.workspace.installed[commit]

    async def _install(self, checkout: Checkout, commit: str) -> None:
        log.info("running sandbox.setup", repo=self.repo.name)
        sandbox = self.settings.sandbox
        layout = Layout(checkout.folder, None, private_paths(self.workspace.live.current))
        run = await self._run_on(checkout, commit, sandbox.setup, partial(run_setup, layout, sandbox))
        if not run.passed:
            await checkout.clear()
            log.warning("sandbox.setup failed", repo=self.repo.name, output=end_of(run.output))
            raise WorkspaceError(f"sandbox.setup {run.ending}, so nothing can be run:\n{end_of(run.output)}")
        # Otherwise a file that a thread deletes would show through from below.
        await checkout.remove_tracked_files()

    @property
    def _slots(self) -> Slots:
        return Slots(self.workspace.disk.root, self.workspace.live.current.sandbox.at_once)

    async def _measured(self, checkout: Checkout, run: Run) -> Run:
        """Disarms and measures a command's files, since it can end before it is first looked at."""
        try:
            stopped = run.stopped or over_disk(await checkout.disarm(), self.settings.sandbox)
        except OSError:
            stopped = NOT_MEASURABLE
        return replace(run, stopped=stopped, status=None if stopped else run.status)

    async def _redacted(self, run: Run) -> Run:
        secrets = self.settings.secrets()
        output = await off_loop(redact_lines, run.output, secrets)
        return replace(run, command=redact_lines(run.command, secrets), output=output)


def private_paths(settings: Settings) -> list[Path]:
    """Returns the state folder, the settings and each file that holds a secret."""
    files = (*(secret.path for secret in settings.own_secrets), settings.temporal_tls_key)
    return [settings.state_dir, settings_path(), settings_path().with_name(".env"), *filter(None, files)]


def _check_command(command: str) -> None:
    if not command.strip() or "\0" in command or len(command) > _LONGEST_COMMAND:
        raise DeniedError(f"a command must have 1 to {_LONGEST_COMMAND} characters, and no NUL")
