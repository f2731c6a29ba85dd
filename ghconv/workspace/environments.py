"""Chooses the commit on which `sandbox.setup` runs for a tree, and runs it there once.

`setup` has a way out of the sandbox. So it runs only on a commit of this repository that a member has written
or approved, and what it installs for one branch is given to no other. A work tree for which
`run_online` has installed something gets that instead.
"""

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.runs import Run
from ghconv.event_loop import off_loop
from ghconv.git.program import GitError
from ghconv.git.trees import Change, Trees
from ghconv.text.evidence import paths_text
from ghconv.text.marker import digest
from ghconv.workspace.approved import last_approved_commit
from ghconv.workspace.built import compiled_beside
from ghconv.workspace.checkout import Checkout, in_project
from ghconv.workspace.commands import Commands
from ghconv.workspace.disk import DiskFullError, remove
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.installed import Installed, OnlineInstall
from ghconv.workspace.locks import alone
from ghconv.workspace.manifests import is_a_manifest, named_in, setup_key, with_other_dependencies
from ghconv.workspace.origins import Origin, Origins
from ghconv.workspace.programs import as_paths, for_each
from ghconv.workspace.records import load_record, save_record
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.sources import Sources, Stale, mark_as_unread, sources_of

log = structlog.get_logger()

_FAILURE_SECONDS = 10 * 60
_KEYS_KEPT = 100
ONLINE_IS_LOST = "what `run_online` had installed is not there any more"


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
    online: OnlineInstall | None = None
    """Is set if `run_online` has installed it."""

    @property
    def doubt(self) -> str | None:
        if not self.other_manifests:
            return self.online.doubt if self.online else None
        doubt = f"the dependencies were installed for another version of {paths_text(self.other_manifests)}"
        return f"{doubt}, since `setup` {self.failure.ending} on this branch" if self.failure else doubt


@dataclass(frozen=True)
class Environments:
    commands: Commands
    tries_again: bool = False
    """Says that `setup` runs even if it has only just failed."""

    async def of(self, code: Snapshot) -> Environment | None:
        """Returns what is installed for the code, and runs `setup` first if need be."""
        online = await self._of_run_online(code)
        if online is None:
            return await self._of_setup(code)
        if online.other_manifests:  # As on a commit's parent, for which `setup` may have just the thing.
            with suppress(SetupFailedError):
                if (usual := await self._of_setup(code)) and not usual.doubt:
                    return usual
        return online

    async def has_lost_the_online_install(self, code: Snapshot) -> bool:
        return self.commands.online is not None and await self._of_run_online(code) is None

    async def _of_run_online(self, code: Snapshot) -> Environment | None:
        """Returns what `run_online` has installed, if this machine has that, and for the present settings."""
        online, work_tree = self.commands.online, code.trees.folder
        installed = (
            await off_loop(Installed.load, online.folder_in(work_tree)) if online and work_tree else None
        )
        if not (installed and installed.id.endswith(await sandbox_key(self.commands))):
            return None
        try:
            return replace(await self._compared(code, code.origin, installed), online=online)
        except GitError:  # Its tree was dropped to make room.
            return None

    async def _of_setup(self, code: Snapshot) -> Environment | None:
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
        if environment.online:
            return environment, await self._stale(installed, environment.changes)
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
        others = await with_other_dependencies(code.trees, changes, self._setup)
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
            return await keep_installed(checkout, tracked, secrets.token_hex(8))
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
            return await self.commands.with_a_way_out(checkout, code, sandbox.setup)

        sandbox = self.commands.settings.sandbox
        log.info("running sandbox.setup", repo=self.commands.repo.name, commit=code.head)
        return await self.commands.run(checkout, sandbox.setup, lend_and_start)


async def _added(checkout: Checkout) -> tuple[str, ...]:
    """Returns what is not tracked. A folder that only happens to hold ignored files is not named whole."""
    options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--ignored=matching")
    rows = as_paths(await checkout.git.with_variables(GIT_OPTIONAL_LOCKS="0").run("status", *options))
    return tuple(row[3:].removesuffix("/") for row in rows if row.startswith(("??", "!!")))


async def sandbox_key(commands: Commands) -> str:
    """Returns what changes with the settings and the image under which something is installed."""
    image = await commands.workspace.image(commands.repo)
    return digest(repr([setup_key(commands.settings.sandbox, {}), image.id if image else None]))


async def keep_installed(
    checkout: Checkout, tracked: list[str], name: str, taken_back: Collection[str] = ()
) -> Installed:
    """Records what was installed. Changes to the tree's own files are undone, but for those `taken_back`."""
    sources = await sources_of(checkout, tracked)
    rewritten = {path: at for path, at in sources.rewritten.items() if path not in taken_back}
    replace(sources, rewritten=rewritten).save(checkout.folder)
    difference = checkout.difference
    await checkout.write_again(
        in_project(difference.before.keys() - difference.lasting_folders) & set(tracked)
    )
    # These would outlast their source, and Python takes a folder that holds nothing else for a package.
    compiled = compiled_beside(difference.after, [f"files/{path}" for path in tracked])
    await for_each(checkout.folder, compiled, "rm", "-rf", "--")
    installed = Installed(
        folder=checkout.folder,
        id=name,
        commit=checkout.tree,
        size=max(checkout.growth, 0),
        added=await _added(checkout),
    )
    await off_loop(remove, *(checkout.folder / name for name in ("git", "listing", "index.settled")))
    installed.save()
    return installed
