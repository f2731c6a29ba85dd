"""A comment gets one reply, however many commands it holds, and its commands need no model."""

import threading
from datetime import timedelta

import pytest

from ghconv.domain.clock import now
from ghconv.engine.outcomes import Failed, RetryAt
from ghconv.engine.tasks import Tasks
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.features.notes.notebooks import kept
from tests.support.commands import hear, order
from tests.support.reviews import THREE_FINDINGS, propose_division, review, states_of


def test_a_command_gets_one_reply_and_no_model_call(team):
    team.ask("boss", "@helper /close")
    assert [reply[:16] for reply in team.replies()] == ["`/close` is done"]
    assert team.issue.state == "closed"
    assert team.model.prompts == []


def test_what_is_replied(parts):
    cases = [
        ("alice", "/help", "`@helper /status`"),
        ("alice", "/status", "- Answered: 0"),
        ("alice", "/stop", "I am not working on anything here."),
        ("alice", "/stop it", "I did not act on the words after `/stop`."),
        ("alice", "/close", "is for admins"),
        ("mallory", "/help", "only take requests from members"),
        ("boss", "/clsoe", "Did you mean `/close`?"),
        ("boss", "/close\n@helper /reopen", "`/reopen` is done"),
    ]
    for login, text, said in cases:
        assert said in order(parts, text, login=login)
        assert parts.issue.state == "open"
    assert len(parts.replies()) == len(cases)


def test_after_a_restore_an_answered_comment_decides_the_same_and_gets_no_second_reply(parts, cli):
    pull = propose_division(parts)
    review(parts, pull, *THREE_FINDINGS)
    assert cli("backup", backup := parts.folder / "backup.db").code == 0
    parts.say("bob", "@helper /remember Be brief.\n@helper /dismiss 1 because it is fine", pull)
    parts.say("bob", "@helper /dismiss 2 but not 3\n@helper /forget", pull)
    hooks = parts.github.take_hooks()
    hear(parts, hooks)
    replies, notes = parts.replies(pull), [(note.id, note.text) for note in kept(parts)]
    assert len(notes) == 2

    parts.close()
    (parts.state / "ghconv.db").unlink()
    assert cli("restore", backup, "--yes").code == 0
    hear(parts, hooks)
    assert states_of(parts, pull) == ["dismissed", "held", "held"]
    assert [(note.id, note.text) for note in kept(parts)] == notes
    assert parts.replies(pull) == replies


@pytest.mark.postgres
def test_a_question_is_answered_after_the_commands_beside_it_and_status_counts_it(team):
    team.model.script = lambda prompt: f"The issue is {team.issue.state}."
    team.ask("boss", "@helper /stop hangs in our widget, why?\n@helper /close")
    (reply,) = team.replies()
    assert reply.startswith("`/close` is done")
    assert reply.endswith("I am not working on anything here.\n\nThe issue is closed.")
    team.ask("bob", "@helper /status")
    assert team.replies()[-1] == "- Answered: 1"


@pytest.mark.postgres
def test_a_stop_that_is_heard_late_ends_the_review_that_the_turn_had_started(team, later):
    pull = team.github.propose(team.repo, "bob", "A change", {"a.py": "x = 1\n"})

    def starts_a_review(prompt):
        if prompt.results:
            return Response(503)
        team.say("bob", "@helper /stop", pull)
        later(seconds=5)
        return call("start_review")

    team.model.script = starts_a_review
    team.ask("alice", "@helper have a look", pull)
    team.hear()
    assert team.replies(pull) == ["Stopped 2 requests."]


@pytest.mark.slow
def test_stop_does_not_queue_behind_the_turn_that_it_stops(team):
    release, answer = threading.Event(), team.model.script
    team.model.script = lambda prompt: ("slow" not in prompt.question or release.wait(60)) and answer(prompt)
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: "first sweep" in loop.output, "the start")
        team.say("alice", "@helper slow")
        loop.until(lambda: team.model.prompts, "the turn")
        team.say("bob", "@helper /stop")
        loop.until(team.replies, "the stop")
        team.say("alice", "@helper next")
        loop.until(lambda: len(team.replies()) == 2, "the next turn, while the model still holds the first")
        release.set()
    assert team.replies() == ["Stopped 1 request.", "Re: next"]
    assert team.messages()[0]["state"] == "stopped"


@pytest.mark.postgres
def test_status_counts_the_requests_that_have_failed_or_wait(parts):
    tasks = Tasks(parts.app.database)
    parts.run(tasks.fail(parts.task(), Failed(None, "it broke"), None))
    parts.run(tasks.postpone(parts.task(), RetryAt(now() + timedelta(hours=1), "it waits")))
    assert order(parts, "/status") == "- Answered: 0\n- Under way or queued: 1\n- Failed: 1"
