"""Checks the answers that `init` is given."""

import asyncio
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ghconv.app.doctor import check_repository
from ghconv.app.wiring import open_app
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.github import connect
from ghconv.github.manifest import site_of
from ghconv.settings import Settings
from ghconv.settings.load import settings_from
from ghconv.settings.sources import Source
from ghconv.settings.variables import from_variables

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "google": "GOOGLE_API_KEY"}


def as_settings(values: dict[str, object]) -> Settings:
    """The environment gives only what has not been answered, such as a token or the state folder."""
    return settings_from(
        [
            from_variables(os.environ, "the environment", Path.cwd(), strict=False),
            Source("your answer", values),
        ]
    )


def token_of_gh(api_url: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["gh", "auth", "token", "--hostname", urlsplit(site_of(api_url)).netloc]
        return (
            subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
            or None
        )
    return None


async def login(settings: Settings) -> str:
    async with connect(settings, patience=5) as github:
        return (await github.me()).login


async def check_repos(settings: Settings) -> None:
    async with connect(settings, patience=5) as github:
        for pattern in settings.allowed_repos:
            if not pattern.endswith("/*"):
                await check_repository(github, pattern)
            elif not await github.repos_of(pattern.removesuffix("/*")):
                raise UsageError(
                    f"The credential sees no repository in {pattern}. Check the name, or give it access."
                )


async def await_installation(settings: Settings, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await check_repos(settings)
        except (GitHubError, UsageError):
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(2)


async def start_hearing(settings: Settings) -> None:
    """The first sweep only notes the time.

    Made now, it lets a comment count that is written before the loop runs.
    """
    async with open_app(settings, with_model=False) as app:
        await app.sweeper.sweep()
