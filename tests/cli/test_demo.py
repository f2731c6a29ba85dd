"""`ghconv demo` needs no account, shows only what has happened, and reads well in a pipe."""

import json
import os
import re
import runpy
import subprocess

import pytest

from ghconv.practice.processes import GHCONV, run_on_a_terminal
from tests.support import ROOT

pytestmark = pytest.mark.slow  # The demo starts `serve`, and a real process for each command.

MARKDOWN = re.compile(r"`|\*|\[!|^\s*(?:>|#|-{3,}$)|\x1b", re.MULTILINE)


def test_in_a_pipe_it_is_plain_text_and_says_that_its_model_is_scripted(home, can_sandbox):
    done = subprocess.run([*GHCONV, "demo"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "Model: scripted" in done.stderr
    for shown in (
        "👀",
        'alice asked "why does this fail?"',
        "tool grep",
        "it failed with exit status 1\ntool edit_file\ntool run → in the sandbox, it passed",
        "+    return sqlite3.connect(path, timeout=30)",
        "Evidence from ghconv: on a clean copy of these files, this passed",
        "/pull/2",
        "What to do:  Nothing: it was answered.",
        "holding 2 findings",
        "return total / len(orders) if orders else 0",
        "1 published",
        "no sales",
        "the rule triage is set off",
        "This looks like #1.",
        "labels: bug",
        "Sorry, @mallory",
        "204 → 0 new comments",
    ):
        assert shown in done.stdout
    assert [line for line in done.stdout.splitlines() if MARKDOWN.search(line)] == []
    assert list(home.iterdir()) == []


def test_on_a_terminal_it_prints_every_line_of_the_readmes_picture(can_sandbox):
    screenshot = runpy.run_path(str(ROOT / "scripts/screenshot.py"))
    printed = run_on_a_terminal([*GHCONV, "demo"], os.environ | {"COLUMNS": str(screenshot["WIDTH"])})
    assert len(screenshot["excerpt"](printed)) <= 22
    assert "[!IMPORTANT]" not in printed


def test_it_uses_the_users_model_and_nothing_else_of_theirs(team):
    shown = json.loads(subprocess.run([*GHCONV, "demo", "--json"], capture_output=True).stdout)
    assert shown["scenes"][0]["lines"][-1]["text"] == "Re: why does this fail?"
    assert team.github.log == []
    assert not team.state.exists()
