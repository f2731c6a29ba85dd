"""Checks that the agent can read a repository's guidance and its template, for `doctor`."""

from ghconv.agent.guidance import AT_THE_TOP, LONGEST_AT_THE_TOP, Guidance, flaw_of
from ghconv.domain.errors import GitHubError
from ghconv.domain.status import NonFatalError, Outcome
from ghconv.domain.threads import Repo
from ghconv.features.coding.templates import TEMPLATES
from ghconv.github import GitHub
from ghconv.settings import Settings

_MOST_FOLDERS = 20  # Each costs a request.


async def check_guidance(github: GitHub, repo: Repo, settings: Settings) -> Outcome | None:
    """Returns a warning that names each file which the agent cannot read as it was meant."""
    guidance = Guidance(github, repo.name, settings.secrets())
    try:
        orders, templates = await guidance.tried(AT_THE_TOP), await guidance.tried(TEMPLATES)
        in_folders = await guidance.in_outer_folders(_MOST_FOLDERS)
    except GitHubError:  # The check of the repository names a missing permission.
        return None
    problems = [
        f"{file.path} {flaw}." for file in (*orders, *templates, *in_folders) if (flaw := flaw_of(file))
    ]
    problems += [
        f"{file.path} is cut after {LONGEST_AT_THE_TOP:,} characters. Move some of it to folders' own files."
        for file in orders
        if len(file.text) > LONGEST_AT_THE_TOP
    ]
    return Outcome(f"guidance of {repo.name}", NonFatalError(" ".join(problems))) if problems else None
