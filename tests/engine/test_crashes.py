"""Real processes, killed with SIGKILL."""

import signal
import sqlite3
import sys
from contextlib import closing, suppress

import pytest

from ghconv.practice.loopback import HANG_UP
from tests.support import ROOT
from tests.support.team import SECRET

DYING = (sys.executable, str(ROOT / "tests/support/dying.py"))
STATES = ["stored", "decided", "running", "ready", "sending", "posted", "done"]


@pytest.fixture
def team(team):
    team.configure(resend_after=0)
    team.cli("sweep")
    return team


def killed(child):
    with child:
        assert child.process.wait(60) == -signal.SIGKILL, child.output


def recover(team):
    assert team.cli("sweep").code == 0
    assert team.messages()[0]["state"] == "done"


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("state", STATES)
def test_a_kill_at_each_step_leaves_one_reply(team, when, state):
    team.say("alice", "@helper hello")
    killed(team.start(when, state, "sweep", command=DYING))
    recover(team)
    assert team.replies() == ["Re: hello"]
    # Only an answer that was never stored is paid for twice.
    assert len(team.model.prompts) == (2 if (when, state) == ("before", "ready") else 1)


@pytest.mark.parametrize(("when", "state"), [("after", "ready"), ("before", "done")])
def test_a_kill_leaves_one_refusal(team, when, state):
    team.say("mallory", "@helper hello")
    killed(team.start(when, state, "sweep", command=DYING))
    recover(team)
    assert len(team.replies()) == 1


@pytest.mark.parametrize(("when", "redelivered"), [("before", 202), ("after", 204)])
def test_a_kill_before_the_202(team, when, redelivered):
    team.configure(sweep_interval=0)
    team.say("alice", "@helper hello")
    (hook,) = team.github.take_hooks()
    serve = team.start(when, "stored", "serve", "--port", "0", command=DYING)
    with suppress(ConnectionError):
        hook.deliver(serve.webhook_url(), SECRET)
    killed(serve)
    assert team.hear([hook]) == [redelivered]
    assert team.replies() == ["Re: hello"]


@pytest.mark.parametrize("stored", [True, False])
def test_a_kill_during_the_post(team, stored):
    def kill(proceed):
        if stored:
            proceed()
        child.process.kill()
        return HANG_UP

    team.github.interfere("POST .*/issues/1/comments", kill)
    team.say("alice", "@helper hello")
    killed(child := team.start("sweep"))
    recover(team)
    assert (team.replies(), len(team.model.prompts)) == (["Re: hello"], 1)


def test_a_turn_resumes_from_the_models_last_stored_response(team):
    call = {"id": "call-1", "type": "function", "function": {"name": "look", "arguments": "{}"}}

    def script(_):
        if len(team.model.prompts) == 2:
            child.process.kill()
        return {"tool_calls": [call]} if len(team.model.prompts) == 1 else "Done."

    team.model.script = script
    team.say("alice", "@helper hello")
    killed(child := team.start("sweep"))
    recover(team)
    _, cut_short, resumed = team.model.prompts
    assert resumed.messages == cut_short.messages
    assert (resumed.messages[-1]["tool_call_id"], team.replies()) == ("call-1", ["Done."])


def test_a_turn_that_keeps_killing_the_process_ends_in_a_notice(team):
    team.model.script = lambda _: child.process.kill() or HANG_UP
    team.say("alice", "@helper hello")
    killed(child := team.start("sweep"))
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db, db:
        assert db.execute("UPDATE tasks SET crashes = crashes + 8").rowcount == 1  # To save 8 starts.
    killed(child := team.start("sweep"))
    assert team.cli("sweep").code == 1
    (notice,) = team.replies()
    assert ("kept being interrupted" in notice, len(team.model.prompts)) == (True, 2)


@pytest.mark.parametrize(
    ("when", "state"), [("after", "running"), ("after", "sending"), ("before", "posted")]
)
def test_a_kill_leaves_one_reply_in_a_discussion(team, when, state):
    team.repo.has_discussions = True
    team.configure(allowed_repos=["acme/*"])  # The owner's list tells at once that they are switched on.
    discussion = team.github.discuss(team.repo, "alice", "A question")
    team.cli("sweep")
    asked = team.github.answer(discussion, "alice", "@helper hello")
    killed(team.start(when, state, "sweep", command=DYING))
    assert team.cli("sweep").code == 0
    assert [(reply.parent, reply.body[:9]) for reply in discussion.comments[1:]] == [(asked, "Re: hello")]
