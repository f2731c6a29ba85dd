"""Chooses the commit on which `sandbox.setup` runs for a tree, and runs it there once.

`setup` has a way out of the sandbox. So it runs only on a commit of this repository that a member has written
or approved, and what it installs for one branch is given to no other.
"""

import os
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.runs import Run
from ghconv.event_loop import off_loop
from ghconv.git.trees import Change, Trees
from ghconv.text.evidence import paths_text
from ghconv.text.marker import digest
from ghconv.workspace.approved import last_approved_commit
from ghconv.workspace.built import compiled_beside
from ghconv.workspace.checkout import Checkout, in_project
from ghconv.workspace.commands import Commands
from ghconv.workspace.disk import DiskFullError, remove
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.installed import Installed
from ghconv.workspace.locks import alone
from ghconv.workspace.manifests import decides_what_is_installed, is_a_manifest, named_in, setup_key
from ghconv.workspace.origins import Origin, Origins
from ghconv.workspace.programs import as_paths, for_each
from ghconv.workspace.records import load_record, save_record
from ghconv.workspace.sandbox.online import run_setup
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.sources import Sources, Stale, mark_as_unread, sources_of

log = structlog.get_logger()

_FAILURE_SECONDS = 10 * 60
_KEYS_KEPT = 100


class SetupFailedError(WorkspaceError):
    def __init__(self, ending: str, output: str) -> None:
        super().__init__(f"sandbox.setup {ending}, so nothing can be run:\n{output}")
        self.ending, self.output = ending, output


@dataclass(frozen=True)
class Environment:
    """Holds what is installed for some code, and how that code differs from what it was installed for."""

    installed: Installed
    origin: Origin
    """The commit for which it was chosen. `setup` may have run on an earlier one with the same manifests."""
    changes: list[Change]
    """From the commit that `setup` ran on to the code."""
    other_manifests: list[str]
    failure: SetupFailedError | None = None
    """How `setup` has failed on the code's own branch, if that is why the default branch's result is used."""

    @property
    def doubt(self) -> str | None:
        if not self.other_manifests:
            return None
        doubt = f"the dependencies were installed for another version of {paths_text(self.other_manifests)}"
        return f"{doubt}, since `setup` {self.failure.ending} on this branch" if self.failure else doubt


@dataclass(frozen=True)
class Environments:
    commands: Commands
    tries_again: bool = False
    """Says that `setup` runs even if it has only just failed."""

    async def of(self, code: Snapshot) -> Environment | None:
        """Returns what is installed for the code, and runs `setup` first if need be."""
        if not self._setup:
            return None
        default, failure = await self._origins.default_branch(), None
        await self._origins.mirror.require(default.commit)
        if own := await self._own_branch(code, default):
            try:
                return await self._environment(code, own)
            except SetupFailedError as error:
                failure = error  # The agent may well be there to mend that, and needs to run things.
        return replace(await self._environment(code, default), failure=failure)

    async def for_evidence(self, code: Snapshot) -> tuple[Environment | None, Stale]:
        """Also returns the built output that is out of date for the code.

        If the branch itself has changed what `setup` builds from, `setup` runs again. Otherwise, where
        it cannot build offline, no check on that branch would be a plain pass any more.
        """
        if (environment := await self.of(code)) is None:
            return None, Stale()
        installed, origin = environment.installed, environment.origin
        stale = await self._stale(installed, await code.trees.changes(installed.commit, origin.commit))
        if stale.built or stale.rewritten or stale.recipes:
            newer = await self._newer(installed, origin, variant=origin.commit)
            environment = replace(await self._compared(code, origin, newer), failure=environment.failure)
        return environment, await self._stale(environment.installed, environment.changes)

    @property
    def _setup(self) -> str:
        return self.commands.settings.sandbox.setup

    @property
    def _origins(self) -> Origins:
        return self.commands.workspace.origins(self.commands.repo)

    async def _stale(self, installed: Installed, changes: list[Change]) -> Stale:
        if not changes:
            return Stale()
        return await off_loop(lambda: Sources.load(installed.folder).stale_after(changes, self._setup))

    async def _own_branch(self, code: Snapshot, default: Origin) -> Origin | None:
        """Returns the commit under the code on which `setup` is to run, if the default branch will not do."""
        origin = code.origin
        if origin.commit == default.commit or origin.outside or origin.may_be_a_forks:
            return None
        if not await self._needs_other_dependencies(code.trees, default, code.tree):
            return None
        commit = await last_approved_commit(self.commands.workspace, self.commands.repo, origin)
        if commit and await self._needs_other_dependencies(code.trees, default, commit):
            return replace(origin, commit=commit)
        return None

    async def _needs_other_dependencies(self, trees: Trees, default: Origin, tree: str) -> bool:
        """Says whether a tree differs from the default branch in a manifest, or in orders for `setup`."""
        named, changes = named_in(self._setup), await trees.changes(default.commit, tree)
        if any(is_a_manifest(each.path) or each.path in named for each in changes):
            return True
        return (await self._stale(await self._installed(default), changes)).has_other_orders

    async def _environment(self, code: Snapshot, origin: Origin) -> Environment:
        """If the branch itself has changed a file that `setup` took orders from, `setup` runs again."""
        installed = await self._installed(origin)
        since = await code.trees.changes(installed.commit, origin.commit)
        stale = await self._stale(installed, since)
        if stale.has_other_orders:
            orders = [(each.path, each.new and each.new.id) for each in since if each.path in stale.recipes]
            installed = await self._newer(installed, origin, variant=repr(orders))
        return await self._compared(code, origin, installed)

    async def _newer(self, earlier: Installed, origin: Origin, *, variant: str) -> Installed:
        """Returns another result for the same manifests, or the earlier one if `setup` fails."""
        try:
            return await self._installed(origin, variant)
        except SetupFailedError:
            log.info("an earlier result of sandbox.setup is used", repo=self.commands.repo.name)
            return earlier

    async def _compared(self, code: Snapshot, origin: Origin, installed: Installed) -> Environment:
        changes = await code.trees.changes(installed.commit, code.tree)
        others = [each.path for each in changes if decides_what_is_installed(each.path, self._setup)]
        return Environment(installed, origin, changes, others)

    async def _installed(self, origin: Origin, variant: str = "") -> Installed:
        """Returns the result for a commit's branch and manifests. Each `variant` has one of its own."""
        workspace, mirror = self.commands.workspace, self._origins.mirror
        image = await workspace.image(self.commands.repo)
        serves = (
            await self._setup_key(origin.commit),
            image.id if image else None,
            origin.branch or origin.commit,
            variant,
        )
        folder = workspace.folder(f"setup-{self.commands.repo.id}-{digest(repr(serves))}")
        async with alone(folder / "lock"):
            installed = await off_loop(Installed.load, folder)
            # A mirror that was fetched anew lacks a commit that has since been pushed away.
            if installed and (installed.commit == origin.commit or await mirror.commit_id(installed.commit)):
                return installed
            return await self._install_unless_it_has_failed(folder, origin)

    async def _setup_key(self, commit: str) -> str:
        """Returns the key of a commit's manifests. The latest are kept, since each takes long to make."""
        sandbox, git = self.commands.settings.sandbox, self._origins.mirror.git
        file, asked = git.folder.with_name("setup-keys.json"), digest(commit + sandbox.model_dump_json())
        keys = load_record(file)
        if asked not in keys:
            keys[asked] = await off_loop(setup_key, sandbox, await Trees(git).entries(commit, below=True))
            save_record(file, dict(list(keys.items())[-_KEYS_KEPT:]))
        return str(keys[asked])

    async def _install_unless_it_has_failed(self, folder: Path, origin: Origin) -> Installed:
        attempt = digest(origin.commit + self.commands.settings.sandbox.model_dump_json())
        failed = load_record(folder / "failed.json")
        is_recent = failed.get("attempt") == attempt and 0 <= time.time() - failed["at"] < _FAILURE_SECONDS
        if is_recent and not self.tries_again:
            raise SetupFailedError(failed["ending"], failed["output"])
        (folder / "installed.json").unlink(missing_ok=True)
        trees = Trees(self._origins.mirror.git, folder)
        checkout = Checkout(trees.git, folder)
        tracked = list(await trees.entries(origin.commit, below=True))
        code = Snapshot(trees=trees, tree=origin.commit, head=origin.commit, origin=origin)
        if (run := await self._run_setup(checkout, code, tracked)).passed:
            return await _keep(checkout, tracked)
        await checkout.clear()
        output = end_of(run.output)
        log.warning("sandbox.setup failed", repo=self.commands.repo.name, output=output)
        if run.stopped != str(DiskFullError()):
            failure = {"attempt": attempt, "at": time.time(), "ending": run.ending, "output": output}
            save_record(folder / "failed.json", failure)
        raise SetupFailedError(run.ending, output)

    async def _run_setup(self, checkout: Checkout, code: Snapshot, tracked: list[str]) -> Run:
        async def lend_and_start() -> Run:
            await checkout.lend(code.tree)
            await mark_as_unread(checkout, tracked, sandbox.setup)
            layout = await self.commands.layout_with_git(checkout, code)
            # Git reads each file that is as new as its index, so `git status` would make them all sources.
            os.utime(checkout.files / ".git" / "index", (time.time() + 1,) * 2)
            return await self.commands.inspected(checkout, await run_setup(layout, sandbox))

        sandbox = self.commands.settings.sandbox
        log.info("running sandbox.setup", repo=self.commands.repo.name, commit=code.head)
        return await self.commands.run(checkout, sandbox.setup, lend_and_start)


async def _added(checkout: Checkout) -> tuple[str, ...]:
    """Returns what is not tracked. A folder that only happens to hold ignored files is not named whole."""
    options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--ignored=matching")
    rows = as_paths(await checkout.git.with_variables(GIT_OPTIONAL_LOCKS="0").run("status", *options))
    return tuple(row[3:].removesuffix("/") for row in rows if row.startswith(("??", "!!")))


async def _keep(checkout: Checkout, tracked: list[str]) -> Installed:
    """Records what `setup` has left. What it has changed of the commit's own files is undone."""
    (await sources_of(checkout, tracked)).save(checkout.folder)
    difference = checkout.difference
    await checkout.write_again(
        in_project(difference.before.keys() - difference.lasting_folders) & set(tracked)
    )
    # These would outlast their source, and Python takes a folder that holds nothing else for a package.
    compiled = compiled_beside(difference.after, [f"files/{path}" for path in tracked])
    await for_each(checkout.folder, compiled, "rm", "-rf", "--")
    installed = Installed(
        folder=checkout.folder,
        id=secrets.token_hex(8),
        commit=checkout.tree,
        size=max(checkout.growth, 0),
        added=await _added(checkout),
    )
    await off_loop(remove, *(checkout.folder / name for name in ("git", "listing", "index.settled")))
    installed.save()
    return installed
