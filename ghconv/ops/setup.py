"""Checks the answers that `init` is given."""

import asyncio
import re
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from ghconv.app import open_app
from ghconv.domain.errors import Code, GitHubError, UsageError
from ghconv.domain.threads import owner_of, parse_repo
from ghconv.features.rules.store import RuleStarts
from ghconv.github import connect
from ghconv.github.manifest import site_of
from ghconv.ops.doctor import Diagnosis
from ghconv.ops.doctor.checkup import check_machine
from ghconv.ops.doctor.github import check_github
from ghconv.settings import Settings

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "google": "GOOGLE_API_KEY"}
_TABS = "issues|pulls?|discussions|src|tree|blob|commits?|branches|labels|actions|releases|wiki|settings"
_REPO_PAGE = re.compile(
    rf"(?P<site>https?://[^/]+(?:/[^/]+)*?)/(?P<name>[^/]+/[^/?#]+)(?:/(?:{_TABS})(?:/.*)?|/)?(?:[?#].*)?"
)


def site_and_repo(text: str) -> tuple[str | None, str]:
    """Takes `owner/name`, `owner/*`, or the URL of any of a repository's pages, which names its site too."""
    link = _REPO_PAGE.fullmatch(text)
    site, name = (link["site"], link["name"]) if link else (None, text)
    return site, name if name.endswith("/*") else parse_repo(name)


async def existing_labels(settings: Settings, wanted: Sequence[str]) -> list[str]:
    """Leaves out the labels that the one allowed repository lacks, unless it lacks them all."""
    existing = set[str]()
    if len(settings.allowed_repos) == 1 and not settings.allowed_repos[0].endswith("/*"):
        async with connect(settings, patience=5) as github:
            with suppress(GitHubError):  # `doctor` then tells which are missing.
                existing = {label.name.casefold() for label in await github.labels(settings.allowed_repos[0])}
    return [name for name in wanted if name in existing] or list(wanted)


def token_of_gh(api_url: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["gh", "auth", "token", "--hostname", urlsplit(site_of(api_url)).netloc]
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
        return done.stdout.strip() or None
    return None


def owner_of_app(repos: Sequence[str], org: str | None, allowed_orgs: Sequence[str]) -> str:
    """Returns the one owner of the repositories, since a private App can be installed only on its owner."""
    owners = list(dict.fromkeys(map(owner_of, repos)))
    rule = "A private App can be installed only on the account that owns it"
    if len(owners) > 1:
        raise UsageError(
            f"{rule}, and these repositories belong to {' and '.join(owners)}. Name those of one owner, or "
            "use a classic token. For several owners, docs/credentials.md says how to make the App public."
        )
    if org and org.lower() != owners[0]:
        remedy = "Change --org or --repo."
        raise UsageError(f"{rule}, and these repositories belong to {owners[0]}, not {org}. {remedy}")
    if others := [name for name in allowed_orgs if name != owners[0]]:
        raise UsageError(f"{rule}, so it could not see who is in {others[0]}. Take that out of allowed_orgs.")
    return owners[0]


async def login(settings: Settings) -> str:
    async with connect(settings, patience=5) as github:
        return (await github.me()).login


async def require_machine(settings: Settings) -> None:
    await _require(check_machine(settings))


async def require_access(settings: Settings) -> None:
    """Makes `doctor`'s checks of GitHub, but for those of hooks, which have had no delivery yet."""
    async with connect(settings, patience=5) as github:
        await _require(check_github(github, settings, hooks=False))


async def await_installation(settings: Settings, seconds: float) -> None:
    """Waits for the App's installation. What is wrong once it is there is said at once."""
    deadline = time.monotonic() + seconds
    async with connect(settings, patience=5) as github:
        while True:
            try:
                await github.repos_of(owner_of(settings.allowed_repos[0]))
                break
            except GitHubError as error:
                if time.monotonic() > deadline or not (error.retryable or error.code is Code.NOT_FOUND):
                    raise
            await asyncio.sleep(2)
    await require_access(settings)


async def first_sweep(settings: Settings) -> None:
    """Makes the first sweep, which only notes the time, so that a comment counts before the loop runs."""
    async with open_app(settings, with_model=False) as app:
        await RuleStarts(app.database).follow(app.live)
        await app.sweeper.sweep()


async def _require(diagnoses: AsyncIterator[Diagnosis]) -> None:
    async for diagnosis in diagnoses:
        if diagnosis.failure:
            raise diagnosis.failure
