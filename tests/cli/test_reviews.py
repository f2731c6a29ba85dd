"""The operator reads, edits, dismisses and publishes held findings in the terminal."""

import os
import pty
import subprocess
import sys

import pytest

from ghconv.practice.processes import GHCONV
from tests.support.fork_server import Fork
from tests.support.reviews import THREAD, THREE_FINDINGS, findings_of, propose_division, review, states_of


@pytest.fixture
def pull(parts):
    pull = propose_division(parts)
    review(parts, pull, *THREE_FINDINGS)
    return pull


@pytest.mark.postgres
def test_findings_are_listed_dismissed_and_published(parts, pull, cli):
    (row,) = cli("reviews", "--json").json
    assert row["thread"] == THREAD
    assert row["held"] == 3
    assert "    12 value_12 = compute(12)\n>   13 value_13 = 1 / 0\n" in cli("reviews", "show", THREAD).out
    assert cli("reviews", "dismiss", THREAD, 9).code == 1
    assert cli("reviews", "dismiss", THREAD, 2).code == 0
    assert "1 published" in cli("reviews", "publish", THREAD, 1).out
    assert states_of(parts, pull) == ["published", "dismissed", "held"]
    assert findings_of(parts, pull)[1].decided_by == "operator"
    assert "1 published" in cli("reviews", "publish", THREAD, "--yes").out
    assert cli("reviews", "--json").json == []


def test_edit_opens_the_editor(pull, cli, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.old -e s/Xdivides/Better/ -e s/=.0/=1/")
    first = cli("reviews", "edit", THREAD, 1, "--json").json["findings"][0]
    assert first["body"] == "Better"
    assert first["suggestion"] == "value_13 =1"
    monkeypatch.setenv("EDITOR", "false")
    assert cli("reviews", "edit", THREAD, 1).code == 1


@pytest.mark.slow
def test_two_commands_at_a_time_publish_once(pull):
    both = [Fork([*GHCONV, "reviews", "publish", THREAD, "--yes"]) for _ in range(2)]
    assert [process.wait(60) for process in both] == [0, 0]
    assert len(pull.reviews) == 1


@pytest.mark.slow
def test_on_a_terminal_publish_walks_through_the_findings(parts, pull):
    ours, theirs = pty.openpty()
    os.write(ours, b"e\nk\nd\n\ny\n")
    subprocess.run(
        [*GHCONV, "reviews", "publish", THREAD],
        stdin=theirs,
        stdout=sys.stdout,
        stderr=theirs,
        env=os.environ | {"EDITOR": "sed -i.old s/Xdivides/Better/"},
        check=True,
        timeout=60,
    )
    assert states_of(parts, pull) == ["published", "dismissed", "published"]
    assert "Better" in pull.review_comments[0].body
