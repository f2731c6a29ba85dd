"""`sandbox setup`, on repositories that need no package. tests/real has each package manager."""

import os
import tomllib

import pytest

from ghconv.practice.processes import GHCONV
from tests.support.registry import Registry
from tests.support.team import answer_on_a_terminal

INSTALL = "echo 42 > ~/installed"
TEST = "grep 42 ~/installed"


@pytest.fixture
def setup(team, can_sandbox):
    return lambda *flags: team.cli("sandbox", "setup", "acme/widgets", *flags)


def settings_text(team):
    return (team.folder / "ghconv.toml").read_text()


def table(team):
    return tomllib.loads(settings_text(team))["repo"]["acme/widgets"]["sandbox"]


def give_a_table(team, **values):
    team.configure(repo={"acme/widgets": {"sandbox": values}})


@pytest.mark.slow
@pytest.mark.ci
def test_it_writes_what_it_has_proved_and_a_second_run_changes_nothing(team, setup):
    first = setup("--setup", INSTALL, "--test", TEST)
    assert first.code == 0, first.err
    assert "\n42\n" in first.err
    assert table(team) == {"enabled": True, "setup": INSTALL, "test": TEST}
    assert tomllib.loads(first.out)["repo"]["acme/widgets"]["sandbox"] == table(team)
    written = settings_text(team)

    second = setup("--json").json
    assert second["result"] == "passed"
    assert second["written"] is False
    assert second["table"] == table(team)
    assert settings_text(team) == written
    assert team.writes() == []
    assert "42" in team.use("run", command="cat ~/installed")


def test_a_setup_that_fails_writes_nothing_and_is_tried_again_once_its_cause_is_mended(team, setup):
    (tools := team.folder / "tools").mkdir()
    team.sandbox(mounts=[str(tools)])
    before = settings_text(team)
    failed = setup("--setup", f"cat {tools}/compiler")
    assert failed.code == 1
    assert "compiler: No such file" in failed.err
    assert "--setup 'COMMAND'" in failed.err
    assert settings_text(team) == before
    (tools / "compiler").touch()
    assert setup("--setup", f"cat {tools}/compiler", "--json").json["result"] == "no tests"


def test_a_test_command_that_fails_is_not_written(team, setup):
    team.repo.git.push("main", {".gitmodules": ""})
    failed = setup("--test", "echo it broke; exit 3")
    assert failed.code == 1
    assert "it broke" in failed.err
    assert "submodules are empty" in failed.err
    assert table(team) == {"enabled": True}


def test_a_project_can_test_its_colours_and_the_output_has_none(setup):
    found = setup("--test", "test -z \"$NO_COLOR\" && printf '\\033[32mgreen\\033[0m'", "--json").json
    assert found["output"] == "green"


def test_a_persons_values_are_kept_and_their_variables_are_not_shown(team):
    team.repo.git.push("main", {"Cargo.toml": ""})
    give_a_table(team, setup="mine", test="my test", image=f"dir:{team.folder}", env={"KEY": "hunter2"})
    before, command = settings_text(team), ("sandbox", "setup", "acme/widgets", "--dry-run", "--json")
    os.environ["https_proxy"] = "http://me:hunter2@127.0.0.1:9"

    kept = team.cli(*command)
    assert kept.code == 0, kept.err
    assert kept.json["kept"] == ["setup", "test"]
    assert kept.json["table"]["setup"] == "mine"
    assert "--replace" in kept.err
    assert "not through this machine's https_proxy" in kept.err
    assert "hunter2" not in kept.out + kept.err
    assert team.cli(*command, "--replace").json["table"]["setup"] == "cargo fetch"
    assert settings_text(team) == before


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        pytest.param(["acme/other"], 2, "allowed_repos", id="a repository that is not allowed"),
        pytest.param(["acme/widgets", "--host", "http://a/b"], 2, "hosts", id="a URL for a host"),
        pytest.param(["acme/widgets", "--skip", "ruby"], 2, "the Go project", id="nothing to skip"),
        pytest.param(["acme/widgets"], 1, "--skip go", id="no such toolchain"),
    ],
)
def test_a_mistake_is_told_with_its_remedy(team, arguments, code, said):
    team.repo.git.push("main", {"go.mod": "go 999.0\n"})
    before = settings_text(team)
    result = team.cli("sandbox", "setup", *arguments)
    assert result.code == code
    assert said in result.err
    assert settings_text(team) == before


def test_without_bubblewrap_it_says_how_to_get_it(team, monkeypatch):
    team.has_only_programs(monkeypatch, "git", "rm")
    result = team.cli("sandbox", "setup", "acme/widgets")
    assert result.code == 2
    assert "apt install bubblewrap" in result.err


def fetching(server):
    """Returns a command that asks the proxy for a server's first page, and fails unless it is let through."""
    request = f"GET {server.origin}/ HTTP/1.1\\r\\n\\r\\n"
    return f"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{request}' >&3; ! head -1 <&3 | grep 403"


def test_a_private_host_is_reached_only_once_it_is_named(team, setup):
    with Registry() as registry:
        host = registry.host
        refused = setup("--setup", fetching(registry))
        assert f"run this again with --host {host}" in refused.err
        assert registry.asked == []
        assert setup("--setup", fetching(registry), "--host", host).code == 0
    assert table(team)["hosts"] == [host]


@pytest.mark.slow
def test_on_a_terminal_it_asks_about_a_host_and_for_tests_that_pass(team, can_sandbox):
    with Registry() as registry:
        command = [*GHCONV, "sandbox", "setup", "acme/widgets", "--setup", fetching(registry)]
        dialogue = [
            ("May it reach", "y"),
            ("No tests were found", "false"),
            ("Give another", "true"),
            ("Wrote", ""),
        ]
        assert answer_on_a_terminal(command, os.environ, dialogue) == 0
    assert table(team)["hosts"] == [registry.host]
    assert table(team)["test"] == "true"
