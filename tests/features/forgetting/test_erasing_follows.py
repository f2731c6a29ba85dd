"""Erasing, dismissals and notes follow a thread: into its inbox, through a move, and through a restore."""

import sqlite3
from contextlib import closing

import pytest

from ghconv.db import sqlite
from ghconv.practice.model import call
from tests.support.ruled import ON_OPEN
from tests.support.team import committing

PASSWORD = "hunter2xyz"
FAULT = call("report_finding", path="new.py", line=1, severity="low", body="It divides by ZEBRA.")
OTHER_FAULT = call("report_finding", path="new.py", line=2, severity="low", body="Y is unused.")


def notes(team, repo="acme/widgets"):
    return [note["text"] for note in team.cli("notes", "list", repo, "--json").json]


def review(team, pull, *faults):
    team.script(*faults, then="Done.")
    team.ask("alice", "@helper /review", pull)


def held(team, pull):
    shown = team.cli("reviews", "show", f"acme/widgets#{pull.number}", "--json").json
    return [finding["body"] for finding in shown["findings"] if finding["state"] == "held"]


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "Add", {"new.py": "x = 1 / 0\ny = 2\n"})


@pytest.fixture
def restore(team):
    """Its `back_up` makes the backup that a call restores."""

    def restore():
        result = team.cli("restore", team.folder / "backup.db", "--yes")
        assert result.code == 0
        return result.err

    team.cli("sweep")
    restore.back_up = lambda: team.cli("backup", team.folder / "backup.db")
    return restore


def test_a_note_goes_with_a_comment_that_leaves_a_placeholder(team):
    team.repo.has_discussions = True
    discussion = team.github.discuss(team.repo, "alice", "How?", "Like this?")
    top = team.github.answer(discussion, "alice", "@helper /remember Releases are cut from quokkabranch.")
    team.hear()
    team.github.withdraw(top, "alice")
    team.github.take_hooks()
    team.ask("bob", "@helper /notes")
    assert team.replies()[-1].startswith("There are no notes")
    assert b"quokka" not in team.on_disk()
    assert discussion.comments[-1].body.startswith("I have removed note 1")
    assert discussion.comments[-1].parent is top


def test_forgetting_a_pull_request_erases_what_its_inbox_said_of_a_finding(ruled):
    inbox = ruled.github.add_repo("acme/inbox", private=True, alice="write", helper="write")
    ruled.rules(ON_OPEN, review_inbox="acme/inbox")
    ruled.finds(("new.py", 1, "It divides by ZEBRA."))
    pull = ruled.propose({"new.py": "x = 1 / 0\n"})
    ruled.script(then="Yes, ZEBRA is zero.")
    ruled.say("alice", "@helper is ZEBRA really zero?", inbox.threads[0])
    ruled.notice()
    ruled.say("boss", "@helper /forget", pull)
    ruled.notice()
    assert b"ZEBRA" not in ruled.on_disk()


def test_a_note_of_a_deleted_issue_takes_the_session_along_and_leaves_no_failure(team):
    team.ask("alice", "@helper /remember Feed the quokka.")
    team.github.delete(team.issue, "boss")
    team.github.take_hooks()
    team.ask("bob", "@helper /notes", team.github.open(team.repo, "bob", "Another"))
    assert b"step three" not in team.on_disk()
    assert "POST /repos/acme/widgets/issues/1/comments" not in team.writes()[2:]


@pytest.fixture
def transfer(team):
    gadgets = team.github.add_repo("acme/gadgets", **team.people)
    team.configure(allowed_repos=["acme/widgets", "acme/gadgets"])

    def transfer():
        team.issue = team.github.transfer(team.issue, gadgets, "boss")
        team.hear()

    return transfer


@pytest.mark.parametrize("how", ["/forget", "acme/widgets#1", "acme/gadgets#1"])
def test_forgetting_follows_a_transfer_and_outlasts_a_restore(team, transfer, restore, how):
    team.ask("alice", "@helper /remember Feed the quokka.")
    team.ask("alice", "@helper is the quokka fed?")
    restore.back_up()
    transfer()
    if how == "/forget":
        team.ask("boss", "@helper /forget")
    else:
        team.cli("sessions", "forget", how, "--yes")
    assert b"quokka" not in team.on_disk()
    restore()
    team.cli("sweep")
    team.ask("alice", "@helper and now?")
    assert team.replies()[-1] == "Re: and now?"
    assert "quokka" not in team.model.prompts[-1].text
    assert notes(team) == []


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_deletion_after_a_transfer_reaches_the_note_and_the_session(team, transfer, restore, is_restored):
    team.ask("alice", f"@helper /remember Log in with {PASSWORD}")
    team.ask("alice", f"@helper why does {PASSWORD} fail?")
    restore.back_up()
    transfer()
    for comment in [*team.issue.comments]:
        team.github.delete(comment, "boss")
    team.hear()
    if is_restored:
        restore()
    team.ask("alice", "@helper and now?")
    assert notes(team) == []
    assert PASSWORD.encode() not in team.on_disk()


def test_the_same_note_twice_is_one_note_until_both_comments_are_gone(team):
    first, second = (team.ask(login, "@helper /remember Always squash.") for login in ("alice", "bob"))
    assert notes(team) == ["Always squash."]
    assert team.replies()[1].startswith("Kept as note 1,")
    team.github.delete(first, "alice")
    team.hear()
    assert notes(team) == ["Always squash."]
    team.github.delete(second, "bob")
    team.hear()
    assert notes(team) == []


def test_a_review_is_told_that_a_reason_for_two_findings_may_fit_only_one(team, pull):
    review(team, pull, FAULT, OTHER_FAULT)
    team.ask("alice", "@helper /dismiss 1 2 because x is never read", pull)
    review(team, pull)
    assert "may fit only some" in team.model.prompts[-1].text


def test_a_finding_that_was_made_and_dismissed_after_the_backup_stays_dismissed(team, pull, restore):
    restore.back_up()
    review(team, pull, FAULT, OTHER_FAULT)
    dismissal = team.ask("alice", "@helper /dismiss 1 because x is never read", pull)
    assert "could not carry" not in restore()
    team.cli("sweep")
    review(team, pull, FAULT, OTHER_FAULT)
    assert held(team, pull) == ["Y is unused."]
    assert "It divides by ZEBRA.\nThe reason: x is never read" in team.model.prompts[-1].text
    assert len(team.replies(pull)) == 3

    team.github.delete(dismissal, "alice")
    team.hear()
    assert notes(team) == []


def test_a_restore_keeps_every_note_as_it_stands(team, restore):
    older = team.ask("alice", "@helper /remember Always sqaush.")
    restore.back_up()
    newer = team.ask("alice", "@helper /remember Use tabs.")
    team.github.edit(older, "alice", "@helper /remember Always squash.")
    team.github.edit(newer, "alice", "@helper /remember Use spaces.")
    team.do(call("remember", text="Be brief."))
    team.cli("notes", "add", "acme/widgets", "From the terminal.")
    restore()
    team.cli("sweep")
    assert notes(team) == ["Always squash.", "Use spaces.", "Be brief.", "From the terminal."]
    assert len(team.replies()) == 3


def test_a_restore_brings_no_removed_text_back_and_tells_of_it_only_once(team, restore):
    comment = team.ask("bob", f"It is {PASSWORD}")
    team.do(call("write_file", path="a.py", content=f'a = 1\nb = "{PASSWORD}"\n'))
    restore.back_up()
    team.github.delete(comment, "bob")
    team.hear()
    restore()
    assert PASSWORD.encode() not in (team.state / "ghconv.db").read_bytes()
    team.cli("sweep")
    assert '+a = 1\n+b = "[redacted]"' in team.cli("workspace", "diff", "acme/widgets#1").out
    assert len(team.replies()) == 2


def test_what_was_said_and_forgotten_after_the_backup_does_not_come_back(team, restore, later):
    restore.back_up()
    team.ask("alice", "@helper /remember Feed the quokka.")
    team.ask("boss", "@helper /forget")
    later(seconds=2)
    team.ask("alice", "@helper /remember Be brief.")
    restore()
    team.cli("sweep")
    assert notes(team) == ["Be brief."]
    assert b"quokka" not in team.on_disk()


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_restore_tells_a_thread_that_it_has_lost_uncommitted_changes(team, restore, is_committed):
    restore.back_up()
    team.do(*committing({"a.py": "a = 1\n"}))
    if is_committed:
        team.approve_all()
    restore()
    restore()  # The word must outlast a second one.
    team.cli("sweep")
    assert ("restored from a backup" in team.replies()[-1]) != is_committed


def test_a_restore_says_what_it_could_not_carry_over(team, restore):
    restore.back_up()
    team.cli("pause")
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db:
        db.execute("DROP TABLE findings")
    assert "could not carry over dismissed and published findings" in restore()
    assert team.cli("status", "--json").json["paused"]


def test_a_large_store_is_rebuilt_an_hour_after_a_removal(team, later, monkeypatch):
    def free_pages():
        with closing(sqlite3.connect(team.state / "ghconv.db")) as db:
            return db.execute("PRAGMA freelist_count").fetchone()[0]

    monkeypatch.setattr(sqlite, "_QUICKLY_REBUILT", 0)
    team.github.delete(team.ask("alice", "@helper " + "long text " * 5000), "alice")
    team.hear()
    assert free_pages() > 0
    later(minutes=61)
    team.cli("sweep")
    assert free_pages() == 0
