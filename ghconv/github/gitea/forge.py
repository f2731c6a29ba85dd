"""Describes what sets Gitea apart from GitHub, as far as that is known with no credential."""

from collections.abc import Sequence

from ghconv.domain.events import ParsedPayload
from ghconv.domain.people import Person
from ghconv.domain.threads import ThreadRef
from ghconv.github.addresses import address_on_gitea
from ghconv.github.forges import Forge
from ghconv.github.gitea.events import HOOK_EVENTS, read_event
from ghconv.github.gitea.provider import GiteaProvider


class Gitea(Forge):
    name = "Gitea"
    token_provider = GiteaProvider
    about_it = (
        "This server is Gitea, and your github_ tools work on it. They cannot search code, resolve a review "
        "thread or show you an image."
    )
    about_logs = "It can read the logs of Actions only if the token is that of the repository's owner"
    rerun_remedy = "ghconv does that only on GitHub"
    has_apps = False
    resolves_lanes = False
    discussion_events = ()
    news_events = ("status", "push")
    records_close_reasons = False
    labels_take_rights = False  # Anyone can open a pull request with labels.
    lists_drafts_by_their_age = False

    @property
    def site(self) -> str:
        return self.api_url.removesuffix("/api/v1")

    def pull_url(self, ref: ThreadRef) -> str:
        return f"{self.site}/{ref.repo}/pulls/{ref.number}"

    def hidden_address(self, person: Person) -> str:
        return address_on_gitea(person, self.site)

    def read_event(self, name: str, payload: bytes, bot_name: str | None) -> ParsedPayload:
        return read_event(name, payload, bot_name)

    def hook_events(self, *, for_ci: bool) -> tuple[str, ...]:
        return (*HOOK_EVENTS, "status") if for_ci else HOOK_EVENTS

    def token_advice(self, owners: Sequence[str], *, for_orgs: bool) -> str:
        return (
            "Give the bot an account with write access to the repositories. Its token needs read and write "
            "on issue and repository, and read on user and organization.\n"
            f"Signed in as the bot, make one here: {self.site}/user/settings/applications"
        )
