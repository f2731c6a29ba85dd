"""Shows the operator a thread's work tree, and gives them a shell in a copy of it."""

import subprocess
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from ghconv.agent.turn import Turn
from ghconv.app import open_app
from ghconv.domain.errors import UsageError
from ghconv.domain.people import AT_THE_TERMINAL
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.event_loop import off_loop
from ghconv.features.lookups.workspace import use_work_trees_of, workspace_of
from ghconv.ops.sessions import Sessions
from ghconv.preflight import require_allowed
from ghconv.settings import Settings
from ghconv.workspace.runs import Sandbox
from ghconv.workspace.sandbox.bubblewrap import command_line
from ghconv.workspace.sandbox.trial import why_nothing_runs
from ghconv.workspace.workspace import Workspace


@dataclass(frozen=True)
class UncommittedChanges:
    repo: str
    base: str
    files: list[str]
    diff: str
    merging: str | None = None
    """The commit that is being merged. The files that it simply brings are left out."""


async def changes(settings: Settings, ref: ThreadRef, repo: str | None) -> UncommittedChanges:
    async with _workspace(settings, ref, repo) as (workspace, place):
        work = await workspace.work_tree(place)
        if not work.has_changes:
            return UncommittedChanges(place.name, work.origin.commit, [], "")
        diff = await (await work.trees()).diff(await work.ground(), await work.tree())
        files = [change.path for change in await work.changes()]
        merging = work.saved.merge.commit if work.saved.merge else None
        return UncommittedChanges(place.name, work.origin.commit, files, diff, merging)


async def shell(settings: Settings, ref: ThreadRef, repo: str | None) -> int:
    """Runs a shell and returns its exit status. It gets a copy, since a turn may be using the files."""
    async with _workspace(settings, ref, repo) as (workspace, place):
        work, sandbox = await workspace.work_tree(place), workspace.live.for_repo(place.name).sandbox
        if not sandbox.enabled:
            raise UsageError(f"There is no sandbox for {place.name}. Set enabled = true under [sandbox].")
        if why := await why_nothing_runs(workspace.live.for_repo(place.name)):
            raise UsageError(f"There is no sandbox: {why}")
        layout = await Sandbox(workspace, place).lend(work)
        return await off_loop(subprocess.call, command_line(sandbox, layout), env={})


@asynccontextmanager
async def _workspace(
    settings: Settings, ref: ThreadRef, repo: str | None
) -> AsyncIterator[tuple[Workspace, Repo]]:
    require_allowed(settings, ref)
    async with open_app(settings, with_model=False, needs_handle=False) as app:
        session = await Sessions(app.database).find(ref)
        thread = (await app.github.issue(ref)).thread(await app.github.repo(ref.repo))
        turn = Turn(repos=app.access.repos_for(AT_THE_TERMINAL, thread), database=app.database)
        if session:
            use_work_trees_of(turn, session.thread_id)
        async with aclosing(workspace_of(turn)):
            yield workspace_of(turn), await turn.readable(repo)
