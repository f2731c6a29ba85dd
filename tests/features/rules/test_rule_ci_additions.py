"""All that fails at one commit is explained, in one comment."""

import pytest

from ghconv.features.rules.firings import MOST_ADDITIONS
from ghconv.practice.loopback import Response
from tests.support.ruled import CI, ON_OPEN
from tests.support.team import stored_then

pytestmark = pytest.mark.postgres


def fails(team, pull, name, **more):
    team.fail(pull, name, **{"workflow": name, "log": f"FAILED in-{name}\n"} | more)
    team.notice()


def test_a_second_workflow_is_added_to_the_answer(either_way):
    team = either_way
    team.rules(CI | {"daily_limit": 1})
    pull = team.propose()
    fails(team, pull, "test")
    fails(team, pull, "lint")
    (reply,) = team.replies(pull)
    assert reply.count("- `test`: fails here") == 1
    assert reply.count("- `lint`: fails here") == 1
    assert reply.count("Re: Explain it.") == 2
    assert "in-lint" in team.model.prompts[-1].text


def test_workflows_that_fail_together_cost_one_turn(either_way):
    either_way.rules(CI)
    pull = either_way.propose()
    either_way.fail(pull, "test", workflow="test")
    fails(either_way, pull, "lint")
    assert "- `test`, `lint`: fails here" in either_way.replies(pull)[0]
    assert len(either_way.model.prompts) == 1


@pytest.mark.parametrize("first_by_now", ["failure", "success"])
def test_a_job_of_the_same_name_in_another_workflow_is_added(ruled, first_by_now):
    ruled.rules(CI)
    pull = ruled.propose()
    fails(ruled, pull, "build", workflow="Linux")
    ruled.repo.check_runs[0].conclusion = first_by_now
    fails(ruled, pull, "build", workflow="Windows", log="FAILED on-windows\n")
    assert "on-windows" in ruled.model.prompts[-1].text


def test_a_job_that_is_run_again_and_fails_again_adds_nothing(ruled):
    ruled.rules(CI)
    pull = ruled.propose()
    ruled.github.add_check(pull, "setup", "success", workflow="test")
    fails(ruled, pull, "test")
    ruled.repo.check_runs.pop()
    fails(ruled, pull, "test")
    assert len(ruled.model.prompts) == 1


def test_an_addition_whose_answer_was_lost_is_made_once(ruled):
    ruled.rules(CI)
    pull = ruled.propose()
    fails(ruled, pull, "test")
    ruled.github.interfere("PATCH .*/comments/", stored_then(Response(502)))
    fails(ruled, pull, "lint")
    ruled.later(minutes=5)
    ruled.work()
    assert [reply.count("`lint`") for reply in ruled.replies(pull)] == [1]
    assert ruled.cli("status", "--json").json["queue"] == {}


def test_an_addition_to_a_deleted_answer_is_a_comment_of_its_own(ruled):
    ruled.rules(CI)
    pull = ruled.propose()
    fails(ruled, pull, "test")
    ruled.github.delete(pull.comments[0], "alice")
    fails(ruled, pull, "lint")
    assert ["`lint`" in reply for reply in ruled.replies(pull)] == [True]


def test_additions_are_bounded_and_status_says_so(ruled):
    ruled.rules(CI)
    pull = ruled.propose()
    for number in range(MOST_ADDITIONS + 2):
        fails(ruled, pull, f"job{number}")
    assert len(ruled.model.prompts) == 1 + MOST_ADDITIONS
    assert f"has been added to {MOST_ADDITIONS} times" in ruled.problems()[0]


def test_the_answer_is_not_told_what_a_held_finding_says(ruled):
    ruled.rules(CI, ON_OPEN)
    ruled.finds(("new.py", 1, "It divides by ZEBRA."))
    pull = ruled.propose()
    ruled.script(then="It fails.")
    fails(ruled, pull, "test")
    assert "in-test" in ruled.model.prompts[-1].text
    assert "ZEBRA" not in ruled.model.prompts[-1].text
