"""`init`, from an empty home folder to a bot that answers."""

import os
import re
import tomllib
from html import unescape

import httpx
import pytest

from ghconv.ops.setup import site_and_repo
from ghconv.practice.model import call
from ghconv.practice.processes import GHCONV
from ghconv.settings.sources import settings_path
from tests.support.team import answer_on_a_terminal, committing


@pytest.fixture
def team(team):
    """A team with no settings yet, and a model that can call a tool."""
    del os.environ["GHCONV_CONFIG"]
    answer = team.model.script
    team.model.script = lambda prompt: (
        call("report_ready") if prompt.tools == ["report_ready"] else answer(prompt)
    )
    return team


@pytest.fixture
def command(team):
    places = ["--api-url", team.github.origin, "--repo", "acme/widgets"]
    return ["init", *places, "--model", "local", "--model-url", team.model.url]


@pytest.fixture
def init(team, command):
    """Runs `init` with a token in the environment, a handle, and these flags."""
    os.environ["GITHUB_TOKEN"] = team.settings["token"]
    return lambda *flags: team.cli(*command, "--handle", "helper", *flags)


def written():
    return tomllib.loads(settings_path().read_text())


def create_in_a_browser(init):
    """Creates and installs the App as a person would, and returns where the manifest was sent."""
    url = init.until(lambda: re.search(r"browser: (\S+)", init.output), "the address")[1]
    assert httpx.get(url.partition("?")[0] + "created?code=theirs&state=guess").status_code == 404
    action, manifest = map(unescape, re.findall(r'(?:action|value)="([^"]*)"', httpx.get(url).text))
    done = httpx.post(action, data={"manifest": manifest, "confirmed": "yes"}, follow_redirects=True)
    httpx.post(re.search(r'href="([^"]*)"', done.text)[1])
    return action


def test_with_flags_alone_to_a_first_answer_a_silence_and_why(team, init):
    result = init()
    assert result.code == 0
    assert "ghconv sweep --loop" in result.err
    del os.environ["GITHUB_TOKEN"]
    assert team.cli("doctor").code == 0
    team.say("alice", "@helper hello")
    silent = team.say("alice", "`@helper` hello")
    team.cli("sweep")
    assert team.replies() == ["Re: hello"]
    assert "outside code" in team.cli("why", team.link(silent)).out


def test_the_rules_that_it_offers_work_as_they_are_written(team, init, later):
    result = init("--webhook-url", "https://bot.test/in", "--rule", "triage,ci", "--rule", "Reviews")
    assert result.code == 0, result.err
    assert "pull_request_review_comment, workflow_run." in result.err
    assert "For jobs to react sooner, add check_suite, status, push." in result.err
    assert "ghconv rules try" in result.err
    assert written()["webhook_path"] == "/in"
    names = [rule["name"] for rule in team.cli("rules", "--json").json]
    assert names == ["triage", "review", "review-pushes", "ci"]
    later(seconds=2)
    issue = team.github.open(team.repo, "mallory", "It crashes")
    team.cli("sweep")
    assert len(team.replies(issue)) == 1


def test_it_never_overwrites_unasked(init):
    init("--no-check")
    refused = init("--no-check", "--handle", "other")
    assert refused.code == 2
    assert "--force" in refused.err
    assert written()["handle"] == "helper"
    init("--no-check", "--handle", "other", "--force")
    assert written()["handle"] == "other"


@pytest.mark.parametrize(
    ("flags", "variables", "code", "said"),
    [
        pytest.param([], {"GITHUB_TOKEN": "wrong-token"}, 4, "GITHUB_AUTH", id="a wrong token"),
        pytest.param(["--repo", "acme/missing"], {}, 1, "GITHUB_NOT_FOUND", id="a missing repository"),
        pytest.param([], {"GHCONV_ALLOWED_ORGS": "nobody"}, 2, "nobody does not exist", id="doctor fails"),
        pytest.param(["--org", "umbrella"], {}, 2, "not umbrella", id="an App that cannot work"),
    ],
)
def test_a_wrong_answer_writes_nothing_and_costs_nothing(team, init, flags, variables, code, said):
    os.environ |= variables
    result = init(*flags)
    assert result.code == code
    assert said in result.err
    assert "browser" not in result.err
    assert not settings_path().exists()
    assert team.model.prompts == []


def test_secrets_can_come_from_files_and_go_beside_the_named_settings(cli, tmp_path):
    (tmp_path / "key").write_text("the-key-1\n")
    (tmp_path / "token").write_text("the-token-1\n")
    secrets = ["--model-key-file", tmp_path / "key", "--token-file", tmp_path / "token"]
    answers = ["--repo", "a/b", "--model", "anthropic:x", "--handle", "h", *secrets]
    assert cli("init", *answers, "--no-check", "--config", tmp_path / "new/ghconv.toml").code == 0
    assert (tmp_path / "new/.env").read_text() == 'ANTHROPIC_API_KEY="the-key-1"\n'
    assert (tmp_path / "new/token").read_text() == "the-token-1\n"


def test_with_a_sandbox_the_rule_for_ci_tests_its_fix(team, init, can_sandbox, later):
    assert "\n  ghconv sandbox setup acme/widgets\n" in init("--sandbox", "--rule", "ci").err
    later(seconds=3)
    pull = team.github.propose(team.repo, "alice", "A change", {"new.py": "x = 1 / 0\n"})
    team.github.finish_workflow(team.repo, team.github.add_check(pull, "test", "failure"))
    team.script(*committing({"new.py": "x = 1\n"}, check="cat new.py"), then="Mended.")
    team.cli("sweep")
    (reply,) = team.replies(pull)
    assert "passed with exit status 0" in reply


@pytest.mark.slow
def test_on_a_terminal_it_asks_again_after_a_wrong_answer_and_offers_ghs_token(team, tmp_path, can_sandbox):
    (tmp_path / "gh").write_text(f"#!/bin/sh\necho {team.github.add_token('alice')}\n")
    (tmp_path / "gh").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [*GHCONV, "init", "--api-url", team.github.origin]
    dialogue = [
        ("Repositories", "widgets"),
        ("not a repository.*Repositories", "acme/typo"),
        ("Model", "local"),
        ("server", team.model.url),
        ("Its key", ""),
        ("sandbox with no network", ""),
        ("triage, reviews, ci", "triage, cd"),
        ("A rule.*triage, reviews, ci", "Triage, ci"),
        ("token, app", ""),
        ("that gh has", ""),
        ("only for the bot", "n"),
        ("alice-bot", ""),
        ("NOT_FOUND.*Repositories", "acme/widgets"),
        ("dependencies of acme/widgets", ""),
        ("No tests were found", "grep Read README.md"),
        ("@alice-bot what", ""),
    ]
    assert answer_on_a_terminal(command, environment, dialogue) == 0
    settings = written()
    assert settings["repo"]["acme/widgets"]["sandbox"] == {"enabled": True, "test": "grep Read README.md"}
    assert [rule["event"] for rule in settings["on"]] == ["issue_opened", "ci_failed"]
    assert settings["allowed_repos"] == ["acme/widgets"]
    assert settings["handle"] == "alice-bot"
    assert settings["token_file"] == "token"
    assert settings["sandbox"] == {"enabled": True}


@pytest.mark.parametrize(
    "hook",
    [
        pytest.param(["--webhook-url", "https://bot.example.test/webhooks/github"], id="with a hook"),
        pytest.param([], id="with no hook", marks=pytest.mark.slow),
    ],
)
def test_an_app_is_created_through_the_manifest_flow(team, command, hook):
    with team.start(*command, "--app", "--org", "acme", "--app-name", "helper", *hook) as init:
        assert "/organizations/acme/" in create_in_a_browser(init)
        assert init.process.wait(60) == 0, init.output
    (app,) = team.github.apps.values()
    assert app.permissions["discussions"] == "write"
    assert "members" in app.permissions
    assert not app.public
    if hook:
        assert {"discussion", "discussion_comment"} <= set(app.hook.events)
        assert {"workflow_run", "check_suite", "status", "push"} <= set(app.hook.events)
    else:
        assert not app.hook
    assert settings_path().with_name("app.pem").stat().st_mode & 0o777 == 0o600
    assert settings_path().with_name("webhook-secret").exists() == bool(hook)
    team.say("alice", "@helper hello")
    assert team.cli("doctor").code == 0
    assert team.cli("sweep").code == 0
    assert team.replies() == ["Re: hello"]


@pytest.mark.slow
def test_an_app_goes_to_the_repositories_owner_and_a_wrong_name_is_said_once_it_is_installed(team, command):
    with team.start(*command, "--app", "--repo", "acme/typo") as init:
        assert "/organizations/acme/" in create_in_a_browser(init)
        assert init.process.wait(60) == 1
    assert "not installed on acme/typo" in init.output


def test_a_persons_account_is_not_taken_for_an_organisation(team, command):
    del team.github.orgs["acme"]
    result = team.cli(*command, "--org", "acme")
    assert result.code == 2
    assert "not an organisation" in result.err


def test_it_names_every_permission_of_a_fine_grained_token_and_those_are_enough(team, command):
    team.repo.private = True
    asked = team.cli(*command, "--handle", "helper").err
    assert "Contents (read and write)" in asked
    form = dict(httpx.URL(re.search(r"http\S+/personal-access-tokens/new\S+", asked)[0]).params)
    assert form.pop("name") == "ghconv"
    assert form.pop("target_name") == "acme"
    os.environ["GITHUB_TOKEN"] = team.github.add_fine_grained_token("helper", **form)
    assert team.cli(*command, "--handle", "helper").code == 0
    assert team.cli("doctor").code == 0
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})
    team.github.add_check(pull, "test", "failure", log="It broke")
    team.script(call("github_get_file", path="a.py"), call("github_get_diff"), call("github_get_checks"))
    team.say("alice", "@helper look", pull)
    team.cli("sweep")
    (reply,) = team.replies(pull)
    assert "x = 1" in reply
    assert "test: failure" in reply
    assert "GITHUB_AUTH" not in reply


def test_it_takes_a_small_window_for_what_it_is_and_names_the_remedy(team, init):
    team.model.server, team.model.drops_messages, team.model.window = "ollama", True, 4096
    result = init()
    assert result.code == 0
    assert "OLLAMA_CONTEXT_LENGTH" in result.err
    assert written()["context_tokens"] == 4096


@pytest.mark.parametrize(
    "tail", ["", "/", ".git", "/issues", "/pulls/4/files", "/src/branch/main/src/a.py", "?tab=readme", "#top"]
)
@pytest.mark.parametrize("site", ["https://example.test", "http://example.test:3000/forge"])
def test_it_takes_the_url_of_any_of_a_repositorys_pages(site, tail):
    assert site_and_repo(f"{site}/acme/widgets{tail}") == (site, "acme/widgets")


@pytest.mark.parametrize("feature", ["has_pulls", "has_issues"])
def test_init_and_doctor_pass_where_issues_or_pull_requests_are_switched_off(team, init, feature):
    setattr(team.repo, feature, False)
    assert init().code == 0
    result = team.cli("doctor")
    assert result.code == 0
    assert "are switched off" in result.out
