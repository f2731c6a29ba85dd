"""What stops `serve` and `sweep` from starting is said at once, with its remedy."""

import socket

import pytest


@pytest.mark.parametrize("command", [["serve", "--port", "0"], ["sweep"], ["sweep", "--loop"]], ids=" ".join)
@pytest.mark.parametrize(
    ("settings", "code", "messages"),
    [
        ({"allowed_repos": None}, 2, ["allowed_repos is not set"]),
        ({"handle": None}, 2, ["belongs to helper", 'handle = "helper"', "another name"]),
        ({"token": None}, 4, ["Set GITHUB_TOKEN"]),
        ({"token": "revoked-token"}, 4, ["GITHUB_AUTH", "set a new one"]),
        ({"model": None}, 2, ["No model is set"]),
        ({"model": "llama3", "model_url": None}, 2, ["Cannot use the model llama3", "model_url"]),
        ({"state_dir": "/dev/null/state"}, 2, ["Set another state_dir"]),
        ({"hadle": "x"}, 2, ["Did you mean handle?"]),
    ],
)
def test_wrong_settings(team, command, settings, code, messages):
    team.configure(**settings)
    result = team.cli(*command)
    assert result.code == code
    assert all(message in result.err for message in messages), result.err
    assert "revoked-token" not in result.err


def test_a_port_in_use(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = team.cli("serve", "--port", taken.getsockname()[1])
    assert (result.code, "Choose another --host or --port" in result.err) == (2, True)


@pytest.mark.parametrize("before", [True, False])
def test_config_can_come_before_or_after_the_command(team, tmp_path, before):
    (tmp_path / "other.toml").write_text("oops = 1")
    option = ["--config", tmp_path / "other.toml"]
    result = team.cli(*option, "sessions", "list") if before else team.cli("sessions", "list", *option)
    assert "other.toml: unknown setting oops" in result.err
