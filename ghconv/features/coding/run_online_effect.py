"""Defines the effect that runs a command with a network, on exactly the files that were shown.

It changes no work tree, since a turn may be using that. It stores what the command has left, and the next
turn of its session takes that in. So a run that is killed has left nothing, and can simply begin again.
"""

import base64
from contextlib import aclosing
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from ghconv.access.permits import Permit, denial
from ghconv.agent.turn import Turn
from ghconv.db.database import Queries, reads
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import Code, DeniedError, GitHubError, WorkspaceError
from ghconv.domain.operations import Mask, Preview
from ghconv.domain.people import Role, rule_called
from ghconv.domain.runs import Run
from ghconv.domain.series import Merge
from ghconv.domain.threads import Repo
from ghconv.engine.kinds import Answered, Sendable, SendContext
from ghconv.event_loop import off_loop
from ghconv.features.coding.committable import without_refused
from ghconv.features.coding.planned import masked_stored_patch, tree_as_shown, unshown_files
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.program import GitError
from ghconv.git.trees import Trees
from ghconv.settings import Settings
from ghconv.text.counts import first_few, some
from ghconv.text.redaction import redact_lines
from ghconv.workspace.excerpts import clean_lines, end_of, excerpt
from ghconv.workspace.installed import OnlineInstall
from ghconv.workspace.mirror import Mirror
from ghconv.workspace.online_export import OnlineResult
from ghconv.workspace.origins import Origin
from ghconv.workspace.runs import Sandbox
from ghconv.workspace.sandbox.trial import has_sandbox
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.store import Owner, WorkTrees
from ghconv.workspace.workspace import Workspace
from ghconv.workspace.worktree import patch_between

TOOL = "run_online"

_LONGEST_OUTPUT = 10_000
_NETWORK = "any public address, and sandbox.hosts. sandbox.setup, if there is one, runs on these files too"
_NOTHING_UNSEEN = "none, since members wrote or approved all of that commit"


@dataclass(frozen=True, kw_only=True)
class Left:
    """Holds what a command has left for its work tree."""

    folder: str
    """The work tree's folder at that time. It gets another one when it is erased or begun anew."""
    patch: str
    """The changes to the files that it ran on, in base64. It is emptied once it is taken."""
    run: Run
    install: OnlineInstall
    taken_in: str | None = None
    """The key of the turn that has taken it."""
    news: str = ""
    """What that turn is told of it."""


@dataclass(frozen=True, kw_only=True)
class RunOnline(Sendable):
    KIND, KEYED = "RunOnline", ("repo", "command", "call")
    NOUN = "command"
    IS_PACED = False
    REACHES_ELSEWHERE = True
    CONTINUES_ITS_TURN = True
    TAKES_LONG = True
    command: str
    call: str
    """The tool call that has asked for it. A resumed turn finds it by that, whatever it has changed."""
    repo_id: int
    session: str
    """With the effect's thread, this names the owner of the work tree."""
    folder: str
    """The work tree's folder, by which a chat finds its own."""
    start: str
    """The commit under the work tree. `diff` shows all of it, so it counts as seen once this is approved."""
    merge: Merge | None
    patch: str
    """The work tree's patch on `start` and `merge`, in base64."""
    tree: str
    """Git's id for all the files that it runs on. The approval is bound to it."""
    may_be_a_forks: bool
    seen: str
    """The latest commit that members stand behind. The command's `.git` ends there."""
    merged_default: str | None
    """The commit of the default branch whose files are merged in, and left out of the diff."""
    files: tuple[str, ...]
    diff: str
    """All that the files hold beyond `seen`, as a person is shown it."""
    left: Left | None = None

    # How it is shown and stored

    def preview(self) -> Preview:
        fields: list[tuple[str, object]] = [
            ("repo", self.repo),
            ("command", self.command),
            ("can reach", _NETWORK),
            ("runs on", self.seen),
            ("merged with, from the default branch", self.merged_default),
            ("changes that nobody has seen", ", ".join(self.files) or _NOTHING_UNSEEN),
        ]
        return Preview([*fields, *unshown_files(self.diff)], self.diff or None)

    def as_json(self) -> dict[str, Any]:
        shown = ("repo", "command", "tree", "seen", "merged_default", "files", "diff")
        return {name: value for name, value in asdict(self).items() if name in shown}

    @classmethod
    def masked(cls, arguments: dict[str, Any], mask: Mask) -> dict[str, Any]:
        clean = {name: mask.value(arguments[name]) for name in ("command", "files")}
        clean["patch"] = masked_stored_patch(arguments["patch"], mask)
        clean["diff"] = mask.patch(arguments["diff"])
        if left := arguments["left"]:
            texts = {name: mask.value(left[name]) for name in ("run", "install", "news")}
            clean["left"] = left | texts | {"patch": masked_stored_patch(left["patch"], mask)}
        return arguments | clean

    async def files_in(self, trees: Trees, mirror: Mirror) -> str:
        """Makes the files again from what is stored, and makes sure that they are those that were shown."""
        await mirror.require(self.start)
        if self.merge:
            await mirror.require(self.merge.commit)
            await mirror.require(self.merge.fork_point)
        return await tree_as_shown(trees, self.start, self.merge, self.patch, self.tree)

    # How it is sent

    async def look(self, effect: Effect, context: SendContext) -> None:
        """Finds nothing, since a run counts only once its end is stored."""

    async def send(self, effect: Effect, context: SendContext) -> Answered:
        repo = context.repo_as_read or await context.github.repo(self.repo)
        await _check_settings(context.live.for_repo(repo.name), rule_called(effect.asker))
        folder = await self._folder_now(effect, context)
        workspace = Workspace(live=context.live, github=context.github, database=context.database)
        async with aclosing(workspace):
            try:
                return await self._run(workspace, repo, folder)
            except GitError as error:
                await workspace.recover_from(error)
                raise GitHubError(Code.UNAVAILABLE, f"Its files cannot be made ready: {error}.") from None
            except WorkspaceError as error:
                raise DeniedError(str(error)) from None
            except OSError as error:
                raise DeniedError(f"the machine refused: {error.strerror}") from None

    async def _folder_now(self, effect: Effect, context: SendContext) -> str:
        if effect.thread_id is None:
            return self.folder
        saved = await WorkTrees(context.database).get(Owner(effect.thread_id, self.session), self.repo_id)
        if saved is None:
            raise DeniedError("the work tree that it was for is gone")
        return saved.folder

    async def _run(self, workspace: Workspace, repo: Repo, folder: str) -> Answered:
        mirror, sandbox = workspace.origins(repo).mirror, Sandbox(workspace, repo)
        await mirror.require(self.seen)
        trees = Trees(mirror.git, workspace.folder(folder))
        origin = Origin(self.seen, may_be_a_forks=self.may_be_a_forks)
        code = Snapshot(trees=trees, tree=await self.files_in(trees, mirror), head=self.seen, origin=origin)
        ran = await sandbox.with_network(code, self.command, partial(self._vet, trees, sandbox.settings))
        changes = await trees.changes(self.tree, ran.tree or self.tree, find_moves=True)
        result = await off_loop(_result_of, ran, [str(change) for change in changes], sandbox.settings)
        if not (ran.tree and ran.install):
            return Answered(EffectState.FAILED, f"it {ran.run.ending}. Nothing of it is kept", result)
        left = Left(
            folder=folder,
            patch=base64.b64encode(await trees.patch(self.tree, ran.tree, changes)).decode(),
            run=replace(ran.run, output=end_of(ran.run.output)),
            install=ran.install,
        )
        outcome = f"it ended with exit status {ran.run.status}, and changed {some(len(changes), 'file')}"
        state = EffectState.DONE if ran.run.passed else EffectState.FAILED
        return Answered(state, outcome, result, replace(self, left=left))

    async def _vet(self, trees: Trees, settings: Settings, left: str) -> tuple[str, str]:
        """Holds the command's changes to the rules for those of `run`."""
        try:
            allowed, remark = await without_refused(trees, self.tree, left, settings)
            await patch_between(trees, self.tree, allowed)
        except DeniedError as error:
            return self.tree, f"\nWhat it changed is undone: {error}."
        return allowed, remark


async def _check_settings(settings: Settings, rule_name: str | None) -> None:
    """Raises if the settings no longer let it run. Its approval can be days old."""
    for permit in (Permit(TOOL, writes=True), Permit("run")):
        if why := denial(permit, Role.MEMBER, settings):
            raise DeniedError(why)
    rule = settings.rule_named(rule_name)
    if rule_name and not (rule and rule.run):
        raise DeniedError(f"the rule {rule_name} may no longer run commands")
    if not await has_sandbox(settings):
        raise DeniedError("there is no sandbox here")


def _result_of(ran: OnlineResult, changed: list[str], settings: Settings) -> str:
    """Writes what the model is told. The output comes last, since a long result is cut at its end."""
    facts = [f"It changed: {first_few(changed)}."] if changed else []
    if ran.install:
        facts.append("`run` and a commit's `check` now use what is installed for it.")
        if ran.install.doubt:
            facts.append(f"No check can be a plain pass with that, since {ran.install.doubt}.")
    told = redact_lines(" ".join(facts) + ran.remark, settings.secrets()).strip()
    output = excerpt(clean_lines(ran.run.output), _LONGEST_OUTPUT)
    printed = f"It printed:\n{output}" if output.strip() else "It printed nothing."
    return f"{told}\n{printed}".lstrip()


class _StoredRuns(Queries):
    @reads
    def in_thread(self, db: Connection, thread_id: int | None) -> list[Effect]:
        return find_effects(db, effects.c.thread_id == thread_id, effects.c.kind == RunOnline.KIND)


async def online_runs_of(turn: Turn) -> list[tuple[Effect, RunOnline]]:
    """Returns the commands that were asked for in this turn's own work trees, oldest first."""
    workspace, found = workspace_of(turn), []
    if turn.task and not workspace.fence:
        return []  # Its work tree ends with it.
    for effect in await _StoredRuns(turn.database).in_thread(turn.session.thread_id):
        asked = effect.operation
        assert isinstance(asked, RunOnline)
        if asked.session == turn.session.name and (turn.task or workspace.has_folder(asked.folder)):
            found.append((effect, asked))
    return found


async def latest_install(turn: Turn, repo: Repo) -> OnlineInstall | None:
    """Returns the install that a turn's work tree has last taken, whether or not this machine has it."""
    for _, asked in reversed(await online_runs_of(turn)):
        if asked.repo_id == repo.id and asked.left and asked.left.taken_in is not None:
            return asked.left.install
    return None
