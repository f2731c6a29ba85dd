"""Runs a command as evidence, on a clean copy of one tree, and says what the result stands on.

A clean copy is kept for the next check, once all that was written to it has been undone.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.runs import Run
from ghconv.event_loop import off_loop
from ghconv.text.evidence import paths_text
from ghconv.text.redaction import redact_lines
from ghconv.workspace.checkout import Checkout
from ghconv.workspace.commands import Commands
from ghconv.workspace.disk import within_room
from ghconv.workspace.environments import ONLINE_IS_LOST, Environment, Environments
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.sources import Stale
from ghconv.workspace.throwaway_git import as_committed

# With these, a package manager uses its cache, or gives up at once.
_OFFLINE = {
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "npm_config_offline": "true",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
}


async def run_on_a_clean_copy(commands: Commands, code: Snapshot, command: str) -> Run:
    environment, stale = await Environments(commands).for_evidence(code)
    commit = await as_committed(code)
    code = replace(code, tree=commit, head=commit, merging=None)
    installed, disk = environment.installed if environment else None, commands.workspace.disk
    kind = f"{commands.repo.id}-{installed.id if installed else 'bare'}"
    is_online = bool(environment and environment.online)
    async with disk.borrowed(kind) as folder:
        copy = _CleanCopy(commands, Checkout(code.trees.git, folder, installed), code, stale, is_online)
        run = await commands.run(copy.checkout, command, partial(copy.run, command))
        # A copy of what `run_online` has left would outlast its work tree, and could not be erased with that.
        if not (run.stopped or is_online):
            with suppress(WorkspaceError, OSError):  # The next check then makes a new copy.
                await within_room(folder, copy.checkout.restore)
                disk.give_back(folder, kind)
    run = _standing_on(environment, run) if environment else run
    has_all_it_needs = environment and not environment.doubt
    if not has_all_it_needs and await Environments(commands).has_lost_the_online_install(code):
        return replace(run, doubts=(*run.doubts, ONLINE_IS_LOST), needs_an_install=True)
    return run


@dataclass(frozen=True)
class _CleanCopy:
    commands: Commands
    checkout: Checkout
    code: Snapshot
    stale: Stale
    is_from_run_online: bool

    async def run(self, command: str) -> Run:
        """Runs the command. Output that is out of date is first built again, or left out, or else named."""
        await self._lend()
        if not _must_be_built_again(self.stale, command):
            return await self._check(command)
        if not self.commands.settings.sandbox.setup:
            run = await self._check(command)
            return replace(run, doubts=tuple(filter(None, [await off_loop(self._doubt)])))
        build = await self._build_again()
        if build.passed and await off_loop(self._has_all_been_built):
            return replace(await self._check(command), was_built_again=True)
        if not build.stopped:
            await self.checkout.restore()
        await self._lend()
        run = await self._check(command)
        if doubt := await off_loop(self._doubt):
            output = end_of(redact_lines(build.output, self.commands.settings.secrets()))
            remark = f"\nWith no network, `setup` {build.ending}:\n{output}" if not build.passed else ""
            return replace(run, doubts=(doubt,), remark=remark.rstrip(":\n"))
        return run

    async def _lend(self) -> None:
        # Between checks, the copy holds nothing but a commit that is on the forge.
        installed = self.checkout.installed
        await self.checkout.lend(installed.commit if installed else self.code.origin.commit)
        await self.checkout.lay_over(self.code.tree)
        await self.checkout.leave_out(self.stale.of_tools)

    async def _check(self, command: str) -> Run:
        layout = await self.commands.layout_with_git(self.checkout, self.code)
        # Models like to pipe into `tail`, whose own success would otherwise be the command's.
        run = await run_in(layout, self.commands.settings.sandbox, f"set -o pipefail; {command}")
        return await self.commands.inspected(self.checkout, run)

    async def _build_again(self) -> Run:
        await self.checkout.leave_out({*self.stale.built, *self.stale.packages})
        sandbox = self.commands.settings.sandbox
        offline = sandbox.model_copy(update={"env": sandbox.env | _OFFLINE, "services": ""})
        layout = await self.commands.layout_with_git(self.checkout, self.code)
        return await self.commands.inspected(self.checkout, await run_in(layout, offline, sandbox.setup))

    def _has_all_been_built(self) -> bool:
        """A `setup` of several commands ends well even if the one that builds has failed."""
        return all(map(self._has, (*self.stale.built, *self.stale.packages)))

    def _has(self, path: str) -> bool:
        return os.path.lexists(self.checkout.folder / path)

    def _doubt(self) -> str | None:
        """Says what is in doubt after a check for which `setup` could not run again."""
        stale, maker = self.stale, "`run_online`" if self.is_from_run_online else "`setup`"
        built = [*stale.built, *stale.rewritten]
        if not any(map(self._has, stale.of_tools)):  # Otherwise the check itself has run the build tool.
            built += stale.of_tools
        if built:
            names = [re.sub("^home/", "~/", path).removeprefix("files/") for path in built]
            return f"{maker} built {paths_text(names)} from other source, and could not do so again offline"
        if stale.recipes:
            recipes = paths_text(stale.recipes)
            return f"{maker} ran with another version of {recipes}, and could not run again offline"
        return None


def _must_be_built_again(stale: Stale, command: str) -> bool:
    """Says whether it is worth running `setup` first. A build tool that the command runs needs no help."""
    is_left_to_tools = all(re.search(rf"\b{tool}w?\b", command) for tool in stale.tools)
    return bool(stale.built or stale.rewritten or stale.recipes) or not is_left_to_tools


def _standing_on(environment: Environment, run: Run) -> Run:
    doubts = tuple(filter(None, [environment.doubt, *run.doubts]))
    run = replace(run, doubts=doubts, needs_an_install=bool(environment.other_manifests))
    if environment.online:
        return replace(run, installed_by=environment.online.command)
    return replace(run, setup_on=environment.installed.commit)
