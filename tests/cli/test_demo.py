"""`ghconv demo` needs no account, shows only what has happened, and reads well in a pipe."""

import json
import os
import re
import runpy
import subprocess

import pytest

from ghconv.cli.plain import plain_output, plain_text
from ghconv.practice.serving import GHCONV, run_on_a_terminal
from tests.support import ROOT

MARKDOWN = re.compile(r"`|\*|\[!|^\s*(?:>|#|-{3,}$)|\x1b", re.MULTILINE)


def test_in_a_pipe_it_is_plain_text_and_says_that_its_model_is_scripted(home, can_sandbox):
    done = subprocess.run([*GHCONV, "demo"], capture_output=True, text=True)
    assert (done.returncode, "Model: scripted" in done.stderr) == (0, True)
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
    assert (team.github.log, team.state.exists()) == ([], False)


@pytest.mark.parametrize(
    ("markdown", "plain"),
    [
        pytest.param("# A\n\n**b** *c* ~~d~~ `e*f`\n\n---\n\ng", "A\n\nb c d e*f\n\ng", id="marks"),
        pytest.param("```py\na = b ** c\n```", "  a = b ** c", id="code"),
        pytest.param("> [!NOTE]\n> a\n> b", "a\nb", id="alert"),
        pytest.param("[a](https://b.test) <https://c.test>", "a (https://b.test) https://c.test", id="links"),
        pytest.param("- a\n  - b\n\n3. c", "• a\n  • b\n\n3. c", id="lists"),
        pytest.param("| a | b |\n|---|---|\n| c | d |", "a\tb\nc\td", id="table"),
        pytest.param("Queue<T> and a_b_c", "Queue<T> and a_b_c", id="no Markdown"),
    ],
)
def test_what_a_real_model_may_write_becomes_plain_text(markdown, plain):
    assert plain_text(markdown) == plain


def test_a_commands_output_loses_its_marks_and_keeps_its_code():
    printed = "  ❱ 3 a = *b*\n\n  Call it `mean`.\n  ```suggestion\n  __all__ = 1\n  ```"
    assert plain_output(printed) == "  ❱ 3 a = *b*\n\n  Call it mean.\n  __all__ = 1"
