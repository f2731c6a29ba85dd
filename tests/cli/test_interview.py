"""The answers that `init` refuses or completes by itself, with no look at GitHub or the model."""

import os

import pytest

from ghconv.cli.interview import Interview
from ghconv.domain.errors import UsageError
from ghconv.settings.draft import SettingsDraft


@pytest.fixture
def interview(tmp_path):
    return Interview(SettingsDraft(tmp_path / "ghconv.toml"), check=False)


def test_a_repository_needs_its_owner(interview):
    with pytest.raises(UsageError, match="not a repository"):
        interview.repositories("widgets")


@pytest.mark.parametrize(
    ("given", "said"),
    [
        pytest.param(None, r"--handle \(helper if that account", id="none"),
        pytest.param("not a name", "not a GitHub login", id="not a login"),
    ],
)
def test_a_token_needs_a_handle(interview, given, said):
    with pytest.raises(UsageError, match=said):
        interview.handle(given, "helper")


def test_a_missing_token_is_asked_for_by_its_flag(interview):
    interview.repositories("acme/widgets")
    with pytest.raises(UsageError, match="--token-file"):
        interview.token(None, from_gh=False)


def test_a_token_that_the_environment_would_override_is_refused(interview):
    os.environ["GH_TOKEN"] = "another-token"
    with pytest.raises(UsageError, match="would override"):
        interview.token("the-token-1", from_gh=False)


def test_a_vendors_key_is_taken_from_the_environment(interview):
    os.environ["ANTHROPIC_API_KEY"] = "the-key-1"
    interview.model("anthropic:x", None, None)
    assert interview.draft.variables == {"ANTHROPIC_API_KEY": "the-key-1"}


def test_a_vendors_model_needs_a_key(interview):
    with pytest.raises(UsageError, match="Set GOOGLE_API_KEY"):
        interview.model("google-gla:x", None, None)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("ANTHROPIC_API_KEY", "the-old-key"), ("GHCONV_MODEL_URL", "http://127.0.0.1:9/v1")],
)
def test_a_vendors_model_that_the_environment_would_override_is_refused(interview, variable, value):
    os.environ[variable] = value
    with pytest.raises(UsageError, match=f"{variable} is set"):
        interview.model("anthropic:x", None, "the-new-key")


@pytest.mark.parametrize(
    ("given", "recipes"),
    [
        ("", []),
        ("no", []),
        ("ci,Review", ["reviews", "ci"]),
        ("all", ["triage", "reviews", "ci"]),
    ],
)
def test_rules_are_only_those_that_were_asked_for(interview, given, recipes):
    interview.rules(given)
    assert interview.draft.recipes == recipes


def test_it_listens_on_the_path_of_the_webhooks_url(interview):
    interview.webhook_path("https://bot.example.test/in")
    assert interview.draft.values == {"webhook_path": "/in"}


def test_a_webhooks_url_must_be_whole(interview):
    with pytest.raises(UsageError, match="must be a full URL"):
        interview.webhook_path("bot.example.test")


@pytest.mark.parametrize(
    ("repos", "org", "variables", "said"),
    [
        ("acme/widgets umbrella/labs", None, {}, "belong to acme and umbrella"),
        ("acme/widgets umbrella/*", "acme", {}, "belong to acme and umbrella"),
        ("acme/widgets", "umbrella", {}, "belong to acme, not umbrella"),
        ("acme/widgets", None, {"GHCONV_ALLOWED_ORGS": "umbrella"}, "could not see who is in umbrella"),
        ("acme/widgets", None, {"GITHUB_APP_ID": "7"}, "GITHUB_APP_ID or GHCONV_APP_ID is set"),
        ("acme/widgets", None, {"GHCONV_PROVIDER": "token"}, "GHCONV_PROVIDER is set"),
        ("acme/widgets", None, {"GITHUB_WEBHOOK_SECRET": "old"}, "would override the webhook_secret"),
    ],
)
def test_an_app_that_could_not_work_is_refused(interview, repos, org, variables, said):
    os.environ |= variables
    interview.repositories(repos)
    with pytest.raises(UsageError, match=said):
        interview.owner_of_app(org, "https://bot.example.test")


def test_a_sandbox_that_cannot_work_is_refused(interview, parts, monkeypatch):
    parts.has_only_programs(monkeypatch, "rm")
    interview.check = True
    with pytest.raises(UsageError, match="apt install bubblewrap"):
        interview.sandbox(True)
