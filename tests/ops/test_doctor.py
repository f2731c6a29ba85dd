from datetime import timedelta

import pytest

from ghconv.domain.github_setup import EVENTS
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.records import HookSetup, InstallationGrant


@pytest.fixture
def team(team):
    team.model.script = lambda _: call("report_ready")
    team.repo.permissions["helper"] = "admin"
    team.repo.hooks.append(
        HookSetup("https://user:hunter2@bot.example.test/webhooks/github", list(EVENTS), statuses=[503, 202])
    )
    team.configure(allowed_orgs=["acme"])
    return team


def test_a_good_set_up_passes_every_check_and_nothing_is_written(team):
    result = team.cli("doctor", "--json")
    checks = [
        "settings",
        "store",
        "credential",
        "clock",
        "acme/widgets",
        "hook of acme/widgets",
        "organisation acme",
        "git",
        "sandbox",
        "model",
    ]
    assert [(row["check"], row["result"]) for row in result.json] == [(check, "ok") for check in checks]
    assert (result.code, team.writes(), "hunter2" in result.out) == (0, [], False)


def lacking_contents(team):
    team.become_an_app().permissions["contents"] = "read"


def suspended(team):
    team.become_an_app()
    team.github.installations[0].suspended = True


def with_an_installations_token(team):
    installation = team.github.install(team.github.add_app("ci"), "acme")
    grant = InstallationGrant(team.github.user("helper"), installation=installation)
    team.github.tokens[team.settings["token"]] = grant


def without_scopes(team):
    def interference(proceed):
        response = proceed()
        return Response(response.status, response.json, {"X-OAuth-Scopes": "gist, read:org"})

    team.github.interfere("GET /api/v3/user$", interference)


@pytest.mark.parametrize(
    ("harm", "check", "remedy"),
    [
        (lambda t: t.configure(alowed_repos=["a/b"]), "settings", "Did you mean allowed_repos?"),
        (lambda t: t.configure(guardrails={"commit": "deny"}), "settings", "Did you mean github_commit?"),
        (
            lambda t: t.state.mkdir() or (t.state / "ghconv.db").write_text("x" * 5000),
            "store",
            "not a database",
        ),
        (lambda t: t.github.tokens.clear(), "credential", "set a new one"),
        (lambda t: t.configure(handle=None), "credential", 'handle = "helper"'),
        (lambda t: setattr(t.github, "clock_offset", timedelta(minutes=5)), "clock", "NTP"),
        (lambda t: t.configure(allowed_repos=["acme/typo"]), "acme/typo", "Check the name"),
        (lambda t: t.repo.permissions.pop("helper"), "acme/widgets", "write access"),
        (lacking_contents, "acme/widgets", "contents: write"),
        (lambda t: setattr(t.repo, "archived", True), "acme/widgets", "Unarchive it"),
        (lambda t: vars(t.repo).update(has_issues=False, has_pulls=False), "acme/widgets", "Switch one on"),
        (suspended, "acme/widgets", "unsuspend it"),
        (lambda t: suspended(t) or t.configure(allowed_repos=["acme/*"]), "acme/*", "unsuspend it"),
        (
            lambda t: t.configure(allowed_orgs=None, allowed_senders=["Helper"]),
            "acme/widgets",
            "another handle",
        ),
        (with_an_installations_token, "credential", "Use a personal access token"),
        (lambda t: t.become_an_app().permissions.pop("members"), "organisation acme", "Members (read)"),
        (lambda t: t.become_an_app() and t.configure(sweep_interval=0), "hook of acme/widgets", "no webhook"),
        (without_scopes, "acme/widgets", "the scope repo"),
        (lambda t: t.github.orgs["acme"].remove("helper"), "organisation acme", "Add its account"),
        (
            lambda t: setattr(t.repo.hooks[0], "content_type", "form"),
            "hook of acme/widgets",
            "application/json",
        ),
        (lambda t: t.repo.hooks[0].events.remove("issue_comment"), "hook of acme/widgets", "issue_comment"),
        (lambda t: t.repo.hooks[0].statuses.append(403), "hook of acme/widgets", "webhook_secret again"),
        (
            lambda t: t.configure(webhook_secret=None, sweep_interval=0),
            "hook of acme/widgets",
            "nothing is heard",
        ),
        (lambda t: setattr(t.model, "script", lambda _: "Hello"), "model", "did not call a tool"),
        (lambda t: setattr(t.model, "script", lambda _: Response(401)), "model", "Check the model's key"),
    ],
)
def test_each_failure_comes_with_its_remedy(team, harm, check, remedy):
    harm(team)
    result = team.cli("doctor", "--json")
    failures = {row["check"]: row["detail"] for row in result.json if row["result"] == "failure"}
    assert (result.code != 0, remedy in failures[check]) == (True, True)


def test_a_hook_that_cannot_be_seen_is_only_a_warning(team):
    team.repo.permissions["helper"] = "write"
    result = team.cli("doctor")
    assert (result.code, "hook of acme/widgets\twarning" in result.out) == (0, True)
