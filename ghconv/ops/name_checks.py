"""Checks that each repository which a setting names exists, for `doctor`.

Under `acme/*` any name loads, and a table whose name is misspelt would protect nothing.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from difflib import get_close_matches

from ghconv.domain.errors import Code, GitHubError, UsageError
from ghconv.domain.status import NonFatalError, Outcome, outcome_of
from ghconv.domain.threads import owner_of
from ghconv.github import GitHub
from ghconv.settings import Settings


async def check_names(github: GitHub, settings: Settings) -> AsyncIterator[Outcome]:
    """Yields an outcome only for a name that is wrong."""
    for name, setting in _names_in(settings).items():
        outcome = await outcome_of(setting, _repository(github, name))
        if not isinstance(outcome.result, str):
            yield outcome


def _names_in(settings: Settings) -> dict[str, str]:
    """Returns each name with the setting that has it. Those of `allowed_repos` have checks of their own."""
    names = {name: "shares" for policy in (settings, *settings.repo.values()) for name in policy.shares}
    for server, table in settings.mcp.items():
        names |= dict.fromkeys(table.repos or (), f"mcp.{server}.repos")
    names |= {name: f'[repo."{name}"]' for name in settings.repo}
    return {
        name: setting
        for name, setting in names.items()
        if not name.endswith("/*") and name not in settings.heard_repos
    }


async def _repository(github: GitHub, name: str) -> str:
    try:
        repo = await github.repo(name)
    except GitHubError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        raise UsageError(
            f"The credential sees no repository {name}, so this applies to none. "
            f"{await _nearest(github, name)}Correct the name, or take it out."
        ) from None
    if repo.name.lower() != name:
        raise NonFatalError(f"{name} has been renamed to {repo.name}. Write the new name.")
    return repo.name


async def _nearest(github: GitHub, name: str) -> str:
    with suppress(GitHubError):
        known = [repo.name.lower() for repo in await github.repos_of(owner_of(name))]
        for nearest in get_close_matches(name, known, n=1, cutoff=0.8):
            return f"Did you mean {nearest}? "
    return ""
