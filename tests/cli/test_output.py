"""What others wrote cannot act on the terminal, and is drawn as it was typed."""

import os
import pty
from contextlib import suppress

from ghconv.practice.processes import GHCONV
from tests.support.fork_server import Fork

NASTY = "a\x1b[2Jb\x07c\x9bd[/bold]e\u202ef"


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
            assert [active for active in ("\x1b[2J", "\x07", "\x9b", "\u202e") if active in shown] == []
    assert team.cli(*commands[1], "--json").json["title"] == NASTY


def test_a_terminal_gets_tables_and_rendered_markdown(parts, cli):
    parts.issue.body = "Some **bold** words"
    assert "TITLE" in on_a_terminal("issues", "list", "acme/widgets")
    assert "\x1b[1mbold\x1b[0m" in on_a_terminal("issues", "get", "acme/widgets#1")
    assert cli("issues", "get", "acme/widgets#1").out.endswith("--\nSome **bold** words\n")


def test_a_terminal_shows_html_and_line_breaks_as_typed(parts, cli, monkeypatch):
    monkeypatch.setattr("ghconv.cli.output.on_terminal", lambda: True)
    parts.issue.body = "<details>\nList<String>\n</details>"
    lines = [line.strip() for line in cli("issues", "get", "acme/widgets#1").out.splitlines()]
    assert lines[3:6] == parts.issue.body.splitlines()
