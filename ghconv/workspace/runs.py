"""Runs a command on a repository's code: in the work tree, or as evidence on a clean copy of one tree."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import structlog

from ghconv.domain.errors import DeniedError
from ghconv.domain.runs import Run
from ghconv.domain.threads import Repo
from ghconv.places import without_a_place
from ghconv.settings import Settings
from ghconv.workspace.checkout import BISECT, COMMIT, STASH, Checkout
from ghconv.workspace.clean_copies import run_on_a_clean_copy
from ghconv.workspace.commands import Commands
from ghconv.workspace.disk import DiskFullError, within_room
from ghconv.workspace.environments import ONLINE_IS_LOST, Environment, Environments
from ghconv.workspace.installed import OnlineInstall
from ghconv.workspace.locks import Slots, alone
from ghconv.workspace.online_export import OnlineResult, Vetting, run_on_an_export
from ghconv.workspace.origins import Origin
from ghconv.workspace.records import load_record, save_record
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.workspace import Workspace
from ghconv.workspace.worktree import WorkTree

log = structlog.get_logger()
T = TypeVar("T")

_LONGEST_COMMAND = 20_000
_STASH_IS_LOST = (
    "\nWhat it changed is undone, since it left your changes in a stash, and .git is new for each command."
)
_BISECT_IS_LOST = (
    "\nThe bisection has ended, and the files are as before, since .git is new for each command."
)
_COMMIT_IS_LOST = "\nNothing is committed, since .git is new for each command. Use github_commit."


@dataclass(frozen=True)
class Sandbox:
    """Runs commands on one repository's code, each in a slot and with what `setup` has installed."""

    workspace: Workspace
    repo: Repo
    is_for_a_rule: bool = False
    online: OnlineInstall | None = None
    """What `run_online` has last installed for the work tree."""

    @property
    def settings(self) -> Settings:
        return self.workspace.live.for_repo(self.repo.name)

    async def in_work_tree(self, work: WorkTree, command: str) -> tuple[Run, str | None]:
        """Runs a command in the work tree. Also returns the tree that it has left, unless it was stopped."""
        self.check(work.origin, command)
        await work.keep_folder()
        async with alone(work.folder / "lock"):  # A worker that was replaced may still be in there.
            code = await work.snapshot()
            checkout = Checkout(code.trees.git, work.folder)
            run = await self._in_a_slot(partial(self._run_in, checkout, code, command))
            if not run.stopped:
                try:
                    tree = await within_room(checkout.folder, checkout.take_back)
                    return await _without_its_git(code, checkout, run, tree)
                except DiskFullError as error:
                    await work.drop_objects()
                    run = replace(run, status=None, stopped=str(error))
            await checkout.clear()
            return run, None

    async def as_evidence(self, code: Snapshot, command: str) -> Run:
        """Runs a command on a clean copy, where no left-over file can help it. Nothing it writes is kept."""
        self.check(code.origin, command)
        return await self._in_a_slot(partial(run_on_a_clean_copy, self._commands, code, command))

    async def with_network(self, code: Snapshot, command: str, vet: Vetting) -> OnlineResult:
        """Runs a command with `setup`'s proxy, on a clean export. It installs into `code`'s folder."""
        self.check(code.origin, command)
        return await self._with_a_slot(partial(run_on_an_export, self._commands, code, command, vet))

    def check(self, origin: Origin, command: str) -> None:
        """Raises unless this command may run on this code."""
        _check_command(command)
        self._check_origin(origin)

    async def lend(self, work: WorkTree) -> Layout:
        """Puts a work tree on disk for a command that the operator starts, and returns the folders for it."""
        self._check_origin(work.origin)
        code = await work.snapshot()
        environment = await self.install(code)
        checkout = Checkout(code.trees.git, work.folder, environment.installed if environment else None)
        await self.workspace.disk.grow(partial(checkout.lend, code.tree), checkout.clear)
        return await self._commands.layout_with_git(checkout, code)

    async def install(self, code: Snapshot) -> Environment | None:
        """Returns what is installed for the code. The operator asks, so a failed `setup` is tried again."""
        return await self._slots.for_a_person(
            partial(Environments(self._commands, tries_again=True).of, code)
        )

    async def _in_a_slot(self, work: Callable[[], Awaitable[Run]]) -> Run:
        run = await self._with_a_slot(work)
        log.info("ran", ending=run.ending)
        return run

    async def _with_a_slot(self, work: Callable[[], Awaitable[T]]) -> T:
        """`setup` runs in the same slot. If it waited for its own, a person could be kept behind a rule."""
        in_a_slot = self._slots.for_a_rule if self.is_for_a_rule else self._slots.for_a_person
        async with without_a_place():
            return await in_a_slot(work)

    async def _run_in(self, checkout: Checkout, code: Snapshot, command: str) -> Run:
        async def lend_and_start() -> Run:
            await checkout.lend(code.tree)
            layout = await self._commands.layout_with_git(checkout, code)
            run = await run_in(layout, self.settings.sandbox, command)
            return await self._commands.inspected(checkout, run)

        environment = await Environments(self._commands).of(code)
        checkout.installed = environment.installed if environment else None
        run = await self._commands.run(checkout, command, lend_and_start)
        if run.stopped:
            return run
        is_lost = await Environments(self._commands).has_lost_the_online_install(code)
        return _with_news(run, environment, checkout, is_lost=is_lost)

    def _check_origin(self, origin: Origin) -> None:
        if origin.may_be_a_forks and not self.settings.sandbox.forks:
            raise DeniedError(
                "this code is on no branch here, and sandbox.forks does not let a fork's code run"
            )

    @property
    def _commands(self) -> Commands:
        return Commands(self.workspace, self.repo, self.online)

    @property
    def _slots(self) -> Slots:
        return Slots(self.workspace.disk.root, self.workspace.live.current.sandbox.at_once)


async def _without_its_git(code: Snapshot, checkout: Checkout, run: Run, tree: str) -> tuple[Run, str]:
    """Keeps the earlier files if the way back to them is thrown away with `.git`, and tells the model.

    That is so after `git stash && test && git stash pop` has stopped half way.
    """
    if BISECT in checkout.left_in_git:
        return replace(run, remark=run.remark + _BISECT_IS_LOST), code.tree
    if STASH in checkout.left_in_git and tree != code.tree:
        before = {change.path for change in await code.trees.changes(code.head, code.tree)}
        if before - {change.path for change in await code.trees.changes(code.head, tree)}:
            return replace(run, remark=run.remark + _STASH_IS_LOST), code.tree
    if COMMIT in checkout.left_in_git:
        return replace(run, remark=run.remark + _COMMIT_IS_LOST), tree
    return run, tree


def _with_news(run: Run, environment: Environment | None, checkout: Checkout, *, is_lost: bool) -> Run:
    """Tells the model that the dependencies are not those of its manifests, unless that was its last news."""
    news = f"\nNote: {ONLINE_IS_LOST}." if is_lost else ""
    if environment and environment.doubt:
        news += f"\nNote: {environment.doubt}. So no check can be a plain pass."
    told = checkout.folder / "told.json"
    if load_record(told).get("news", "") == news:
        return run
    save_record(told, {"news": news})
    if environment and environment.doubt and environment.failure:
        news += f" It ended with:\n{environment.failure.output}"
    return replace(
        run, remark=news, needs_an_install=is_lost or bool(environment and environment.other_manifests)
    )


def _check_command(command: str) -> None:
    if not command.strip() or "\0" in command or len(command) > _LONGEST_COMMAND:
        raise DeniedError(f"a command must have 1 to {_LONGEST_COMMAND} characters, and no NUL")
