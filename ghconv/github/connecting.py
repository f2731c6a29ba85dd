from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ghconv.github.api import GitHub
from ghconv.github.client import Client, ETags
from ghconv.settings import Settings


@asynccontextmanager
async def connect(
    settings: Settings, *, etags: ETags | None = None, patience: float = 0
) -> AsyncIterator[GitHub]:
    client = Client(settings.api_url, settings.token, etags=etags, patience=patience)
    try:
        yield GitHub(client)
    finally:
        await client.close()
