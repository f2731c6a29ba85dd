"""`status` says why a rule cannot reach the thread that it names, until that is mended."""

import pytest

from ghconv.ops.doctor.rules import check_rules
from tests.features.rules.listener import HOURLY
from tests.support.ruled import CI

pytestmark = pytest.mark.postgres


@pytest.fixture
def other(listener):
    return listener.github.add_repo("acme/gadgets", **listener.people)


@pytest.mark.parametrize(
    ("fate", "said"),
    [
        ("transferred", 'was transferred to acme/gadgets#1. Write thread = "acme/gadgets#1"'),
        ("deleted", "Its thread acme/widgets#1 cannot be read"),
        ("archived", "acme/widgets is archived"),
        ("renamed", "acme/widgets was renamed to acme/things. Put that name in allowed_repos"),
    ],
)
def test_status_and_doctor_say_why_a_schedule_cannot_reach_its_thread(listener, other, fate, said):
    listener.rules(HOURLY, allowed_repos=["acme/widgets", "acme/gadgets"])
    if fate == "transferred":
        listener.github.transfer(listener.issue, other, "boss")
    elif fate == "deleted":
        listener.github.delete(listener.issue, "boss")
    elif fate == "archived":
        listener.repo.archived = True
    else:
        listener.github.rename(listener.repo, "acme/things")
    listener.hours_pass(1)
    assert listener.times_set_off() == 0
    assert said in listener.problems()[0]
    assert said in listener.run(anext(check_rules(listener.app.github, listener.app.settings))).detail


def test_a_problem_goes_and_the_schedule_runs_once_its_rule_is_mended(listener, other):
    listener.rules(HOURLY, allowed_repos=["acme/*"])
    moved = listener.github.transfer(listener.issue, other, "boss")
    listener.hours_pass(1)
    listener.rules(HOURLY | {"thread": "acme/gadgets#1"})
    assert listener.problems() == []
    listener.hours_pass(1)
    assert listener.times_set_off(moved) == 1


def test_a_time_stays_due_until_the_thread_is_mended(listener):
    listener.rules(HOURLY)
    listener.repo.archived = True
    listener.hours_pass(1)
    listener.repo.archived = False
    listener.hours_pass(0.1)
    assert listener.problems() == []
    assert listener.times_set_off() == 1


def test_status_says_that_a_failure_on_the_default_branch_had_no_thread_to_go_to(listener):
    listener.rules(CI | {"thread": 1})
    listener.github.delete(listener.issue, "boss")
    listener.fail_on_main()
    listener.notice()
    (problem,) = listener.problems()
    assert problem.startswith("the rule ci: Its thread acme/widgets#1 cannot be read")
