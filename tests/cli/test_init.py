import os
import re
import stat
import tomllib
from datetime import timedelta
from html import unescape

import httpx
import pytest

from ghconv.practice.model import call
from ghconv.practice.serving import GHCONV
from ghconv.settings import load_settings
from tests.support import ROOT
from tests.support.team import answer_on_a_terminal, committing

README = ROOT / "README.md"


@pytest.fixture
def newcomer(team):
    """An empty home folder, and a model that can call a tool."""
    del os.environ["GHCONV_CONFIG"]
    answer = team.model.script
    team.model.script = lambda prompt: (
        call("report_ready") if prompt.tools == ["report_ready"] else answer(prompt)
    )
    team.flags = [
        "init",
        "--api-url",
        team.github.origin,
        "--repo",
        "acme/widgets",
        "--model",
        "local",
        "--model-url",
        team.model.url,
    ]
    return team


def written(home):
    return {
        path.name: path
        for path in home.rglob("*")
        if path.is_file() and path.parent == next(home.rglob("ghconv.toml"), path).parent
    }


def test_with_flags_alone_to_a_first_answer_a_silence_and_why(newcomer, home, monkeypatch):
    team, token = newcomer, newcomer.settings["token"]
    with monkeypatch.context() as patch:
        patch.setenv("GITHUB_TOKEN", token)
        result = team.cli(*team.flags, "--handle", "helper")
    files = written(home)
    assert (result.code, "ghconv sweep --loop" in result.err, token in files["ghconv.toml"].read_text()) == (
        0,
        True,
        False,
    )
    assert {name: stat.S_IMODE(path.stat().st_mode) for name, path in files.items()} == {
        "ghconv.toml": 0o600,
        "token": 0o600,
    }
    assert team.cli("doctor").code == 0
    team.say("alice", "@helper hello")
    silent = team.say("alice", "`@helper` hello")
    team.cli("sweep")
    assert team.replies() == ["Re: hello"]
    assert "outside code" in team.cli("why", team.github.shapes.comment(silent)["html_url"]).out


def test_the_rules_that_it_offers_work_as_they_are_written(newcomer, later):
    team, os.environ["GITHUB_TOKEN"] = newcomer, newcomer.settings["token"]
    hook = ("--webhook-url", "https://bot.test/webhooks/github")
    result = team.cli(*team.flags, *hook, "--handle", "helper", "--rule", "triage,ci", "--rule", "Reviews")
    assert (result.code, "workflow_run" in result.err) == (0, True), result.err
    names = [rule["name"] for rule in team.cli("rules", "--json").json]
    later(seconds=2)
    issue = team.github.open(team.repo, "mallory", "It crashes")
    team.cli("sweep")
    assert (names, len(team.replies(issue))) == (["triage", "review", "review-pushes", "ci"], 1)


def test_it_never_overwrites_unasked(newcomer, home):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    newcomer.cli(*newcomer.flags, "--handle", "helper")
    before = written(home)["ghconv.toml"].read_text()
    refused = newcomer.cli(*newcomer.flags, "--handle", "other")
    assert (refused.code, "--force" in refused.err, written(home)["ghconv.toml"].read_text()) == (
        2,
        True,
        before,
    )
    newcomer.cli(*newcomer.flags, "--handle", "other", "--force")
    assert tomllib.loads(written(home)["ghconv.toml"].read_text())["handle"] == "other"


@pytest.mark.parametrize(
    ("flags", "token", "code", "said"),
    [
        ([], True, 2, "--handle (helper if that account"),
        (["--handle", "helper"], False, 2, "--token-file"),
        (["--handle", "helper"], "wrong-token", 4, "GITHUB_AUTH"),
        (["--handle", "not a name"], True, 2, "not a GitHub login"),
        (["--handle", "helper", "--repo", "acme/missing"], True, 1, "GITHUB_NOT_FOUND"),
        (["--handle", "helper", "--repo", "widgets"], True, 2, "not a repository"),
    ],
)
def test_a_wrong_answer_writes_nothing(newcomer, home, flags, token, code, said):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"] if token is True else token or ""
    result = newcomer.cli(*newcomer.flags, *flags)
    assert (result.code, said in result.err, list(home.rglob("ghconv.toml"))) == (code, True, [])
    assert newcomer.model.prompts == []


@pytest.mark.parametrize("flags", [[], ["--sandbox"], ["--sandbox", "--rule", "all"]])
def test_the_readmes_sandbox_table_can_be_added_at_the_end(newcomer, home, flags):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    newcomer.cli(*newcomer.flags, "--handle", "helper", "--no-check", *flags)
    (table,) = re.findall(r"```toml\n(.*?)```", README.read_text(), re.DOTALL)
    with written(home)["ghconv.toml"].open("a") as file:
        file.write(table)
    sandbox = load_settings().for_repo("acme/widgets").sandbox
    assert sandbox.enabled
    assert "pip install" in sandbox.setup


def test_with_a_sandbox_the_rule_for_ci_tests_its_fix(newcomer, can_sandbox, later):
    team, os.environ["GITHUB_TOKEN"] = newcomer, newcomer.settings["token"]
    team.cli(*team.flags, "--handle", "helper", "--sandbox", "--rule", "ci")
    later(seconds=3)
    pull = team.github.propose(team.repo, "alice", "A change", {"new.py": "x = 1 / 0\n"})
    team.github.finish_workflow(team.repo, team.github.add_check(pull, "test", "failure"))
    team.script(*committing({"new.py": "x = 1\n"}, check="cat new.py"), then="Mended.")
    team.cli("sweep")
    (reply,) = team.replies(pull)
    assert "passed with exit status 0" in reply


def test_a_vendors_key_goes_into_dotenv_beside_what_is_there(newcomer, tmp_path):
    (folder := tmp_path / "new").mkdir()
    (folder / ".env").write_text('ANTHROPIC_API_KEY="the-key-1"\nOTHER=kept\nANTHROPIC_API_KEY=old\n')
    os.environ |= {"ANTHROPIC_API_KEY": "the-key-1", "GH_TOKEN": "the-token-1"}
    flags = [
        "--repo",
        "a/b",
        "--model",
        "anthropic:x",
        "--handle",
        "h",
        "--no-check",
        "--config",
        folder / "ghconv.toml",
    ]
    assert newcomer.cli("init", "--api-url", newcomer.github.origin, *flags).code == 0
    assert (folder / ".env").read_text() == 'OTHER=kept\nANTHROPIC_API_KEY="the-key-1"\n'


def test_on_a_terminal_it_asks_again_after_a_wrong_answer_and_offers_ghs_token(
    newcomer, home, tmp_path, can_sandbox
):
    (tmp_path / "gh").write_text(f"#!/bin/sh\necho {newcomer.github.add_token('alice')}\n")
    (tmp_path / "gh").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [*GHCONV, "init", "--api-url", newcomer.github.origin]
    dialogue = [
        ("Repositories", "widgets"),
        ("not a repository.*Repositories", "acme/typo"),
        ("Model", "local"),
        ("server", newcomer.model.url),
        ("Its key", ""),
        ("sandbox with no network", ""),
        ("triage, reviews, ci", "triage, cd"),
        ("A rule.*triage, reviews, ci", "Triage, ci"),
        ("token, app", ""),
        ("that gh has", ""),
        ("only for the bot", "n"),
        ("alice-bot", ""),
        ("NOT_FOUND.*Repositories", "acme/widgets"),
        ("@alice-bot what", ""),
    ]
    assert answer_on_a_terminal(command, environment, dialogue) == 0
    settings = tomllib.loads(written(home)["ghconv.toml"].read_text())
    assert [rule["event"] for rule in settings["on"]] == ["issue_opened", "ci_failed"]
    assert (settings["allowed_repos"], settings["handle"], settings["token_file"]) == (
        ["acme/widgets"],
        "alice-bot",
        "token",
    )
    assert settings["sandbox"] == {"enabled": True}


@pytest.mark.parametrize("hook", [[], ["--webhook-url", "https://bot.example.test/webhooks/github"]])
def test_an_app_is_created_through_the_manifest_flow(newcomer, home, hook):
    team = newcomer
    with team.start(*team.flags, "--app", "--org", "acme", "--app-name", "helper", *hook) as init:
        url = init.until(lambda: re.search(r"browser: (\S+)", init.output), "the address")[1]
        assert httpx.get(url.partition("?")[0] + "created?code=theirs&state=guess").status_code == 404
        action, manifest = map(unescape, re.findall(r'(?:action|value)="([^"]*)"', httpx.get(url).text))
        done = httpx.post(action, data={"manifest": manifest, "confirmed": "yes"}, follow_redirects=True)
        httpx.post(re.search(r'href="([^"]*)"', done.text)[1])
        assert init.process.wait(60) == 0, init.output
    (app,) = team.github.apps.values()
    assert app.permissions["discussions"] == "write"
    assert not app.hook or {"discussion", "discussion_comment"} <= {*app.hook.events}
    assert ("/organizations/acme/" in action, app.public, bool(app.hook), "members" in app.permissions) == (
        True,
        False,
        bool(hook),
        True,
    )
    assert (written(home)["app.pem"].stat().st_mode & 0o777, "webhook-secret" in written(home)) == (
        0o600,
        bool(hook),
    )
    team.say("alice", "@helper hello")
    assert (team.cli("doctor").code, team.cli("sweep").code, team.replies()) == (0, 0, ["Re: hello"])


def test_a_token_that_the_environment_would_override_is_refused(newcomer, tmp_path):
    (tmp_path / "token").write_text(newcomer.settings["token"])
    os.environ["GH_TOKEN"] = newcomer.github.add_token("alice")
    result = newcomer.cli(*newcomer.flags, "--handle", "helper", "--token-file", tmp_path / "token")
    assert (result.code, "would override" in result.err) == (2, True)


def test_it_names_every_permission_of_a_fine_grained_token_and_those_are_enough(newcomer):
    team = newcomer
    team.repo.private = True
    asked = team.cli(*team.flags, "--handle", "helper").err
    form = dict(httpx.URL(re.search(r"http\S+/personal-access-tokens/new\S+", asked)[0]).params)
    assert (form.pop("name"), form.pop("target_name"), "Contents (read and write)" in asked) == (
        "ghconv",
        "acme",
        True,
    )
    os.environ["GITHUB_TOKEN"] = team.github.add_fine_grained_token("helper", **form)
    assert (team.cli(*team.flags, "--handle", "helper").code, team.cli("doctor").code) == (0, 0)
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})
    team.github.add_check(pull, "test", "failure", log="It broke")
    team.script(call("github_get_file", path="a.py"), call("github_get_diff"), call("github_get_checks"))
    team.say("alice", "@helper look", pull)
    team.cli("sweep")
    (reply,) = team.replies(pull)
    assert ("x = 1" in reply, "test: failure" in reply, "GITHUB_AUTH" in reply) == (True, True, False)


def with_two_permissions(team):
    team.repo.private = True
    os.environ["GITHUB_TOKEN"] = team.github.add_fine_grained_token(
        "helper", issues="write", pull_requests="write"
    )


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (with_two_permissions, "Contents (read and write), Commit statuses (read), Actions (read)"),
        (lambda t: setattr(t.repo, "archived", True), "is archived"),
        (lambda t: t.github.rename(t.repo, "acme/gadgets"), "renamed to acme/gadgets"),
        (lambda t: setattr(t.github, "clock_offset", timedelta(minutes=5)), "NTP"),
        (lambda t: os.environ.update(GHCONV_ALLOWED_ORGS="nobody"), "nobody does not exist"),
        (lambda t: t.flags.extend(["--webhook-url", "bot.example.test"]), "must be a full URL"),
    ],
)
def test_it_accepts_nothing_that_doctor_would_fail(newcomer, home, harm, said):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    harm(newcomer)
    result = newcomer.cli(*newcomer.flags, "--handle", "helper")
    assert (result.code != 0, said in result.err, list(home.rglob("ghconv.toml"))) == (True, True, [])


def test_it_listens_on_the_path_of_the_webhooks_url(newcomer, home):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    newcomer.cli(*newcomer.flags, "--handle", "helper", "--webhook-url", "https://bot.example.test/in")
    assert tomllib.loads(written(home)["ghconv.toml"].read_text())["webhook_path"] == "/in"


@pytest.mark.parametrize(
    ("flags", "variables", "said"),
    [
        (["--app", "--repo", "umbrella/labs"], {}, "belong to acme and umbrella"),
        (["--org", "acme", "--repo", "umbrella/*", "--no-check"], {}, "belong to acme and umbrella"),
        (["--org", "umbrella"], {}, "belong to acme, not umbrella"),
        (["--app"], {"GHCONV_ALLOWED_ORGS": "umbrella"}, "could not see who is in umbrella"),
        (["--app"], {"GITHUB_APP_ID": "7"}, "GITHUB_APP_ID or GHCONV_APP_ID is set"),
        (["--app"], {"GHCONV_PROVIDER": "token"}, "GHCONV_PROVIDER is set"),
        (
            ["--app", "--webhook-url", "https://bot.example.test"],
            {"GITHUB_WEBHOOK_SECRET": "old"},
            "override",
        ),
    ],
)
def test_an_app_that_could_not_work_is_refused_before_the_browser(newcomer, flags, variables, said):
    os.environ |= variables
    result = newcomer.cli(*newcomer.flags, *flags)
    assert (result.code, said in result.err, "browser" in result.err) == (2, True, False)


def test_a_persons_account_is_not_taken_for_an_organisation(newcomer):
    del newcomer.github.orgs["acme"]
    result = newcomer.cli(*newcomer.flags, "--org", "acme")
    assert (result.code, "not an organisation" in result.err) == (2, True)


def test_the_app_goes_to_the_repositories_organisation_and_a_wrong_name_is_said_once_it_is_installed(
    newcomer,
):
    with newcomer.start(*newcomer.flags, "--app", "--repo", "acme/typo") as init:
        url = init.until(lambda: re.search(r"browser: (\S+)", init.output), "the address")[1]
        action, manifest = map(unescape, re.findall(r'(?:action|value)="([^"]*)"', httpx.get(url).text))
        done = httpx.post(action, data={"manifest": manifest, "confirmed": "yes"}, follow_redirects=True)
        httpx.post(re.search(r'href="([^"]*)"', done.text)[1])
        assert init.process.wait(60) == 1
    assert ("/organizations/acme/" in action, "not installed on acme/typo" in init.output) == (True, True)


@pytest.mark.parametrize("place", ["the environment", ".env"])
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("GHCONV_ALLOWED_REPOS", "acme/other"),
        ("GHCONV_HANDLE", "other"),
        ("GHCONV_MODEL", "other"),
        ("GHCONV_MODEL_URL", "http://127.0.0.1:9/v1"),
        ("GHCONV_API_URL", "http://127.0.0.1:9"),
        ("GHCONV_PROVIDER", "app"),
    ],
)
def test_any_answer_that_a_variable_would_override_is_refused(newcomer, tmp_path, place, variable, value):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    (folder := tmp_path / "new").mkdir()
    if place == ".env":
        (folder / ".env").write_text(f"{variable}={value}\n")
    else:
        os.environ[variable] = value
    result = newcomer.cli(
        *newcomer.flags, "--handle", "helper", "--no-check", "--config", folder / "ghconv.toml"
    )
    assert result.code == 2
    assert re.search(f"{variable} is set in .*{place}, and would override", result.err)


def test_a_variable_that_agrees_with_the_answer_is_no_obstacle(newcomer):
    os.environ |= {"GITHUB_TOKEN": newcomer.settings["token"], "GHCONV_HANDLE": "@Helper"}
    assert newcomer.cli(*newcomer.flags, "--handle", "helper", "--no-check").code == 0


@pytest.mark.parametrize(
    ("variable", "value"),
    [("ANTHROPIC_API_KEY", "the-old-key"), ("GHCONV_MODEL_URL", "http://127.0.0.1:9/v1")],
)
def test_a_vendors_model_that_the_environment_would_override_is_refused(newcomer, tmp_path, variable, value):
    (tmp_path / "key").write_text("the-new-key")
    os.environ[variable] = value
    flags = ["--repo", "a/b", "--model", "anthropic:x", "--model-key-file", tmp_path / "key", "--no-check"]
    result = newcomer.cli("init", "--api-url", newcomer.github.origin, *flags)
    assert (result.code, f"{variable} is set" in result.err) == (2, True)


def test_it_takes_a_small_window_for_what_it_is_and_names_the_remedy(newcomer, home):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    newcomer.model.server, newcomer.model.drops_messages, newcomer.model.window = "ollama", True, 4096
    result = newcomer.cli(*newcomer.flags, "--handle", "helper")
    assert (result.code, "OLLAMA_CONTEXT_LENGTH" in result.err) == (0, True)
    assert tomllib.loads(written(home)["ghconv.toml"].read_text())["context_tokens"] == 4096


def test_a_sandbox_that_cannot_work_is_not_written(newcomer, home, monkeypatch):
    os.environ["GITHUB_TOKEN"] = newcomer.settings["token"]
    newcomer.has_only_programs(monkeypatch, "rm")
    result = newcomer.cli(*newcomer.flags, "--handle", "helper", "--sandbox")
    assert (result.code, "apt install bubblewrap" in result.err, [*home.rglob("*.toml")]) == (2, True, [])
