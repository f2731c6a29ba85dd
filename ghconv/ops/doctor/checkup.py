"""Runs every check in turn, and holds those of this machine: settings, store, Temporal, git and sandbox."""

import re
from collections.abc import AsyncIterator

from ghconv.agent.agent import Models
from ghconv.app import FEATURES
from ghconv.db.facts import Facts
from ghconv.db.stores import make_private
from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.git.program import Git
from ghconv.git.remotes import with_access
from ghconv.github import GitHub, connect
from ghconv.ops import status
from ghconv.ops.doctor import Diagnosis, NonFatalError, diagnose
from ghconv.ops.doctor.github import check_github
from ghconv.ops.doctor.mcp import check_mcp
from ghconv.ops.doctor.model import check_model
from ghconv.ops.doctor.rules import repos_matching
from ghconv.preflight import check_agent_settings, check_host, require_repos
from ghconv.settings import Settings
from ghconv.store import open_store
from ghconv.workspace.disk import Disk
from ghconv.workspace.sandbox.trial import why_no_sandbox, why_nothing_runs

_OLDEST_GIT = (2, 32)
_WITHOUT_GIT = "Until it works, the agent can read files, but cannot search, change or run them."


async def examine(settings: Settings) -> AsyncIterator[Diagnosis]:
    """Checks a set-up from end to end. One failure does not hide the others."""
    async for diagnosis in check_machine(settings):
        yield diagnosis
    async with connect(settings, patience=5) as github:
        async for diagnosis in check_github(github, settings, hooks=True):
            yield diagnosis
        async for diagnosis in _check_workspace(github, settings):
            yield diagnosis
    async for diagnosis in check_mcp(settings):
        yield diagnosis
    policies = settings.for_each_repo()
    by_model = {(p.model, p.model_url, p.context_tokens, p.max_output_tokens): p for p in policies}
    for policy in by_model.values():
        yield await diagnose("model", check_model(policy))


async def check_machine(settings: Settings) -> AsyncIterator[Diagnosis]:
    """Checks what needs neither GitHub nor the model."""
    yield await diagnose("settings", _settings(settings))
    yield await diagnose("store", _store(settings))
    if settings.temporal_address:
        yield await diagnose("temporal", _temporal(settings))


async def _settings(settings: Settings) -> str:
    require_repos(settings)
    check_agent_settings(FEATURES, settings, Models())
    more = " and more" if len(settings.allowed_repos) > 5 else ""
    return f"valid, for {', '.join(settings.allowed_repos[:5])}{more}"


async def _store(settings: Settings) -> str:
    with open_store(settings) as database:
        await Facts(database).set("checked", stamp(now()))
        where = await database.check()
        if await Facts(database).get("host"):
            await check_host(database, settings)
    return f"{where} is whole and can be written"


async def _temporal(settings: Settings) -> str:
    if (workers := await status.workers(settings)).outage:
        raise GhconvError(workers.outage)
    return f"{settings.temporal_address} answers; workers polling it: {workers.count}"


async def _check_workspace(github: GitHub, settings: Settings) -> AsyncIterator[Diagnosis]:
    yield await diagnose("git", _git(github, settings))
    policies = settings.for_each_repo()
    enabled = {policy.sandbox.model_dump_json(): policy for policy in policies if policy.sandbox.enabled}
    for policy in enabled.values() or [settings]:
        yield await diagnose("sandbox", _sandbox(policy))


async def _git(github: GitHub, settings: Settings) -> str:
    git = Git(Disk(settings.state_dir).root / "none")
    try:
        version = await git.line("--version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise UsageError(f"{version} is too old. Install 2.32 or later")
        if not settings.allowed_repos:
            return version
        if repos := await repos_matching(github, settings.allowed_repos[0]):
            repo = repos[0]
            remote = await github.git_remote(repo.name)
            await with_access(git, remote).run("ls-remote", remote.url, "HEAD", seconds=30)
            return f"{version} can fetch {repo.name}"
    except GhconvError as error:
        raise NonFatalError(f"{str(error).rstrip('.')}. {_WITHOUT_GIT}") from None
    return version


async def _sandbox(settings: Settings) -> str:
    make_private(settings.state_dir)
    sandbox = settings.sandbox
    if not sandbox.enabled:
        why_not = await why_no_sandbox(sandbox, settings.state_dir)
        how = "It cannot be had here as it is" if why_not else "It would work here: set sandbox.enabled"
        return f"off, so the agent runs nothing. {how}"
    if why_not := await why_nothing_runs(settings, look_now=True):
        raise GhconvError(f"{why_not} Until then, the agent runs nothing.")
    ran = f"a command ran in it, on the image {sandbox.image}" if sandbox.image else "a command ran in it"
    if sandbox.setup or sandbox.image:
        return ran
    return f"{ran}; sandbox.setup is not set, so it has none of your project's dependencies"
