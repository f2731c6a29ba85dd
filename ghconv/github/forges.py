"""Chooses between the forges by `api_url`. No other code asks which one it is on."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ghconv.domain.errors import UsageError
from ghconv.github.forge import Forge
from ghconv.github.manifest import without_credential
from ghconv.github.rest.token import GitHubTokenProvider

_GITEAS_API = "/api/v1"


@cache
def forge_at(api_url: str) -> Forge:
    if not api_url.endswith(_GITEAS_API):
        return Forge(api_url)
    from ghconv.github.gitea.forge import Gitea  # Those on GitHub never wait for this import.

    return Gitea(api_url)


def provider_meant(provider: str | None, api_url: str) -> str | None:
    """Returns the id that the setting `provider` stands for. "token" means a token on whichever forge."""
    if provider == "gitea" and not api_url.endswith(_GITEAS_API):
        remedy = "Set api_url, as in https://gitea.example.com/api/v1."
        raise UsageError(f"The provider gitea needs the address of its API. {remedy}")
    return forge_at(api_url).token_provider.id if provider == "token" else provider


async def find_api(site: str) -> str:
    """Asks a site whether it is Gitea, and returns its `api_url`. Any other counts as Enterprise Server."""
    answer = await without_credential("GET", site + _GITEAS_API, "/version")
    # One that is closed to visitors refuses, and points to its own description of the API.
    is_gitea = answer.text.startswith('{"version":') or '/api/swagger"' in answer.text
    return site + _GITEAS_API if is_gitea else f"{site}/api/v3"


class TokenProvider(GitHubTokenProvider):
    """Reaches the forge at `api_url` with a token. On Gitea, what is made is that forge's own provider."""

    def __new__(cls, api_url: str, token: Callable[[], str] | None, **options: Any) -> Any:
        chosen = forge_at(api_url).token_provider
        is_ours = cls is not TokenProvider or issubclass(cls, chosen)
        return super().__new__(cls) if is_ours else chosen(api_url, token, **options)
