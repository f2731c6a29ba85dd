"""`ghconv doctor` as a whole, and its checks of this machine."""

import pytest

from ghconv.domain.github_setup import EVENTS
from ghconv.ops.doctor.checkup import check_machine
from ghconv.practice.model import call
from standins.github.records import HookSetup
from tests.support.values import some_settings


@pytest.fixture
def team(team):
    team.model.script = lambda _: call("report_ready")
    team.repo.permissions["helper"] = "admin"
    url = "https://user:hunter2@bot.example.test/webhooks/github"
    team.repo.hooks.append(HookSetup(url, list(EVENTS), statuses=[503, 202]))
    team.configure(allowed_orgs=["acme"])
    return team


def test_a_good_set_up_passes_every_check_and_nothing_is_written(team):
    result = team.cli("doctor", "--json")
    on_github = [
        "credential",
        "clock",
        "acme/widgets",
        "jobs in acme/widgets",
        "hook of acme/widgets",
        "organisation acme",
    ]
    assert [row["check"] for row in result.json] == [
        "settings",
        "store",
        *on_github,
        "git",
        "sandbox",
        "model",
    ]
    assert {row["result"] for row in result.json} == {"ok"}
    assert result.code == 0
    assert team.writes() == []
    assert "hunter2" not in result.out


def test_a_hook_that_cannot_be_seen_is_only_a_warning(team):
    team.repo.permissions["helper"] = "write"
    result = team.cli("doctor")
    assert result.code == 0
    assert "hook of acme/widgets\twarning" in result.out


def test_one_failure_does_not_hide_the_others(team):
    team.state.mkdir()
    (team.state / "ghconv.db").write_text("x" * 5000)
    team.github.tokens.clear()
    result = team.cli("doctor", "--json")
    failures = {row["check"]: row["detail"] for row in result.json if row["result"] == "failure"}
    assert result.code == 1
    assert "not a database" in failures["store"]
    assert "set a new one" in failures["credential"]


def test_settings_that_do_not_load_are_the_only_row(parts, cli):
    parts.configure(alowed_repos=["a/b"])
    result = cli("doctor", "--json")
    (row,) = result.json
    assert result.code == 2
    assert row["check"] == "settings"
    assert row["result"] == "failure"
    assert "Did you mean allowed_repos?" in row["detail"]


async def test_a_guardrail_for_no_tool_fails_the_settings(tmp_path):
    settings = some_settings(guardrails={"commit": "deny"}, state_dir=tmp_path / "state")
    failures = {each.check: each.detail async for each in check_machine(settings) if each.failure}
    assert "Did you mean github_commit?" in failures["settings"]
