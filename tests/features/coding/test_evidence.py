"""When ghconv says that something was tested, it has run the test itself, on exactly that code."""

import pytest

from ghconv.practice.model import call
from tests.support.coding import COMMIT, OPEN, bash, committed, write
from tests.support.team import committing

EDIT = write("12 passed\n")
NOTHING_WAS_RUN = "**Evidence from ghconv:** nothing was run on the files since they were last changed."


@pytest.mark.postgres
def test_the_approval_and_the_pull_request_show_that_a_check_failed_though_it_ends_in_a_pipe(boxed):
    check = "(cat a; exit 3) | tail"
    _, told, _ = boxed.do(*committing({"a": "the output\n"}, check=check), OPEN)
    assert "the output" in told
    evidence = (
        "this failed with exit status 3. It fails on the parent too.\n\n"
        f"```text\n$ {check}\n│ the output\n```"
        "\n\nOn the parent it failed with exit status 3.\n\n```text\n│ cat: a: No such file or directory\n```"
    )
    assert evidence in boxed.shown()
    boxed.approve_all()
    pull = boxed.repo.threads[-1]
    claim = f"> [!IMPORTANT]\n> **Evidence from ghconv:** on a clean copy of commit {pull.head_sha[:7]}, "
    assert pull.body.startswith(f"{claim}{evidence}\n\nThis says nothing of commits that are pushed later.")


def test_no_ignored_or_left_over_file_helps_a_check_and_it_changes_nothing(boxed):
    boxed.repo.git.push("main", {".gitignore": "help\n"})
    check = "echo x > a; test -e help -o -e ~/help"
    boxed.do(bash("touch help ~/help"), *committing({"a": "b"}, check=check))
    assert "this failed with exit status 1" in boxed.shown()
    boxed.approve_all()
    assert committed(boxed)["a"] == b"b"


def test_a_check_says_nothing_of_code_that_was_pushed_since(boxed):
    boxed.repo.git.push("ghconv/fix", {"earlier": "x"})
    boxed.do(*committing({"a": "b"}, check="test -e earlier"), OPEN)
    assert "this passed" in boxed.shown()
    boxed.repo.git.push("ghconv/fix", {"later": "x"})
    assert "which its check did not see" in boxed.approve_all()
    assert "nothing was run on commit" in boxed.repo.threads[-1].body


@pytest.mark.postgres
def test_a_denied_commits_check_is_no_evidence_for_the_same_files(boxed):
    boxed.do(*committing({"a": "b"}, check="echo PRIVATE-CUSTOMER"))
    boxed.deny(*boxed.waiting())
    boxed.do(COMMIT, OPEN)
    boxed.approve_all()
    assert "PRIVATE-CUSTOMER" not in boxed.repo.threads[-1].body
    assert "nothing was run on commit" in boxed.repo.threads[-1].body


def test_a_commit_that_needs_no_approval_has_its_evidence_in_the_reply(boxed):
    boxed.needs_no_approval()
    boxed.do(*committing({"a": "b"}, check="false"))
    assert boxed.evidence.startswith(
        "> [!IMPORTANT]\n> **Evidence from ghconv:** on a clean copy of the commit http"
    )
    assert "this failed" in boxed.evidence


def test_only_the_turn_that_changed_a_file_says_that_nothing_was_run(coder):
    coder.do(EDIT)
    assert coder.evidence == f"> [!IMPORTANT]\n> {NOTHING_WAS_RUN}"
    coder.do()
    assert coder.evidence == ""


@pytest.mark.parametrize(
    "calls",
    [
        pytest.param([bash("true"), EDIT], id="before the edit"),
        pytest.param([EDIT, bash("true"), call("move_file", path="a", to="b")], id="before a move"),
        pytest.param([*committing({"b": "c"}, check="true"), EDIT], id="as an earlier commit's check"),
    ],
)
def test_a_run_on_other_files_does_not_count(boxed, calls):
    boxed.do(*calls)
    assert NOTHING_WAS_RUN in boxed.evidence


def test_a_command_that_made_the_last_change_is_shown_as_such_and_outdates_earlier_runs(boxed):
    boxed.do(EDIT, bash("true"), bash("echo x > a; printf '\\033[32m12 passed'"))
    assert f"{NOTHING_WAS_RUN} That change was made by this command." in boxed.evidence
    assert "\n│ 12 passed\n" in boxed.evidence


@pytest.mark.postgres
def test_the_reply_says_what_was_run_on_the_files_and_a_commit_with_no_check_does_not_deny_it(boxed):
    boxed.do(EDIT, bash("cat a; exit 1"), bash("true"), COMMIT)
    assert "$ cat a; exit 1\n│ 12 passed\n```\n\nIt ended with exit status 1." in boxed.evidence
    assert "$ true\n```\n\nIt ended with exit status 0." in boxed.evidence
    assert "nothing was run on a clean copy of these files" in boxed.shown()


def test_a_commit_that_is_too_long_to_show_still_has_its_evidence(worker):
    worker.configure(max_comment_length=2000)
    worker.turn(write("a line\n" * 500), COMMIT)
    assert "too long to show here" in worker.replies()[0]
    assert "nothing was run on these files" in worker.replies()[0]
