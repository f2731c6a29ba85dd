"""A branch counts as protected only if its rules stop a push."""

import math

import pytest

from ghconv.practice.loopback import Response
from tests.github.test_runtime import on
from tests.support.team import committing


def is_protected():
    return on(lambda github: github.is_protected("acme/widgets", "main"))


@pytest.mark.parametrize(
    ("rules", "protected"),
    [
        (["required_signatures"], False),
        (["deletion", "non_fast_forward", "required_linear_history", "creation"], False),
        (["required_signatures", "pull_request"], True),
        (["update"], True),
        (["merge_queue"], True),
        (["required_status_checks"], True),
    ],
)
def test_which_rules_stop_a_push(team, rules, protected):
    team.repo.rules["*"] = rules
    assert is_protected() is protected


def test_classic_protection_counts_beside_a_mild_ruleset(team):
    team.repo.rules["*"] = ["required_signatures"]
    team.repo.protected.add("main")
    assert is_protected()


@pytest.mark.parametrize("answer", [Response(404), Response(200, [{"type": None}])], ids=["absent", "odd"])
def test_rules_that_cannot_be_read_count_as_protection(team, answer):
    team.repo.rules["*"] = ["required_signatures"]
    team.github.interfere("/rules/branches/", answer, times=math.inf)
    assert is_protected()


def test_a_second_commit_lands_where_all_branches_must_be_signed(team):
    team.repo.rules["*"] = ["required_signatures"]
    for text in ("x = 1\n", "x = 2\n"):
        team.do(*committing({"a.py": text}))
        team.approve_all()
    assert on(lambda github: github.file("acme/widgets", "a.py", "ghconv/fix")).text == "x = 2\n"


def test_a_pull_requests_branch_takes_a_commit_where_all_branches_must_be_signed(team):
    team.repo.rules["*"] = ["required_signatures"]
    pull = team.github.propose(team.repo, "alice", "Change", {"a.py": "x = 1\n"})
    team.do(*committing({"a.py": "x = 2\n"}, branch=pull.head), thread=pull)
    team.approve_all(pull)
    assert on(lambda github: github.file("acme/widgets", "a.py", pull.head)).text == "x = 2\n"
