"""A note goes with its comment or its session, and takes along what has repeated it."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.features.notes.notebooks import FACT, kept, prompt_of, told_to_a_review
from tests.support.reviews import THREAD, finding, finds, propose_division, review
from tests.support.team import committing

pytestmark = pytest.mark.postgres
WAYS = ["webhook", "unheard", "unheard, no GraphQL", "/forget", "terminal", "issue deleted"]


def listed(team):
    return [note["text"] for note in team.cli("notes", "list", "acme/widgets", "--json").json]


@pytest.mark.parametrize("source", ["command", "tool", "reason"])
@pytest.mark.parametrize("how", WAYS)
def test_a_note_goes_with_its_comment_or_its_session(worker, cli, source, how):
    thread, words = worker.issue, f"/remember {FACT}"
    if source == "tool":
        worker.calls, words = [call("remember", text=FACT)], f"keep this: {FACT}"
    elif source == "reason":
        thread, words = propose_division(worker), f"/dismiss 1 because {FACT}"
        review(worker, thread, finding(13, "It divides."))
    comment = worker.ask("alice", f"@helper {words}", thread)
    assert FACT in told_to_a_review(worker)
    take_back(worker, cli, how, thread, comment)
    assert told_to_a_review(worker) == ""
    assert kept(worker) == []
    assert b"quokka" not in worker.on_disk()


def take_back(worker, cli, how, thread, comment):
    if how == "/forget":
        worker.ask("boss", "@helper /forget", thread)
    elif how == "terminal":
        cli("sessions", "forget", f"acme/widgets#{thread.number}", "--yes")
    else:
        worker.github.delete(thread if how == "issue deleted" else comment, "alice")
        hooks = worker.github.take_hooks()
        if how == "webhook":
            worker.hear(hooks)
    if how.endswith("no GraphQL"):
        worker.github.interfere("POST .*/graphql", Response(502), times=99)


def test_a_turn_finds_out_that_a_note_is_gone_and_erases_the_turn_that_worded_it(team):
    team.script(call("remember", text=FACT), then="Done.")
    comment = team.ask("alice", f"@helper keep this: {FACT}")
    assert listed(team) == [FACT]
    team.github.delete(comment, "alice")
    team.github.take_hooks()
    assert FACT not in prompt_of(team)
    assert listed(team) == []
    assert b"quokka" not in team.on_disk()


def test_deleting_a_note_spares_what_only_shares_words_with_it(team):
    comment = team.ask("alice", "@helper /remember Ask the author before changing the database config.")
    fault, note = "The config is unused, and the database call can fail.", "The database is never mocked."
    finds(team, finding(13, fault))
    team.ask("alice", "@helper /review", propose_division(team))
    other = team.github.open(team.repo, "bob", "Unrelated")
    team.do(call("remember", text=note), *committing({"b.py": "config = load()\n"}), thread=other)
    team.github.delete(comment, "alice")
    team.hear()
    assert team.cli("reviews", "show", THREAD, "--json").json["findings"][0]["body"] == fault
    assert "config" in team.cli("workspace", "diff", f"acme/widgets#{other.number}").out
    assert listed(team) == [note]
    assert len(team.approvals()) == 1
    assert "waiting for a person's approval" in prompt_of(team, other)


def test_deleting_a_note_erases_a_quotation_or_a_password_from_turns_and_findings(team):
    note = "Ask the quokka team before you cut any release. Log in with quokka4711x."
    comment = team.ask("alice", f"@helper /remember {note}")
    pull = propose_division(team)
    for line, repeated in enumerate(
        ["Ask the quokka team before\nyou cut any release", "Try quokka4711x"], 12
    ):
        finds(team, finding(line, repeated))
        team.ask("alice", "@helper /review", pull)
        team.use(
            "write_file", thread=team.github.open(team.repo, "bob", "Other"), path="b.txt", content=repeated
        )
    team.github.delete(comment, "alice")
    team.hear()
    assert b"quokka" not in team.on_disk()


def test_a_session_loses_turns_to_a_deleted_note_only_if_it_has_repeated_it(team):
    comment = team.ask("alice", f"@helper /remember {FACT}")
    quiet, parrot = (team.github.open(team.repo, "bob", title) for title in ("Quiet", "Parrot"))
    (labels,) = team.do(call("github_list_labels"), thread=quiet)
    team.model.script = lambda _: f"I know that {FACT}"
    team.say("bob", "@helper what do you know?", parrot)
    team.ask("bob", "@helper /notes", quiet)
    team.github.delete(comment, "alice")
    team.hear()
    assert b"quokka" not in team.on_disk()
    assert labels in prompt_of(team, quiet)
    assert "quokka" not in prompt_of(team, parrot)


@pytest.mark.sqlite_only
def test_a_restore_brings_no_removed_note_back_and_loses_none_from_a_comment(team):
    team.cli("sweep")
    team.cli("notes", "add", "acme/widgets", "Outdated.")
    team.cli("backup", backup := team.folder / "backup.db")
    team.say("alice", f"@helper /remember {FACT}")
    team.ask("alice", "@helper /remember A slip.")
    team.cli("notes", "remove", 1, "--yes")
    team.cli("notes", "remove", 3, "--yes")
    assert team.cli("restore", backup, "--yes").code == 0
    team.cli("sweep")
    assert listed(team) == [FACT]
    assert len(team.replies()) == 2
