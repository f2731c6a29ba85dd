"""Reads a repository's default branch, and runs commands on it just as a commit's check is run."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from ghconv.app import open_app
from ghconv.domain.errors import UsageError
from ghconv.domain.files import as_text
from ghconv.domain.runs import Run
from ghconv.git.trees import Trees
from ghconv.ops.sandbox_setup.project import Folder, is_worth_reading
from ghconv.settings import Settings
from ghconv.workspace.runs import Sandbox
from ghconv.workspace.sandbox.trial import why_nothing_runs
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.workspace import Workspace


async def read_default_branch(settings: Settings, name: str) -> Folder:
    async with _default_branch(settings, name) as (_, code):
        entries = await code.trees.entries(code.tree, below=True)
        wanted = {path: entry for path, entry in entries.items() if entry.is_file and is_worth_reading(path)}
        contents = await code.trees.contents(wanted.values())
    return Folder(dict.fromkeys(entries, "") | {path: as_text(contents[e]) for path, e in wanted.items()})


async def require_sandbox(settings: Settings, name: str) -> None:
    if why := await why_nothing_runs(settings.for_repo(name)):
        raise UsageError(f"There is no sandbox: {why}")


async def install(settings: Settings, name: str) -> None:
    """Runs `setup` unless its result is there. A recent failure does not count: its cause may be mended."""
    async with _default_branch(settings, name) as (sandbox, code):
        await sandbox.install(code)


async def run_as_a_check(settings: Settings, name: str, command: str) -> Run:
    """Runs a command on a clean copy with no network."""
    async with _default_branch(settings, name) as (sandbox, code):
        return await sandbox.as_evidence(code, command)


@asynccontextmanager
async def _default_branch(settings: Settings, name: str) -> AsyncIterator[tuple[Sandbox, Snapshot]]:
    async with open_app(settings, with_model=False, needs_handle=False) as app:
        repo = await app.github.repo(name)
        if repo.name.lower() != name.lower():
            raise UsageError(f"{name} is now called {repo.name}. Use that name, here and in allowed_repos.")
        workspace = Workspace(live=app.live, github=app.github, database=app.database)
        async with aclosing(workspace), workspace.disk.scratch() as scratch:
            origins = workspace.origins(repo)
            origin = await origins.default_branch()
            await origins.mirror.require(origin.commit)
            trees = Trees(origins.mirror.git, scratch)
            code = Snapshot(trees=trees, tree=origin.commit, head=origin.commit, origin=origin)
            yield Sandbox(workspace, repo), code
