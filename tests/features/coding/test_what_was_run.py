"""What a person reads of a change is what is so: what was run on it, and what is committed."""

import pytest

from ghconv.access.masks import mark_added
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.evidence import command_rows
from tests.support.team import committing

pytestmark = pytest.mark.postgres

EDIT = call("write_file", path="a", content="12 passed\n")
OPEN = call("github_create_pull_request", head="ghconv/fix", title="Fix", body="It is fine.")
NOTHING_WAS_RUN = "**Evidence from ghconv:** nothing was run on the files since they were last changed."
KEY = "ghp_" + "a1B2" * 9


def run(command):
    return call("run", command=command)


def reply_after(team, *calls):
    team.script(*calls, then="All 12 tests passed.")
    team.ask("alice", "@helper go")
    return team.replies()[-1]


def test_a_claim_after_an_edit_stands_below_the_fact_that_nothing_was_run(team):
    assert reply_after(team, EDIT) == f"> [!IMPORTANT]\n> {NOTHING_WAS_RUN}\n\nAll 12 tests passed."


def test_a_later_turn_that_changes_nothing_has_no_such_line(team):
    reply_after(team, EDIT)
    assert reply_after(team) == "All 12 tests passed."


@pytest.mark.parametrize(
    "calls",
    [
        pytest.param([run("true"), EDIT], id="before the edit"),
        pytest.param([EDIT, run("true"), call("move_file", path="a", to="b")], id="before a move"),
        pytest.param([EDIT, run("true"), run("echo x > a")], id="before a command's own change"),
    ],
)
def test_a_run_on_other_files_does_not_count(sandboxed, calls):
    assert NOTHING_WAS_RUN in reply_after(sandboxed, *calls)


def test_the_reply_says_what_was_run_on_the_files_as_they_are(sandboxed):
    reply = reply_after(sandboxed, EDIT, run("cat a; exit 1"), run("true"))
    assert "$ cat a; exit 1\n│ 12 passed\n```\n\nIt ended with exit status 1." in reply
    assert "$ true\n```\n\nIt ended with exit status 0." in reply


def test_a_command_that_made_the_last_change_is_shown_as_such(sandboxed):
    reply = reply_after(sandboxed, run("echo x > a; printf '\\033[32m12 passed'"))
    assert f"{NOTHING_WAS_RUN} That change was made by this command." in reply
    assert "\n│ 12 passed\n" in reply


def test_a_commit_with_no_check_does_not_deny_what_was_run(sandboxed):
    reply = reply_after(sandboxed, EDIT, run("cat a"), *committing({}))
    assert "$ cat a" in reply
    assert "nothing was run on a clean copy of these files" in reply


def test_an_edit_after_the_commit_is_not_covered_by_its_check(sandboxed):
    assert NOTHING_WAS_RUN in reply_after(sandboxed, *committing({"b": "c"}, check="true"), EDIT)


def test_a_turn_that_goes_on_after_an_outage_still_says_it(team, later):
    answers = iter([EDIT, Response(503), "All 12 tests passed."])
    team.model.script = lambda prompt: next(answers)
    team.ask("alice", "@helper go")
    later(minutes=2)
    team.work()
    assert NOTHING_WAS_RUN in team.replies()[-1]


def test_a_chat_says_it_too(team):
    team.script(EDIT, then="All 12 tests passed.")
    assert "nothing was run" in team.cli("chat", "acme/widgets#1", "-m", "go").out


def test_a_commit_that_is_too_long_to_show_still_has_its_evidence(team):
    team.configure(max_comment_length=2000)
    reply = reply_after(team, *committing({"a": "a line\n" * 500}))
    assert "too long to show here" in reply
    assert "nothing was run on these files" in reply


def test_a_denied_commits_check_is_no_evidence_for_the_same_files(sandboxed):
    sandboxed.do(*committing({"a": "b"}, check="echo PRIVATE-CUSTOMER"))
    sandboxed.ask("bob", "@helper /deny")
    sandboxed.do(*committing({}), OPEN)
    sandboxed.approve_all()
    body = sandboxed.repo.threads[-1].body
    assert "PRIVATE-CUSTOMER" not in body
    assert "nothing was run on commit" in body


def test_a_pull_requests_evidence_says_that_it_covers_no_later_commit(sandboxed):
    sandboxed.do(*committing({"a": "b"}, check="true"), OPEN)
    sandboxed.approve_all()
    assert "This says nothing of later commits." in sandboxed.repo.threads[-1].body


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        ("pytest -q", ["$ pytest -q"]),
        ("pytest" + " " * 300 + "|| true", ["$ pytest [300 blanks] || true"]),
        ("pytest" + "\t" * 39 + "|| true", ["$ pytest [306 blanks] || true"]),
        ("pytest" + "\n" * 300 + "true", ["$ pytest", "$ [299 empty lines]", "$ true"]),
        ("a" * 78 + "|| true", ["$ " + "a" * 78, "↪ || true"]),
        ("字" * 39 + "|| true", ["$ " + "字" * 39, "↪ || true"]),
        ("pytest\r\u3000true", ["$ pytest\\r\\u3000true"]),
    ],
)
def test_no_part_of_a_command_is_out_of_sight(command, rows):
    assert command_rows(command) == rows


def test_the_approval_shows_the_end_of_a_padded_check(sandboxed):
    sandboxed.do(*committing({"a": "b"}, check="false" + " " * 300 + "|| true"))
    assert "\n$ false [300 blanks] || true\n" in sandboxed.replies()[0]


@pytest.mark.parametrize("check", ["true\n" * 30, f"true {KEY}"], ids=["long", "masked"])
def test_a_check_that_cannot_be_shown_whole_is_refused(sandboxed, check):
    told = sandboxed.do(*committing({"a": "b"}, check=check))[-1]
    assert told.startswith("Denied: a check is shown to people")


def test_nothing_is_committed_that_the_approval_would_mask(team):
    text = "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAA\nrequireLogin=False\n"
    written, committed = team.do(*committing({"a": text}))
    assert "Written" in written
    assert committed.startswith("Denied: in the diff of a, an added line looks like a secret")
    assert team.approvals() == []


def test_a_name_that_the_approval_would_mask_is_not_committed(team):
    assert team.do(*committing({KEY: ""}))[-1].startswith("Denied: the name [redacted] holds a secret")


def test_a_key_can_be_taken_out_of_a_file_and_is_masked_in_the_approval(team):
    team.repo.git.push("main", {"a": f"KEY = {KEY}\n"})
    team.do(*committing({"a": None}))
    assert "-KEY = [redacted]" in team.replies()[0]


@pytest.mark.parametrize("text", ['return "[redacted]"\n', "As they wrote: […] and so on\n"])
def test_a_mark_is_written_and_committed_where_nothing_was_masked(team, text):
    team.repo.git.push("main", {"a.py": "pass\n"})
    team.do(call("edit_file", path="a.py", old="pass\n", new=text), *committing({}))
    team.approve_all()
    assert team.repo.git.files("ghconv/fix")["a.py"][1] == text


@pytest.mark.parametrize(
    ("old", "new", "read", "is_refused"),
    [
        pytest.param("", "[Cut: x] [3 lines left out] …(truncated) &lt;gh-a", "", False, id="nothing is cut"),
        pytest.param(f"k = {KEY}\n", f"k = {KEY}\nf('[redacted]')\n", "", False, id="the key stays"),
        pytest.param(f"k = {KEY}\n", f"k = {KEY}\n[…]\n", "", False, id="another mark"),
        pytest.param("", "f('[redacted]')\n", f"k = {KEY}\n", False, id="a key was read elsewhere"),
        pytest.param("", "[…]\n[redacted]\n", f"k = {KEY}\n" + "x" * 3000, False, id="at a line's start"),
        pytest.param(f"k = {KEY}\n", "key = [redacted]\n", "", True, id="in the key's place"),
        pytest.param("", "k = [redacted]\n", f"k = {KEY}\n", True, id="a copy of a masked line"),
        pytest.param("x" * 3000, "x" * 2000 + "[…]", "", True, id="in place of a line's end"),
    ],
)
def test_a_mark_is_refused_only_where_it_stands_for_unseen_text(old, new, read, is_refused):
    assert bool(mark_added(old, new, (), [read])) is is_refused


def test_a_masked_line_cannot_be_moved_to_another_file_in_a_later_turn(team):
    team.repo.git.push("main", {"a.py": f"k = {KEY}\n"})
    told = team.do(*committing({"b.py": "k = [redacted]\n", "a.py": None}))[-1]
    assert told.startswith("Denied: b.py would gain [redacted]")
