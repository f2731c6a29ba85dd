"""A real process is killed with SIGKILL at a job's delicate points, and the next one carries the job on."""

import signal
import time

import pytest

from ghconv.practice.loopback import HANG_UP
from ghconv.practice.model import call
from tests.support.jobs import commit

pytestmark = [pytest.mark.slow, pytest.mark.machine_clock]


@pytest.fixture
def team(team):
    """A team whose job has opened its draft, and waits for the checks."""
    team.configure(resend_after=0)
    team.cli("sweep")
    team.finish()
    return team


def assert_killed(child):
    with child:
        assert child.process.wait(60) == -signal.SIGKILL, child.output


def kill_a_sweep_at(team, request_line, *, is_stored=True, mutation=""):
    def kill(proceed):
        if is_stored:
            proceed()
        child.process.kill()
        return HANG_UP

    team.github.interfere(request_line, kill, mutation=mutation)
    assert_killed(child := team.start("sweep"))


def kill_a_sweep_before_the_answer(team):
    script = team.model.script
    team.model.script = lambda prompt: child.process.kill() or HANG_UP if prompt.results else script(prompt)
    assert_killed(child := team.start("sweep"))
    team.model.script = script


@pytest.mark.parametrize("knows_of_the_push", [False, True])
def test_a_round_that_has_pushed_is_finished_and_not_repeated(team, knows_of_the_push):
    team.will(*commit({"fix.py": "two\n"}, "Return two"))
    team.github.add_check(team.pull, "test", "failure", log="AssertionError")
    if knows_of_the_push:
        kill_a_sweep_before_the_answer(team)
    else:
        kill_a_sweep_at(team, "graphql", mutation="createCommitOnBranch")

    assert team.commits() == ["Mend step three", "Return two"]

    team.cli("sweep")
    team.ci("success")

    assert team.commits() == ["Mend step three", "Return two"]
    assert len(team.job.rounds) == 2
    assert "Round 1, for the failure of `test`: pushed `Return two`" in team.status_comment()
    assert "1 round after the first change" in team.replies()[-1]


@pytest.mark.parametrize(
    ("request_line", "mutation", "is_stored"),
    [
        pytest.param("graphql", "markPullRequestReadyForReview", False, id="before it is marked"),
        pytest.param("graphql", "markPullRequestReadyForReview", True, id="when it is marked"),
        pytest.param("POST .*/issues/1/comments", "", False, id="before the last word"),
        pytest.param("POST .*/issues/1/comments", "", True, id="when the last word is posted"),
    ],
)
def test_a_green_head_is_marked_ready_and_told_of_once(team, request_line, mutation, is_stored):
    team.github.add_check(team.pull, "test", "success")
    kill_a_sweep_at(team, request_line, is_stored=is_stored, mutation=mutation)
    team.cli("sweep")

    status, last_word = team.replies()
    assert not team.pull.draft
    assert status.startswith("**The job** is ready")
    assert last_word.startswith("@alice #2 is ready for review.")


def test_a_comment_that_a_round_was_told_is_neither_lost_nor_told_again(team):
    correction, asked = "Make it three, not two.", []

    def read_until_told(prompt):
        if correction in prompt.text:
            serve.process.kill()
            return HANG_UP
        if not asked:
            asked.append(team.say("bob", f"@helper {correction}", team.pull))
            team.deliver(serve)
        serve.until(lambda: asked[0].reactions, "the comment to arrive")
        time.sleep(0.2)
        return call("read_file", path="fix.py")

    team.model.script = read_until_told
    with team.start("serve", "--port", "0") as serve:
        team.github.finish_workflow(team.repo, team.github.add_check(team.pull, "test", "failure"))
        team.deliver(serve)
        assert_killed(serve)
    team.will(*commit({"fix.py": "three\n"}, "Return three"), then="It is three.")
    team.cli("sweep")

    (answer,) = team.replies(team.pull)
    assert "It is three." in answer
    assert team.last_prompt().count(correction) == 1
    assert team.commits() == ["Mend step three", "Return three"]
    assert len(team.job.rounds) == 2
