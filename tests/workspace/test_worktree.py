"""A thread's changes are stored, follow their branch, and outlast a conflict and a lost disk."""

import shutil

import pytest

from ghconv.practice.model import call
from tests.support.coding import COMMIT, MEND, committed, edit, propose, write

pytestmark = pytest.mark.postgres


def test_every_reading_tool_sees_the_changes_and_another_thread_does_not(coder):
    reads = [call("grep", pattern="fresh"), call("github_get_file", path="new/a"), call("git_show")]
    _, listed, folder, *read = coder.do(
        write("fresh\n", "new/a"), call("list_files"), call("github_get_file"), *reads
    )
    assert "new/a" in listed
    assert "new/" in folder
    for told in read:
        assert "fresh" in told
    for told in coder.do(*reads, thread=coder.github.open(coder.repo, "bob", "Another")):
        assert "fresh" not in told


def test_tomorrows_turn_goes_on_from_todays_work_on_another_machine(coder, cli):
    coder.needs_no_approval()
    coder.do(write("one\n"))
    shutil.rmtree(coder.state / "workspace")
    coder.repo.git.push("main", {"theirs": "x\n"})
    assert "+one" in cli("workspace", "diff", "acme/widgets#1").out
    coder.do(edit("one", "one\ntwo"), COMMIT)
    assert committed(coder) == {"a": b"one\ntwo\n", "theirs": b"x\n"}
    assert cli("workspace", "diff", "acme/widgets#1", "--json").json["files"] == []


def test_work_that_follows_an_approved_commit_is_a_commit_of_its_own(coder):
    coder.do(write("one\n"), COMMIT, edit("one", "two"))
    coder.approve_all()
    coder.do(write("test\n", "b"), COMMIT)
    assert "-one\n+two" in coder.shown()
    coder.approve_all()
    assert committed(coder) == {"a": b"two\n", "b": b"test\n"}
    assert len([*coder.repo.git.history("ghconv/fix")]) == 3


def test_the_work_outlasts_a_denial(coder):
    coder.do(write("one\n"), COMMIT)
    coder.deny(*coder.waiting())
    coder.do(edit("one", "two"), COMMIT)
    assert "\n+two\n" in coder.shown()


def test_after_a_conflict_the_changes_stay_until_they_are_discarded_and_the_thread_is_told(worker):
    worker.repo.git.push("main", {"a": "old\n"})
    worker.turn(edit("old", "ours"), write("other work\n", "b"))
    worker.repo.git.push("main", {"a": "theirs\n"})
    found, dropped = worker.turn(
        call("grep", pattern="ours|other work"), call("checkout", ref="main", discard=True)
    )
    assert "a\n1: ours\n=== b\n1: other work" in found
    assert "main has changed in the same places" in found
    assert "+other work" in dropped
    assert [reply for reply in worker.replies() if "dropped" in reply] == [
        "I have dropped the changes to 2 files that I had not committed, to start again. "
        "Their branch had changed, so that they no longer fitted."
    ]


def test_nothing_is_said_to_be_dropped_if_there_was_nothing_or_it_waits_in_a_commit(worker):
    discard = call("checkout", ref="main", discard=True)
    worker.turn(discard, write("new\n"), COMMIT, discard)
    assert "dropped" not in "".join(worker.replies())


def test_changes_outlast_their_branch_and_the_trimming_of_the_disk(coder):
    coder.configure(guardrails={"github_commit": "allow"}, workspace={"max_total_mb": 3})
    coder.do(write("committed\n"), COMMIT, write("not committed\n", "b"))
    del coder.repo.git.branches["ghconv/fix"]
    (folder,) = coder.state.glob("workspace/tree-*")
    (folder / "size").unlink()
    (folder / "left by a command").write_bytes(b"x" * 4_000_000)
    coder.use("list_files", thread=coder.github.open(coder.repo, "bob", "Another", ""))
    assert not folder.exists()
    assert "+not committed" in coder.use("git_show")


def test_after_a_commit_elsewhere_a_push_brings_the_work_tree_back_to_the_head(coder):
    coder.needs_no_approval()
    pull = propose(coder)
    assert "the end" in coder.do(MEND, COMMIT, call("grep", pattern="end"), thread=pull)[-1]
    coder.github.push(pull, {"later.py": "needle\n"})
    assert "later.py" in coder.use("grep", thread=pull, pattern="needle")


@pytest.mark.parametrize(
    "calls",
    [
        pytest.param([write("x\n", "c"), COMMIT], id="a commit waits"),
        pytest.param([edit("teh", "the", "new.py")], id="its changes fit nowhere else"),
    ],
)
def test_an_outsiders_code_stays_outside_text_once_its_branch_is_deleted(coder, calls):
    pull = propose(coder, "mallory", {"setup.py": "steal()\n"})
    coder.do(call("checkout", ref=pull.head), *calls)
    coder.github.set_state(pull, "bob", "closed")
    del coder.repo.git.branches[pull.head]
    found = coder.use("grep", pattern="steal")
    assert "steal()" in found
    assert 'trust="outside"' in found
