"""Keeps the registered providers, selects one for each call, and knows which methods that one lacks."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import cast

from ghconv.domain.errors import Code, GitHubError
from ghconv.github.arguments import invalid
from ghconv.github.provider import JoinsDiscussions, Provider, SelectedProvider

_CREDENTIALS = "Set GITHUB_TOKEN, or app_id and app_private_key for a GitHub App."


class Registry:
    """Holds the providers by their ids. `configured` is the id that the settings name, if they name one."""

    def __init__(self, configured: str | None = None) -> None:
        self._configured = configured
        self._providers: dict[str, Provider] = {}

    def register(self, provider: Provider) -> Callable[[], None]:
        name, registered = provider.id, True
        if name in self._providers:
            raise GitHubError(Code.PROVIDER_DUPLICATE, f"There is a provider {name} already. Use another id.")
        self._providers[name] = provider

        def dispose() -> None:
            nonlocal registered
            if registered:  # A second call must not remove a successor.
                del self._providers[name]
            registered = False

        return dispose

    def select(self) -> SelectedProvider:
        """Chooses the provider anew for each call, whatever the order in which they were registered."""
        return cast(SelectedProvider, _Selection(self._chosen()))

    def all_offer(self, call: Callable[..., object]) -> bool:
        """Says whether every provider that has a credential offers a call."""
        return all(_Selection(each).offers(call) for each in self._providers.values() if each.available())

    def _chosen(self) -> Provider:
        if self._configured is not None:
            return self._named(self._configured)
        available = sorted(name for name, provider in self._providers.items() if provider.available())
        if not available:
            raise GitHubError(Code.PROVIDER_UNAVAILABLE, f"There is no GitHub credential. {_CREDENTIALS}")
        if len(available) > 1:
            raise GitHubError(
                Code.PROVIDER_AMBIGUOUS,
                f"There are credentials for {' and '.join(available)}. Choose one, as in "
                f'provider = "{available[0]}" or GHCONV_PROVIDER={available[0]}.',
            )
        return self._providers[available[0]]

    def _named(self, name: str) -> Provider:
        if name not in self._providers:
            known = ", ".join(sorted(self._providers)) or "none"
            raise GitHubError(
                Code.PROVIDER_CONFIGURED_MISSING,
                f"There is no provider {name}. Install its package, or set provider to one of: {known}.",
            )
        if not self._providers[name].available():
            raise GitHubError(
                Code.PROVIDER_CONFIGURED_UNAVAILABLE, f"The provider {name} has no credential. {_CREDENTIALS}"
            )
        return self._providers[name]


class _Selection:
    """Passes each call on to a provider, and so makes any provider a `SelectedProvider`."""

    def __init__(self, provider: Provider) -> None:
        self.id, self._provider = provider.id, provider

    def clock_skew(self) -> timedelta:
        return self._provider.clock_skew()

    def offers(self, *calls: Callable[..., object]) -> bool:
        return all(self._has(call.__name__) for call in calls)

    def __getattr__(self, name: str) -> Callable[..., Awaitable[object]]:
        return partial(self._call, name)

    async def _call(self, name: str, *arguments: object) -> object:
        if not self._has(name):
            raise self._lack_of(name)
        try:
            return await getattr(self._provider, name)(*arguments)
        except asyncio.CancelledError as cancelled:
            # asyncio knows a cancellation only by this very class, so the error travels as its cause.
            cancelled.code = Code.ABORTED  # type: ignore[attr-defined]
            error = GitHubError(Code.ABORTED, "The call was cancelled. A write may have happened.")
            raise cancelled from error

    def _has(self, name: str) -> bool:
        """Says whether the provider has a method. One that it inherits from a protocol does not count."""
        method = getattr(self._provider, name, None)
        return method is not None and getattr(method, "__func__", None) is not getattr(SelectedProvider, name)

    def _lack_of(self, name: str) -> GitHubError:
        if name in dir(JoinsDiscussions) and not self.offers(JoinsDiscussions.discussion):
            return invalid(f"The provider {self.id} has no discussions.")
        remedy = "Upgrade its package, or choose another provider."
        return invalid(f"The provider {self.id} has no method {name}. {remedy}")
