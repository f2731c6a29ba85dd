import pytest

from ghconv.domain.errors import UsageError
from ghconv.settings.credentials import read_secret


def test_the_tokens_other_names(load):
    assert load('token = "file"', GH_TOKEN="gh", GITHUB_TOKEN="").token.reveal() == "gh"
    assert load(GITHUB_TOKEN="github").token.reveal() == "github"
    assert load(GHCONV_TOKEN="ours").token.reveal() == "ours"


def test_a_secret_in_a_file_is_trimmed_and_can_be_rotated(load, folder):
    (folder / "token").write_bytes(b"\xef\xbb\xbffirst\r\n")
    token = load('token_file = "token"').token
    assert token.reveal() == "first"
    (folder / "token").write_text("")
    assert token.reveal() == "first"
    (folder / "token").write_text("second\n")
    assert token.reveal() == "second"
    assert load('token = "file"', GITHUB_TOKEN_FILE=str(folder / "token")).token.reveal() == "second"


@pytest.mark.parametrize(
    ("above", "expected"),
    [
        ({}, "file"),
        ({"dotenv": "GITHUB_WEBHOOK_SECRET=dotenv"}, "dotenv"),
        ({"dotenv": "GITHUB_WEBHOOK_SECRET=dotenv", "GHCONV_WEBHOOK_SECRET": "variable"}, "variable"),
    ],
)
def test_one_secret_alone_is_read_from_where_the_settings_take_it(load, above, expected):
    assert load('webhook_secret = "file"', **above).webhook_secret.reveal() == expected
    assert read_secret("webhook_secret").reveal() == expected


def test_a_vendors_key_can_be_in_dotenv(load):
    assert "vendor-key-1" in load(dotenv="ANTHROPIC_API_KEY=vendor-key-1").secrets()


def test_settings_never_print_a_secret(load):
    assert "hunter2" not in repr(load('token = "hunter2"\nwebhook_secret = "hunter2"'))


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ('"{}"\n', "quotation marks"),
        ("'{}'", "quotation marks"),
        ("\u201c{}\u201d", "quotation marks"),
        ("GITHUB_TOKEN={}\r\n", "a variable's name"),
        ('export GH_TOKEN="{}"', "a variable's name"),
        ('token = "{}"', "a variable's name"),
        ("GH_PAT={}", "a variable's name"),
        ("GITHUB_TOKEN_BOT:{}", "a variable's name"),
        ("<{}>", "angle brackets"),
        ("Bearer {}", "a space"),
    ],
)
def test_a_token_file_that_holds_more_than_the_token_is_named(load, folder, form, cause):
    token = "ghp_" + "a1B2" * 9
    (folder / "token").write_text(form.format(token))
    with pytest.raises(UsageError, match=cause) as raised:
        load('token_file = "token"')
    assert str(folder / "token") in str(raised.value)
    assert token not in str(raised.value)


@pytest.mark.parametrize("password", ["p@ssw0rd", "p/ssw0rd", "p%ssw0rd", "p%abssw0rd", "1/?ssw0rd"])
def test_a_database_password_that_is_not_escaped_is_refused_unseen(load, cli, password):
    load(f'database_url = "postgresql://u:{password}@127.0.0.1:1/x"\ntemporal_address = "127.0.0.1:1"')
    result = cli("status")
    assert result.code == 2
    assert "%40" in result.err
    assert "ssw0rd" not in result.err
