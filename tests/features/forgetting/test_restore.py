"""A restore brings back nothing that was erased since its backup, and says what work it has lost."""

import sqlite3
from contextlib import closing

import pytest

from ghconv.features.forgetting.revisions import Revisions
from ghconv.practice.model import call
from tests.support.stored_session import StoredSession
from tests.support.team import committing

PASSWORD = "hunter2xyz"
FAULT = call("report_finding", path="new.py", line=1, severity="low", body="It divides by ZEBRA.")
OTHER_FAULT = call("report_finding", path="new.py", line=2, severity="low", body="Y is unused.")


def back_up(project):
    assert project.cli("backup", project.folder / "backup.db").code == 0


def restore(project):
    """Returns what the command has told the operator."""
    result = project.cli("restore", project.folder / "backup.db", "--yes")
    assert result.code == 0
    return result.err


@pytest.fixture
def polled(echo):
    """It works in two repositories, and the first sweep is behind it."""
    echo.other = echo.github.add_repo("acme/gadgets", **echo.people)
    echo.configure(allowed_repos=["acme/widgets", "acme/gadgets"])
    echo.poll()
    return echo


def transfer(polled):
    polled.issue = polled.github.transfer(polled.issue, polled.other, "boss")
    polled.hear()


@pytest.mark.parametrize("how", ["/forget", "acme/widgets#1", "acme/gadgets#1"])
def test_forgetting_follows_a_transfer_and_outlasts_a_restore(polled, how):
    polled.ask("alice", "@helper /remember Feed the quokka.\n@helper is the quokka fed?")
    back_up(polled)
    transfer(polled)
    if how == "/forget":
        polled.ask("boss", "@helper /forget")
    else:
        polled.cli("sessions", "forget", how, "--yes")
        polled.work()
    assert b"quokka" not in polled.on_disk()
    restore(polled)
    assert b"quokka" not in (polled.state / "ghconv.db").read_bytes()
    replies = polled.replies()
    polled.sweep()
    assert polled.replies() == replies
    assert polled.notes() == []
    polled.ask("alice", "@helper and now?")
    assert polled.replies()[-1] == "Re: and now?"


def test_a_deletion_after_a_transfer_reaches_the_note_and_the_session_and_outlasts_a_restore(polled):
    polled.ask("alice", f"@helper /remember Log in with {PASSWORD}")
    polled.ask("alice", f"@helper why does {PASSWORD} fail?")
    back_up(polled)
    transfer(polled)
    for comment in [*polled.issue.comments]:
        polled.github.delete(comment, "boss")
    polled.hear()
    assert polled.notes() == []
    assert PASSWORD.encode() not in polled.on_disk()
    restore(polled)
    polled.ask("alice", "@helper and now?")
    assert polled.notes() == []
    assert PASSWORD.encode() not in polled.on_disk()


def test_a_restore_brings_no_removed_text_back_and_tells_of_it_only_once(polled):
    def session():
        return StoredSession(polled.app.database, polled.thread())

    comment = polled.ask("bob", f"It is {PASSWORD}")
    (event,) = polled.events()
    polled.run(session().turn(event.message, writes={"a.py": f'a = 1\nb = "{PASSWORD}"'}))
    back_up(polled)
    polled.github.delete(comment, "bob")
    polled.hear()
    restore(polled)
    stored = (polled.state / "ghconv.db").read_bytes()
    assert PASSWORD.encode() not in stored
    assert b'+a = 1\n+b = "[redacted]"' in stored
    polled.sweep()
    assert len(polled.replies()) == 1


def test_what_was_said_and_forgotten_after_the_backup_does_not_come_back(polled):
    back_up(polled)
    polled.ask("alice", "@helper /remember Feed the quokka.")
    polled.ask("boss", "@helper /forget")
    polled.later(seconds=2)
    polled.ask("alice", "@helper /remember Be brief.")
    restore(polled)
    polled.sweep()
    assert polled.notes() == ["Be brief."]
    assert b"quokka" not in polled.on_disk()


def test_a_restore_says_what_it_could_not_carry_over(polled):
    back_up(polled)
    polled.cli("pause")
    with closing(sqlite3.connect(polled.state / "ghconv.db")) as db:
        db.execute("DROP TABLE findings")
    assert "could not carry over dismissed and published findings" in restore(polled)
    assert polled.cli("status", "--json").json["paused"]


def test_a_large_store_is_rebuilt_an_hour_after_a_removal(listener, monkeypatch):
    def free_pages():
        with closing(sqlite3.connect(listener.state / "ghconv.db")) as db:
            return db.execute("PRAGMA freelist_count").fetchone()[0]

    monkeypatch.setattr("ghconv.db.sqlite._QUICKLY_REBUILT", 0)
    listener.github.delete(listener.ask("alice", "@helper " + "long text " * 5000), "alice")
    listener.hear()
    assert free_pages() > 0
    listener.later(minutes=61)
    listener.run(Revisions(listener.app.database).scrub())
    assert free_pages() == 0


def notes(team):
    return [note["text"] for note in team.cli("notes", "list", "acme/widgets", "--json").json]


def test_a_restore_keeps_every_note_as_it_stands(team):
    team.cli("sweep")
    older = team.ask("alice", "@helper /remember Always sqaush.")
    back_up(team)
    newer = team.ask("alice", "@helper /remember Use tabs.")
    team.github.edit(older, "alice", "@helper /remember Always squash.")
    team.github.edit(newer, "alice", "@helper /remember Use spaces.")
    team.do(call("remember", text="Be brief."))
    team.cli("notes", "add", "acme/widgets", "From the terminal.")
    restore(team)
    team.cli("sweep")
    assert notes(team) == ["Always squash.", "Use spaces.", "Be brief.", "From the terminal."]
    assert len(team.replies()) == 3


def test_a_finding_that_was_made_and_dismissed_after_the_backup_stays_dismissed(team):
    def review():
        team.script(FAULT, OTHER_FAULT, then="Done.")
        team.ask("alice", "@helper /review", pull)
        return team.model.prompts[-1].text

    pull = team.github.propose(team.repo, "bob", "Add", {"new.py": "x = 1 / 0\ny = 2\nz = 3\n"})
    team.cli("sweep")
    back_up(team)
    review()
    dismissal = team.ask("alice", "@helper /dismiss 1 because x is never read", pull)
    assert "could not carry" not in restore(team)
    team.cli("sweep")
    assert "It divides by ZEBRA.\nThe reason: x is never read" in review()
    findings = team.cli("reviews", "show", f"acme/widgets#{pull.number}", "--json").json["findings"]
    assert [finding["body"] for finding in findings if finding["state"] == "held"] == ["Y is unused."]
    assert len(team.replies(pull)) == 3

    team.github.delete(dismissal, "alice")
    team.hear()
    assert notes(team) == []


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_restore_tells_a_thread_that_it_has_lost_uncommitted_changes(team, is_committed):
    team.cli("sweep")
    back_up(team)
    team.do(*committing({"a.py": "a = 1\n"}))
    if is_committed:
        team.approve_all()
    restore(team)
    restore(team)  # The word must outlast a second one.
    team.cli("sweep")
    assert ("restored from a backup" in team.replies()[-1]) != is_committed
