"""Runs a command on a repository's code: in the work tree, or as evidence on a clean copy of one tree."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.runs import Run
from ghconv.domain.threads import Repo
from ghconv.offloading import off_loop
from ghconv.redaction import redact_lines
from ghconv.settings import Settings
from ghconv.settings.sources import SECRETS, settings_path
from ghconv.workspace.checkout import Checkout
from ghconv.workspace.disk import alone
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.origins import Origin
from ghconv.workspace.sandbox.command import Layout
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.sandbox.setup import run_setup, setup_key
from ghconv.workspace.sandbox.trial import why_no_sandbox
from ghconv.workspace.sandbox.usage import over_disk
from ghconv.workspace.trees import Trees
from ghconv.workspace.workspace import Workspace
from ghconv.workspace.worktree import WorkTree

log = structlog.get_logger()

_LONGEST_COMMAND = 20_000
_working: set[str] = set()
"""The settings with which this process has started a sandbox. A failure is never remembered."""


async def has_sandbox(settings: Settings) -> bool:
    if not settings.sandbox.enabled:
        return False
    if (key := settings.sandbox.model_dump_json()) not in _working:
        if why := await why_no_sandbox(settings.sandbox, settings.state_dir):
            log.warning("there is no sandbox, and so no run", error=why)
            return False
        _working.add(key)
    return True


@dataclass(frozen=True)
class Runner:
    workspace: Workspace
    repo: Repo

    @property
    def settings(self) -> Settings:
        return self.workspace.live.for_repo(self.repo.name)

    async def in_work_tree(self, work: WorkTree, command: str) -> tuple[Run, str | None]:
        """Also returns the tree that the command has left, unless it was stopped."""
        _check_command(command)
        await work.keep_folder()
        checkout = Checkout((await work.trees()).git, work.folder)
        async with alone(checkout.folder / "lock"):  # A worker that was replaced may still be in there.
            run = await self._measured(
                checkout, await self._run(checkout, await work.tree(), work.origin, command)
            )
            if run.stopped:
                await checkout.clear()
                return run, None
            return run, await checkout.take_back()

    async def as_evidence(self, trees: Trees, tree: str, origin: Origin, command: str) -> Run:
        """No ignored or left-over file can help it, and nothing that it writes is kept."""
        _check_command(command)
        async with self.workspace.disk.scratch() as folder:
            # Models like to pipe into `tail`, whose own success would otherwise be the command's.
            run = await self._run(Checkout(trees.git, folder), tree, origin, f"set -o pipefail; {command}")
        return await self._redacted(replace(run, command=command))

    async def lend(self, checkout: Checkout, tree: str, origin: Origin) -> Layout:
        """Makes all ready for a sandbox."""
        if origin.may_be_a_forks and not self.settings.sandbox.forks:
            raise DeniedError(
                "this code is on no branch here, and sandbox.forks does not let a fork's code run"
            )
        installed = await self._installed() if self.settings.sandbox.setup else None
        await checkout.lend(tree)
        return Layout(checkout.folder, installed, private_paths(self.workspace.live.current))

    async def _run(self, checkout: Checkout, tree: str, origin: Origin, command: str) -> Run:
        layout = await self.lend(checkout, tree, origin)
        async with self._slot():
            run = await run_in(layout, self.settings.sandbox, command)
        log.info("ran", ending=run.ending)
        return run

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
        async with self._slot():
            await checkout.lend(commit)
            layout = Layout(checkout.folder, None, private_paths(self.workspace.live.current))
            run = await self._measured(checkout, await run_setup(layout, self.settings.sandbox))
        if not run.passed:
            await checkout.clear()
            log.warning("sandbox.setup failed", repo=self.repo.name, output=end_of(run.output))
            raise WorkspaceError(f"sandbox.setup {run.ending}, so nothing can be run:\n{end_of(run.output)}")
        # Otherwise a file that a thread deletes would show through from below.
        await checkout.remove_tracked_files()

    def _slot(self) -> AbstractAsyncContextManager[int]:
        """Waits until this is one of the few commands that may run at once on this machine."""
        root, count = self.workspace.disk.root, self.workspace.live.current.sandbox.at_once
        return alone(*(root / f"slot-{number}.lock" for number in range(count)))

    async def _measured(self, checkout: Checkout, run: Run) -> Run:
        """A command can end before it is first looked at, so its files are measured once more."""
        try:
            stopped = run.stopped or over_disk(await checkout.disarm(), self.settings.sandbox)
        except OSError:
            stopped = "it made a folder that cannot be measured"
        return await self._redacted(replace(run, stopped=stopped, status=None if stopped else run.status))

    async def _redacted(self, run: Run) -> Run:
        secrets = self.settings.secrets()
        output = await off_loop(redact_lines, run.output, secrets)
        return replace(run, command=redact_lines(run.command, secrets), output=output)


def private_paths(settings: Settings) -> list[Path]:
    """Returns the state folder, the settings and each file that holds a secret."""
    secrets = (
        *(getattr(settings, name) for name in SECRETS),
        *(each.model_key for each in settings.repo.values()),
    )
    files = (*(secret.path for secret in secrets if secret), settings.temporal_tls_key)
    return [settings.state_dir, settings_path(), settings_path().with_name(".env"), *filter(None, files)]


def _check_command(command: str) -> None:
    if not command.strip() or "\0" in command or len(command) > _LONGEST_COMMAND:
        raise DeniedError(f"a command must have 1 to {_LONGEST_COMMAND} characters, and no NUL")
