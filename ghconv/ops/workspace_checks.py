"""Tries git and the sandbox for real, for `doctor`."""

import re
from collections.abc import AsyncIterator

from ghconv.db.opening import make_private
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.status import NonFatalError, Outcome, outcome_of
from ghconv.github import GitHub
from ghconv.settings import Settings
from ghconv.workspace.disk import Disk
from ghconv.workspace.git import Git
from ghconv.workspace.mirror import with_access
from ghconv.workspace.sandbox.trial import why_no_sandbox

_OLDEST_GIT = (2, 32)
_WITHOUT_GIT = "Until it works, the agent can read files, but cannot search, change or run them."


async def check_workspace(github: GitHub, settings: Settings) -> AsyncIterator[Outcome]:
    yield await outcome_of("git", _git(github, settings))
    policies = settings.for_each_repo()
    enabled = {policy.sandbox.model_dump_json(): policy for policy in policies if policy.sandbox.enabled}
    for policy in enabled.values() or [settings]:
        yield await outcome_of("sandbox", _sandbox(policy))


async def _git(github: GitHub, settings: Settings) -> str:
    git = Git(Disk(settings.state_dir).root / "none")
    try:
        version = await git.line("--version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise UsageError(f"{version} is too old. Install 2.32 or later")
        if not settings.allowed_repos:
            return version
        owner, _, name = (first := settings.allowed_repos[0]).partition("/")
        for repo in (await github.repos_of(owner))[:1] if name == "*" else [await github.repo(first)]:
            remote = await github.git_remote(repo.name)
            await with_access(git, remote).run("ls-remote", remote.url, "HEAD", seconds=30)
            return f"{version} can fetch {repo.name}"
    except GhconvError as error:
        raise NonFatalError(f"{str(error).rstrip('.')}. {_WITHOUT_GIT}") from None
    return version


async def _sandbox(settings: Settings) -> str:
    make_private(settings.state_dir)
    why_not = await why_no_sandbox(settings.sandbox, settings.state_dir)
    if not settings.sandbox.enabled:
        how = "It cannot be had here as it is" if why_not else "It would work here: set sandbox.enabled"
        return f"off, so the agent runs nothing. {how}"
    if why_not:
        raise GhconvError(f"{why_not} Until then, the agent runs nothing.")
    no_setup = "; sandbox.setup is not set, so it has none of your project's dependencies"
    return "a command ran in it" + ("" if settings.sandbox.setup else no_setup)
