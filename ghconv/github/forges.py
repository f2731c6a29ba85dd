"""Describes what sets a kind of server apart, and chooses by `api_url`. No other code asks which it is on."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ghconv.domain.errors import UsageError
from ghconv.domain.events import ParsedPayload
from ghconv.domain.github_setup import (
    DISCUSSION_EVENTS,
    DISCUSSION_PERMISSIONS,
    NEWS_EVENTS,
    ORG_PERMISSIONS,
    TOKEN_PERMISSIONS,
    hook_events,
    in_words,
)
from ghconv.domain.people import Person
from ghconv.domain.threads import ThreadRef
from ghconv.github.addresses import address_on_github
from ghconv.github.manifest import site_of, token_form_url, without_credential
from ghconv.github.rest.endpoints import WithToken
from ghconv.github.rest.token import GitHubTokenProvider

_GITEAS_API = "/api/v1"


class Forge:
    """Describes GitHub, as far as that needs no credential. Another forge overrides what differs."""

    name = "GitHub"
    token_provider: type[WithToken] = GitHubTokenProvider
    about_it = ""
    """Tells the model how this forge differs, since its instructions and tools speak of GitHub."""
    has_apps = True
    resolves_lanes = True
    discussion_events: tuple[str, ...] = DISCUSSION_EVENTS
    news_events: tuple[str, ...] = NEWS_EVENTS
    records_close_reasons = True
    labels_take_rights = True
    """Whoever has added a label has at least the right to triage."""
    lists_drafts_by_their_age = True
    """A review comment is listed by when it was drafted, so a sweep must ask each new review for its own."""
    about_logs = "It can read the logs of Actions"
    rerun_remedy = "That is optional: grant Actions (read and write), or a classic token the scope repo"
    """`doctor` says these two of what a job can do."""

    def __init__(self, api_url: str) -> None:
        self.api_url = api_url

    @property
    def site(self) -> str:
        """Returns the address of its web pages."""
        return site_of(self.api_url)

    def pull_url(self, ref: ThreadRef) -> str:
        return f"{self.site}/{ref.repo}/pull/{ref.number}"

    def hidden_address(self, person: Person) -> str:
        """Returns the e-mail address by which a commit credits someone without giving away their own."""
        return address_on_github(person)

    def read_event(self, name: str, payload: bytes, bot_name: str | None) -> ParsedPayload:
        from ghconv.github.events import read_event  # A plain read should not wait for this import.

        return read_event(name, payload, bot_name)

    def hook_events(self, *, for_ci: bool) -> tuple[str, ...]:
        return hook_events(for_ci=for_ci)

    def token_advice(self, owners: Sequence[str], *, for_orgs: bool) -> str:
        """Says what a token for these owners' repositories needs, and where it is made."""
        classic = "The token's account needs write access. A classic token needs the scope repo."
        if len(owners) > 1:
            return f"{classic} A fine-grained one will not do, since it reaches only one owner."
        needed = TOKEN_PERMISSIONS | DISCUSSION_PERMISSIONS | (ORG_PERMISSIONS if for_orgs else {})
        return (
            f"{classic}\nA fine-grained one needs these repositories, and: {in_words(needed)}.\n"
            f"This page makes one: {token_form_url(self.api_url, owners[0], needed)}"
        )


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
