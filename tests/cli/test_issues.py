import os
import pty
from contextlib import suppress

import pytest

from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.serving import GHCONV
from tests.support.forking import Fork

NASTY = "a\x1b[2Jb\x07c\x9bd[/bold]e\u202ef"


@pytest.fixture
def issues(team):
    """With a token and nothing else."""
    del os.environ["GHCONV_CONFIG"]
    os.environ.update(GH_TOKEN=team.github.add_token("alice"), GHCONV_API_URL=team.github.origin)
    return lambda *arguments: team.cli("issues", *arguments)


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120"}
    with Fork([*GHCONV, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen += chunk
    os.close(ours)
    return screen.decode()


def test_an_issues_whole_life(team, issues, tmp_path, home):
    (tmp_path / "body.md").write_bytes("\ufeffcafé\r\nline\r\n".encode())
    created = issues(
        "create", "acme/widgets", "-t", "New", "-F", tmp_path / "body.md", "-l", "bug", "-a", "bob"
    )
    url, issue = created.out.strip(), team.repo.threads[-1]
    assert (issue.body, issue.labels, issue.assignees[0].login) == ("café\nline\n", ["bug"], "bob")

    assert issues("comment", url, "--body", "Hello").out == f"{url}#issuecomment-{issue.comments[0].id}\n"
    edited = issues(
        "edit",
        "acme/widgets#2",
        "--title",
        "Newer",
        "--add-label",
        "a/b",
        "--remove-label",
        "bug,gone",
        "--json",
    )
    assert (edited.json["title"], edited.json["labels"], issue.body) == ("Newer", ["a/b"], "café\nline\n")

    closed = issues("close", "acme/widgets#2", "--reason", "Not planned", "--comment", "Bye")
    assert (closed.out, closed.err, issue.state_reason) == (
        "",
        "Closed acme/widgets#2 (Newer)\n",
        "not_planned",
    )
    assert "already closed" in issues("close", url, "--comment", "Again").err
    assert issues("reopen", url, "--json").json["state"] == "open"
    assert [c["body"] for c in issues("get", url, "--comments", "--json").json["comments"]] == [
        "Hello",
        "Bye",
    ]
    assert list(home.iterdir()) == []


def test_list_pages_filters_and_leaves_out_pull_requests(team, issues):
    for number in range(2, 232):
        team.github.open(team.repo, "bob", f"Issue {number}", pull=number % 2 == 0)
    team.github.set_state(team.issue, "bob", "closed")
    assert [row["number"] for row in issues("list", "acme/widgets", "-L", "110", "--json").json] == list(
        range(231, 11, -2)
    )
    (line,) = issues("list", "acme/widgets", "--state", "closed").out.splitlines()
    assert line.split("\t")[:3] == ["1", "closed", "The build fails"]
    empty = issues("list", "acme/widgets", "--author", "alice")
    assert (empty.code, empty.out, issues("list", "acme/widgets", "-l", "x", "--json").json) == (0, "", [])


@pytest.mark.parametrize(
    ("given", "labels"),
    [("bug, needs info", ["bug", "needs info"]), ('"one, two", bug', ["one, two", "bug"])],
)
def test_labels_are_split_as_gh_does(issues, given, labels):
    assert (
        issues("create", "acme/widgets", "--title", "T", "--label", given, "--json").json["labels"] == labels
    )
    assert [row["number"] for row in issues("list", "acme/widgets", "--label", given, "--json").json] == [2]


def test_labels_that_github_drops_are_reported(team, issues):
    team.repo.permissions["alice"] = "read"
    assert "GitHub left out bug" in issues("create", "acme/widgets", "--title", "T", "--label", "bug").err


def test_a_write_follows_a_rename(team, issues):
    team.github.rename(team.repo, "acme/gadgets")
    assert issues("comment", "acme/widgets#1", "--body", "Hello").code == 0
    assert team.replies(login="alice") == ["Hello"]


def test_others_text_is_inert_everywhere_and_exact_in_json(team):
    team.issue.title, team.issue.body = NASTY, f"**Bold** {NASTY} <https://a.example/%1B[2J>"
    team.ask("alice", f"@helper {NASTY}")
    commands = (
        ["issues", "list", "acme/widgets"],
        ["issues", "get", "acme/widgets#1", "--comments"],
        ["sessions"],
        ["sessions", "show", "acme/widgets#1"],
    )
    for command in commands:
        for shown in (team.cli(*command).out, team.cli(*command, "--json").out, on_a_terminal(*command)):
            assert "[/bold]" in shown
            assert not any(active in shown for active in ("\x1b[2J", "\x07", "\x9b", "\u202e"))
    assert team.cli(*commands[1], "--json").json["title"] == NASTY


def test_a_terminal_gets_tables_and_rendered_markdown(team):
    team.issue.body = "Some **bold** words"
    assert "TITLE" in on_a_terminal("issues", "list", "acme/widgets")
    assert "\x1b[1mbold\x1b[0m" in on_a_terminal("issues", "get", "acme/widgets#1")
    assert team.cli("issues", "get", "acme/widgets#1").out.endswith("--\nSome **bold** words\n")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["get", "12"], 2, "Write owner/repo#N"),
        (["get", "acme/widgets#0"], 2, "Write owner/repo#N"),
        (["get", "acme/..#1"], 2, "Write owner/repo#N"),
        (["list", "widgets"], 2, "Write owner/name"),
        (["list", "acme/widgets", "--state", "any"], 2, "Choose from: open, closed, all"),
        (["comment", "acme/widgets#1", "--body", " "], 2, "Give some text"),
        (["comment", "acme/widgets#1", "--body-file", "missing.md"], 2, "Cannot read missing.md"),
        (["comment", "acme/widgets#1", "--body", "a", "--body-file", "b"], 2, "not both"),
        (["edit", "acme/widgets#1"], 2, "Nothing to change"),
        (["get", "acme/widgets#99"], 1, "GITHUB_NOT_FOUND"),
    ],
)
def test_bad_input(team, issues, arguments, code, message):
    result = issues(*arguments)
    assert (result.code, result.out, team.writes()) == (code, "", [])
    assert message in result.err


@pytest.mark.parametrize(
    ("answer", "code", "message"),
    [
        (Response(401), 4, "set a new one"),
        (Response(403), 1, "Give the token or App this permission"),
        (Response(429, {}, {"Retry-After": "90"}), 1, "Try again in 90 s"),
        (HANG_UP, 1, "GITHUB_UNAVAILABLE"),
    ],
)
def test_githubs_failures_come_with_a_remedy(team, issues, answer, code, message):
    team.github.interfere("", answer)
    result = issues("close", "acme/widgets#1")
    assert (result.code, message in result.err) == (code, True)


def test_without_a_token(issues):
    del os.environ["GH_TOKEN"]
    result = issues("get", "acme/widgets#1")
    assert (result.code, "Set GITHUB_TOKEN" in result.err) == (4, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["issues", "close", "https://github.example/acme/widgets/issues/1"], "is on github.example"),
        (["issues", "edit", "acme/widgets#1", "--add-label", ","], "Nothing to change"),
        (["issues", "comment", "acme/widgets#1", "--body", "caf\udce9"], "not UTF-8"),
        (["sessions", "--json", "show", "acme/widgets#1"], "after `show`"),
    ],
)
def test_what_would_do_something_else_than_asked_is_refused(team, arguments, said):
    result = team.cli(*arguments)
    assert (result.code, said in result.err, team.requests()) == (2, True, [])


def test_me_is_the_tokens_account(team):
    team.github.open(team.repo, "helper", "Mine")
    assert [
        row["title"] for row in team.cli("issues", "list", "acme/widgets", "-A", "@me", "--json").json
    ] == ["Mine"]


def test_a_missing_certificate_file_is_named(team, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/missing")
    team.configure(api_url=team.github.api_url.replace("http", "https"))
    assert "SSL_CERT_FILE" in team.cli("issues", "list", "acme/widgets").err


def test_a_terminal_shows_html_and_line_breaks_as_typed(team, monkeypatch):
    monkeypatch.setattr("ghconv.cli.output.on_terminal", lambda: True)
    team.issue.body = "<details>\nList<String>\n</details>"
    lines = [line.strip() for line in team.cli("issues", "get", "acme/widgets#1").out.splitlines()]
    assert lines[3:6] == team.issue.body.splitlines()
