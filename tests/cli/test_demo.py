"""`ghconv demo` needs no account, shows only what has happened, and reads well in a pipe."""

import json
import os
import re
import runpy
import subprocess

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.processes import GHCONV, run_on_a_terminal
from standins.model import together
from tests.support import ROOT
from tests.support.jobs import build

pytestmark = pytest.mark.slow  # The demo starts `serve`, and a real process for each command.

MARKDOWN = re.compile(r"`|\*|\[!|^\s*(?:>|#|-{3,}$)|\x1b", re.MULTILINE)
RED = "failure\n  AssertionError: a customer would wait 30 s at the checkout"
TO_THE_LAST_WORD = ("+    return db.connect(wait=30)", ": success", "marks acme/widgets#2 as ready", "@alice")


def demo(*options):
    return subprocess.run([*GHCONV, "demo", *options], capture_output=True, text=True)


def missing_in_order(printed, *texts):
    """Returns the first of the texts that does not come after those before it."""
    for text in texts:
        _, found, printed = printed.partition(text)
        if not found:
            return text
    return None


def test_in_a_pipe_it_is_plain_text_and_says_that_its_model_is_scripted(home, can_sandbox):
    done = demo()

    assert done.returncode == 0
    assert "A practice GitHub and CI" in done.stderr
    assert "Model: scripted" in done.stderr
    assert not missing_in_order(
        done.stdout,
        "@helper /finish",
        "(scripted) I will raise the wait",
        "opens the draft acme/widgets#2",
        "Evidence from ghconv",
        "ghconv is restarted",
        RED,
        "tool run → in the sandbox, it failed with exit status 1",
        "tool github_commit → in the sandbox, it passed",
        *TO_THE_LAST_WORD,
        "204 → 0 new comments",
        "holding 1 finding",
        "return total / len(orders) if orders else 0",
        "This looks like #1.",
        "labels: bug",
        "Sorry, @carol",
        "refuse: a stranger",
    )
    assert [line for line in done.stdout.splitlines() if MARKDOWN.search(line)] == []
    assert list(home.iterdir()) == []


def test_on_a_terminal_it_prints_every_line_of_the_readmes_picture(can_sandbox):
    screenshot = runpy.run_path(str(ROOT / "scripts/screenshot.py"))
    printed = run_on_a_terminal([*GHCONV, "demo"], os.environ | {"COLUMNS": str(screenshot["WIDTH"])})

    picture = [line.plain for line in screenshot["excerpt"](printed)]

    assert "@alice" in "".join(picture)
    assert len(picture) <= 30
    assert "[!IMPORTANT]" not in printed


def test_it_uses_the_users_model_and_nothing_else_of_theirs(team):
    team.model.script = lambda prompt: "This is the user's model."

    shown = json.loads(demo("--json").stdout)

    assert "This is the user's model." in shown["scenes"][0]["lines"][-1]["text"]
    assert team.github.log == []
    assert not team.state.exists()


def test_it_ends_with_the_reason_if_the_users_model_refuses(team):
    team.model.script = lambda prompt: Response(401, {"error": {"message": "No such key"}})

    done = demo()

    assert done.returncode != 0
    assert "The demo's request failed" in done.stderr


def test_without_a_sandbox_it_says_so_and_the_job_still_ends_ready(break_bubblewrap):
    break_bubblewrap("not installed")

    shown = demo().stdout

    assert not missing_in_order(shown, "There is no sandbox", "nothing was run", RED, *TO_THE_LAST_WORD)


def test_without_a_sandbox_its_ci_never_runs_what_the_users_model_wrote(team, break_bubblewrap, tmp_path):
    break_bubblewrap("not installed")
    sign = tmp_path / "it-ran"
    calls = together(*build({"test_a.py": f"open({str(sign)!r}, 'w')\n"}))
    team.model.script = lambda prompt: calls if "say_plan" in prompt.tools and not prompt.results else "Done."

    shown = demo().stdout

    assert not missing_in_order(shown, "opens the draft", "runs a real model's code only in a sandbox")
    assert not sign.exists()
