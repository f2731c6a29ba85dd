"""A real process is killed with SIGKILL at each step, and the next one finishes its work exactly once."""

import signal
import sqlite3
import sys
import time
from contextlib import closing, suppress
from itertools import product

import pytest

from ghconv.domain.clock import now
from ghconv.domain.errors import InterruptedTooOftenError
from ghconv.domain.events import Tries
from ghconv.engine.outcomes import RetryAt
from ghconv.engine.policy import MOST_ATTEMPTS, MOST_CRASHES
from ghconv.engine.tasks import Tasks
from ghconv.practice.loopback import HANG_UP, Response
from tests.support import ROOT
from tests.support.project import SECRET

DYING = (sys.executable, str(ROOT / "tests/support/killed_at_a_state.py"))
STATES = ["stored", "decided", "running", "ready", "sending", "posted", "done"]
MOMENTS = [
    pytest.param(*moment, marks=() if moment == ("before", "posted") else pytest.mark.slow)
    for moment in product(["before", "after"], STATES)
]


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


@pytest.mark.parametrize(("when", "state"), MOMENTS)
def test_a_kill_at_each_step_leaves_one_reply(team, when, state):
    team.say("alice", "@helper hello")
    killed(team.start(when, state, "sweep", command=DYING))
    recover(team)
    assert team.replies() == ["Re: hello"]
    # Only an answer that was never stored is paid for twice.
    assert len(team.model.prompts) == (2 if (when, state) == ("before", "ready") else 1)


@pytest.mark.parametrize(("when", "state"), [("after", "ready"), ("before", "done")])
@pytest.mark.slow
def test_a_kill_leaves_one_refusal(team, when, state):
    team.say("mallory", "@helper hello")
    killed(team.start(when, state, "sweep", command=DYING))
    recover(team)
    assert len(team.replies()) == 1


@pytest.mark.parametrize(("when", "redelivered"), [("before", 202), ("after", 204)])
@pytest.mark.slow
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
@pytest.mark.slow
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
    assert team.replies() == ["Re: hello"]
    assert len(team.model.prompts) == 1


@pytest.mark.slow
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
    assert resumed.messages[-1]["tool_call_id"] == "call-1"
    assert team.replies() == ["Done."]


def kill_a_turn(team):
    team.model.script = lambda _: child.process.kill() or HANG_UP
    killed(child := team.start("sweep"))


def change_the_task(team, assignment):
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db, db:
        assert db.execute(f"UPDATE tasks SET {assignment}").rowcount == 1


@pytest.mark.slow
def test_a_turn_that_keeps_killing_the_process_ends_in_a_notice(team):
    team.say("alice", "@helper hello")
    kill_a_turn(team)
    change_the_task(team, "crashes = crashes + 8")  # To save 8 starts.
    kill_a_turn(team)
    assert team.cli("sweep").code == 1
    (notice,) = team.replies()
    assert "kept being interrupted" in notice
    assert len(team.model.prompts) == 2


@pytest.mark.slow
def test_kills_before_and_after_an_outage_do_not_add_up_to_a_notice(team):
    team.say("alice", "@helper hello")
    kill_a_turn(team)
    change_the_task(team, "crashes = crashes + 8")  # To save 8 starts.
    team.model.script = lambda _: Response(529)
    team.cli("sweep")
    change_the_task(team, "due_at = moved_at")  # To save the pause.
    kill_a_turn(team)
    team.model.script = lambda _: "Done."
    assert team.cli("sweep").code == 0
    assert team.replies() == ["Done."]


@pytest.mark.parametrize(
    ("when", "state"), [("after", "running"), ("after", "sending"), ("before", "posted")]
)
@pytest.mark.slow
def test_a_kill_leaves_one_reply_in_a_discussion(team, when, state):
    team.repo.has_discussions = True
    team.configure(allowed_repos=["acme/*"])  # The owner's list tells at once that they are switched on.
    discussion = team.github.discuss(team.repo, "alice", "A question")
    team.cli("sweep")
    asked = team.github.answer(discussion, "alice", "@helper hello")
    killed(team.start(when, state, "sweep", command=DYING))
    assert team.cli("sweep").code == 0
    assert [(reply.parent, reply.body[:9]) for reply in discussion.comments[1:]] == [(asked, "Re: hello")]


def test_an_attempt_that_left_no_word_counts_as_a_crash_until_there_are_too_many(parts):
    tasks, task = Tasks(parts.app.database), parts.task()
    for _ in range(MOST_CRASHES - 1):
        task = parts.run(tasks.begin(task, None))
    with pytest.raises(InterruptedTooOftenError):
        parts.run(tasks.begin(task, None))


def test_a_task_that_crashes_and_waits_by_turns_is_given_up_in_the_end(parts):
    tasks, task = Tasks(parts.app.database), parts.task()
    outage = RetryAt(now(), "the model is down", Tries(outage_since=now()))
    for _ in range(MOST_ATTEMPTS - 1):
        after_a_crash = parts.run(tasks.begin(task, None))
        waiting = parts.run(tasks.postpone(after_a_crash, outage))
        task = parts.run(tasks.begin(waiting, None))
    with pytest.raises(InterruptedTooOftenError):
        parts.run(tasks.begin(task, None))


@pytest.mark.slow
def test_a_progress_comment_is_removed_although_the_process_that_showed_it_was_killed(team):
    """In the child, a second stands for the minute."""
    hurried = "import ghconv.engine.claim as c, ghconv.cli.main as m; c.SHOWN_AFTER /= 60; m.main()"
    team.model.script = lambda prompt: time.sleep(8) or "Too late."
    with team.start("serve", "--port", "0", command=[sys.executable, "-c", hurried]) as serve:
        team.say("alice", "@helper go")
        team.deliver(serve)
        serve.until(lambda: team.replies() and serve.logged("write"), "the progress comment")
    team.ask("alice", "@helper /stop")
    assert team.replies() == ["Stopped 1 request."]
