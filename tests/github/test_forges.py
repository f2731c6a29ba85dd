"""What follows from `api_url` alone."""

from contextlib import closing

import pytest

from ghconv.app import App
from ghconv.db.cache import Cache
from ghconv.domain.errors import UsageError
from ghconv.domain.messages import Kind
from ghconv.domain.threads import ThreadRef
from ghconv.github import GitHub, TokenProvider, WorksOnCode
from ghconv.github.forges import forge_at, provider_meant
from ghconv.github.gitea.provider import GiteaProvider
from ghconv.github.rest.token import GitHubTokenProvider
from tests.support.values import some_settings

GITEA = "https://example.test/forge/api/v1"


@pytest.mark.parametrize(
    ("api_url", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.example.test/api/v3", "https://api.example.test"),
        ("http://example.test:3000/forge/api/v1", "http://example.test:3000/forge"),
    ],
)
async def test_the_clone_url_comes_from_the_settings_alone(api_url, site):
    github, provider = GitHub(), TokenProvider(api_url, lambda: "s3cret")
    github.register_provider(provider)
    remote = await github.git_remote("acme/widgets")
    assert remote.url == f"{site}/acme/widgets.git"
    assert remote.token == "s3cret"
    assert "s3cret" not in repr(remote)
    assert isinstance(provider, WorksOnCode)


def test_a_server_under_a_path_has_links_that_work_both_ways():
    ref = ThreadRef("acme/widgets", 3)
    link = forge_at(GITEA).pull_url(ref)
    assert link == "https://example.test/forge/acme/widgets/pulls/3"
    assert ThreadRef.parse(link) == ref


def test_a_packages_own_token_provider_gets_giteas_ways():
    provider = TokenProvider(GITEA, lambda: "s3cret", id="vault")
    assert isinstance(provider, GiteaProvider)
    assert provider.id == "vault"


@pytest.mark.parametrize("api_url", ["https://gitea.example.test/api/v3", "https://api.github.com"])
def test_the_provider_gitea_needs_its_api(api_url):
    with pytest.raises(UsageError, match="needs the address of its API"):
        provider_meant("gitea", api_url)


@pytest.mark.parametrize(
    ("provider", "kind"),
    [
        pytest.param(TokenProvider, Kind.HINT, id="it follows hints"),
        pytest.param(GitHubTokenProvider, Kind.COMMENT, id="it cannot"),
    ],
)
def test_giteas_webhooks_become_hints_only_for_a_provider_that_follows_them(
    parts, pull, store, provider, kind
):
    """The practice GitHub's payload stands in for Gitea's, which is alike."""
    parts.say("alice", "@helper hello", pull)
    hook = parts.github.take_hooks()[-1]
    github, settings = GitHub(), some_settings(api_url=GITEA, state_dir=str(parts.state))
    github.register_provider(provider(GITEA, lambda: "x", id="own"))
    with closing(Cache(parts.folder / "cache")) as cache:
        forge = App(settings, github, store, cache, with_model=False).webhook.forge
    assert forge.read_event(hook.event, hook.body, "helper").message.kind is kind
