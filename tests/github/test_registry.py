"""Which provider serves a call."""

import sys
from itertools import permutations

import pytest

from ghconv.github import Code, GitHubError
from ghconv.github.registry import Registry


class Named:
    def __init__(self, id, is_available=True):
        self.id, self.is_available = id, is_available

    def available(self):
        return self.is_available


def chosen(registry):
    try:
        return registry.select().id
    except GitHubError as error:
        return error.code


@pytest.mark.parametrize(
    ("configured", "available", "result"),
    [
        pytest.param(None, "a", "a", id="the only one"),
        pytest.param(None, "", Code.PROVIDER_UNAVAILABLE, id="none"),
        pytest.param(None, "ab", Code.PROVIDER_AMBIGUOUS, id="several"),
        pytest.param("b", "ab", "b", id="the one that is named"),
        pytest.param("b", "a", Code.PROVIDER_CONFIGURED_UNAVAILABLE, id="named, with no credential"),
        pytest.param("z", "a", Code.PROVIDER_CONFIGURED_MISSING, id="named, and not installed"),
    ],
)
def test_selection_in_any_order_of_registration(configured, available, result):
    for order in permutations("abc"):
        registry = Registry(configured)
        for name in order:
            registry.register(Named(name, name in available))
        assert chosen(registry) == result


def test_an_id_is_registered_only_once():
    registry = Registry()
    registry.register(Named("a"))
    with pytest.raises(GitHubError, match="GITHUB_PROVIDER_DUPLICATE"):
        registry.register(Named("a"))


def test_a_selection_is_never_cached():
    registry, provider = Registry(), Named("a")
    registry.register(provider)
    assert chosen(registry) == "a"
    provider.is_available = False
    assert chosen(registry) == Code.PROVIDER_UNAVAILABLE


def test_a_disposer_removes_only_its_own_provider():
    registry = Registry()
    dispose = registry.register(Named("a"))
    dispose()
    registry.register(Named("a"))
    dispose()
    assert chosen(registry) == "a"


def test_a_package_adds_a_provider_through_the_entry_point(parts, cli, tmp_path, monkeypatch):
    (package := tmp_path / "vault-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: vault\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[ghconv.providers]\nvault = vault:provider\n")
    (tmp_path / "vault.py").write_text(
        "from ghconv.github import TokenProvider\n"
        "def provider(settings):\n"
        f"    return TokenProvider(settings.api_url, lambda: {parts.github.add_token('bob')!r}, id='vault')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    ambiguous = cli("issues", "comment", "acme/widgets#1", "--body", "Hello")
    assert ambiguous.code == 2
    assert "GITHUB_PROVIDER_AMBIGUOUS" in ambiguous.err
    parts.configure(provider="Vault")
    cli("issues", "comment", "acme/widgets#1", "--body", "Hello")
    del sys.modules["vault"]
    assert parts.replies(login="bob") == ["Hello"]


def test_a_token_beside_an_app_is_ambiguous_until_one_is_chosen(parts, cli, api, monkeypatch):
    parts.become_an_app()
    monkeypatch.setenv("GH_TOKEN", parts.github.add_token("alice"))
    ambiguous = cli("sweep")
    assert ambiguous.code == 2
    assert "GITHUB_PROVIDER_AMBIGUOUS" in ambiguous.err
    parts.configure(provider="app")
    assert api.create_issue("acme/widgets", title="New").author.login == "helper[bot]"
