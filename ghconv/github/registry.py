"""The providers, and the choice among them."""

from collections.abc import Callable

from ghconv.domain.errors import Code, GitHubError
from ghconv.github.provider import Provider

_CREDENTIALS = "Set GITHUB_TOKEN, or app_id and app_private_key for a GitHub App."


class Registry:
    def __init__(self, configured: str | None = None) -> None:
        self._configured = configured
        self.providers: dict[str, Provider] = {}

    def register(self, provider: Provider) -> Callable[[], None]:
        name, registered = provider.id, True
        if name in self.providers:
            raise GitHubError(Code.PROVIDER_DUPLICATE, f"There is a provider {name} already. Use another id.")
        self.providers[name] = provider

        def dispose() -> None:
            nonlocal registered
            if registered:  # A second call must not remove a successor.
                del self.providers[name]
            registered = False

        return dispose

    def select(self) -> Provider:
        """Never cached, and the same in whatever order they were registered."""
        if self._configured is not None:
            return self._named(self._configured)
        available = sorted(name for name, provider in self.providers.items() if provider.available())
        if not available:
            raise GitHubError(Code.PROVIDER_UNAVAILABLE, f"There is no GitHub credential. {_CREDENTIALS}")
        if len(available) > 1:
            raise GitHubError(
                Code.PROVIDER_AMBIGUOUS,
                f"There are credentials for {' and '.join(available)}. Choose one, as in "
                f'provider = "{available[0]}" or GHCONV_PROVIDER={available[0]}.',
            )
        return self.providers[available[0]]

    def _named(self, name: str) -> Provider:
        if name not in self.providers:
            known = ", ".join(sorted(self.providers)) or "none"
            raise GitHubError(
                Code.PROVIDER_CONFIGURED_MISSING,
                f"There is no provider {name}. Install its package, or set provider to one of: {known}.",
            )
        if not self.providers[name].available():
            raise GitHubError(
                Code.PROVIDER_CONFIGURED_UNAVAILABLE, f"The provider {name} has no credential. {_CREDENTIALS}"
            )
        return self.providers[name]
