"""Opens the runtime with our own providers and those of installed packages."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from importlib.metadata import EntryPoints, entry_points

from ghconv.domain.errors import UsageError
from ghconv.github.forges import TokenProvider, forge_at, provider_meant
from ghconv.github.provider import Provider
from ghconv.github.registry import Registry
from ghconv.github.rest.app import AppProvider
from ghconv.github.rest.transport import ETags, HttpTransport
from ghconv.github.runtime import GitHub
from ghconv.settings import Settings, load_settings


@asynccontextmanager
async def connect(
    settings: Settings | None = None, *, etags: ETags | None = None, patience: float = 0
) -> AsyncIterator[GitHub]:
    """Opens the runtime with every installed provider, by default on the settings that the commands use.

    A rate limit that ends within `patience` seconds is waited out. A longer one is an error.
    """
    settings = settings or load_settings()
    forge, token = forge_at(settings.api_url), settings.token.reveal if settings.token else None
    by_token = TokenProvider(
        settings.api_url, token, etags=etags, patience=patience, concurrency=settings.concurrency
    )
    providers: list[Provider] = [by_token]
    if forge.has_apps:
        transport = HttpTransport(settings.api_url, etags, patience, settings.concurrency)
        providers.append(AppProvider(transport, settings.app_id, settings.app_private_key))
    providers += _plugins(settings)
    github = GitHub(Registry(provider_meant(settings.provider, settings.api_url)), forge.hidden_address)
    try:
        for provider in providers:
            github.register_provider(provider)
        yield github
    finally:
        for provider in providers:
            await provider.close()


def _plugins(settings: Settings) -> list[Provider]:
    providers = []
    for point in _installed(*sys.path):
        try:
            providers.append(point.load()(settings))
        except Exception as error:
            raise UsageError(
                f"The provider {point.name} ({point.value}) failed to load: {error}. Mend or uninstall it."
            ) from error
    return providers


@lru_cache(maxsize=1)
def _installed(*_search_path: str) -> EntryPoints:
    """Finds the providers' entry points once for a search path, since that reads a file of every package."""
    return entry_points(group="ghconv.providers")
