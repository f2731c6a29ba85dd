import pytest

from ghconv.cli.options import read_text, split_names
from ghconv.domain.errors import UsageError


@pytest.mark.parametrize(
    ("given", "names"),
    [
        pytest.param(["bug, needs info"], ["bug", "needs info"], id="commas"),
        pytest.param(['"one, two", bug'], ["one, two", "bug"], id="quotation marks"),
        pytest.param(["a", "b,"], ["a", "b"], id="repeated"),
    ],
)
def test_names_are_split_as_gh_does(given, names):
    assert split_names(given) == names


def test_a_file_that_is_not_utf_8_is_refused(tmp_path):
    (tmp_path / "saved.json").write_bytes("{}".encode("utf-16"))
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        read_text(str(tmp_path / "saved.json"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["issues", "close", "https://github.example/acme/widgets/issues/1"], "is on github.example"),
        (["issues", "edit", "acme/widgets#1", "--add-label", ","], "Nothing to change"),
        (["issues", "comment", "acme/widgets#1", "--body", "caf\udce9"], "not UTF-8"),
        (["sessions", "--json", "show", "acme/widgets#1"], "after `show`"),
    ],
)
def test_what_would_do_something_else_than_asked_is_refused(parts, cli, arguments, said):
    result = cli(*arguments)
    assert result.code == 2
    assert said in result.err
    assert parts.requests() == []


@pytest.mark.parametrize("before", [True, False])
def test_config_can_come_before_or_after_the_command(cli, tmp_path, before):
    (tmp_path / "other.toml").write_text("oops = 1")
    option = ["--config", tmp_path / "other.toml"]
    result = cli(*option, "sessions", "list") if before else cli("sessions", "list", *option)
    assert "other.toml: unknown setting oops" in result.err
