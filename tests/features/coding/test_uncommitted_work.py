"""Uncommitted changes outlast a conflict, a deleted branch and a trimmed disk, or the thread is told."""

import pytest

from ghconv.practice.model import call
from tests.features.coding.test_work_tree import edit, write
from tests.support.team import committing

DISCARD = call("checkout", ref="main", discard=True)


def notices(team):
    return [reply for reply in team.replies() if "I have dropped" in reply]


@pytest.fixture
def in_conflict(team):
    team.repo.git.push("main", {"a": "old\n"})
    team.do(edit("old", "ours"), write("other work\n", "b"))
    team.repo.git.push("main", {"a": "theirs\n"})
    return team


def test_after_a_conflict_the_changes_stay_and_each_search_says_that_they_are_behind(in_conflict):
    found = in_conflict.use("grep", pattern="ours|other work")
    assert "a:1: ours\nb:1: other work" in found
    assert "main has changed in the same places" in found
    assert notices(in_conflict) == []


def test_starting_again_tells_the_thread_and_gives_the_model_what_was_dropped(in_conflict):
    (told,) = in_conflict.do(DISCARD)
    assert "+other work" in told
    assert notices(in_conflict) == [
        "I have dropped the changes to 2 files that I had not committed, to start again. "
        "Their branch had changed in the same places."
    ]


def test_nothing_is_said_to_be_dropped_if_there_was_nothing_or_it_waits_in_a_commit(team):
    team.do(DISCARD, *committing({"a": "new\n"}), DISCARD)
    assert notices(team) == []


def test_changes_outlast_their_branch_and_the_trimming_of_the_disk(team):
    team.configure(guardrails={"github_commit": "allow"}, workspace={"max_total_mb": 3})
    team.do(*committing({"a": "committed\n"}), write("not committed\n", "b"))
    del team.repo.git.branches["ghconv/fix"]
    (folder,) = team.state.glob("workspace/tree-*")
    (folder / "size").unlink()
    (folder / "left by a command").write_bytes(b"x" * 4_000_000)
    team.use("list_files", thread=team.github.open(team.repo, "bob", "Another", ""))
    assert not folder.exists()
    assert "+not committed" in team.use("git_show")
