"""A branch counts as protected only if its rules stop a push."""

import pytest

from ghconv.github import FileChange, GitHubError
from ghconv.practice.loopback import Response
from tests.support.team import committing

REPO = "acme/widgets"


@pytest.mark.parametrize(("branch", "protected"), [("release/1", True), ("main", False), ("absent", False)])
def test_classic_protection_is_for_one_branch(parts, api, branch, protected):
    parts.repo.git.push("release/1", {})
    parts.repo.protected.add("release/1")
    assert api.is_protected(REPO, branch) is protected


def test_a_repository_that_cannot_be_seen_does_not_pass_for_unprotected(api):
    with pytest.raises(GitHubError, match="NOT_FOUND"):
        api.is_protected("acme/absent", "main")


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
    ids=str,
)
def test_which_rules_stop_a_push(parts, api, rules, protected):
    parts.repo.rules["*"] = rules
    assert api.is_protected(REPO, "main") is protected


def test_classic_protection_counts_beside_a_mild_ruleset(parts, api):
    parts.repo.rules["*"] = ["required_signatures"]
    parts.repo.protected.add("main")
    assert api.is_protected(REPO, "main")


@pytest.mark.parametrize("answer", [Response(404), Response(200, [{"type": None}])], ids=["absent", "odd"])
def test_rules_that_cannot_be_read_count_as_protection(parts, api, answer):
    parts.repo.rules["*"] = ["required_signatures"]
    parts.github.interfere("/rules/branches/", answer)
    assert api.is_protected(REPO, "main")


def test_a_second_commit_lands_where_all_branches_must_be_signed(parts, api):
    parts.repo.rules["*"] = ["required_signatures"]
    parent = parts.repo.git.branches["main"]
    for text in ("x = 1\n", "x = 2\n"):
        assert not api.is_protected(REPO, "fix")
        parent = api.commit(
            REPO, branch="fix", parent=parent, message="M", changes=[FileChange("a", text)]
        ).sha
    assert api.file(REPO, "a", "fix").text == "x = 2\n"


def test_the_agent_commits_to_a_pull_request_where_all_branches_must_be_signed(team):
    team.repo.rules["*"] = ["required_signatures"]
    pull = team.github.propose(team.repo, "alice", "Change", {"a.py": "x = 1\n"})
    team.do(*committing({"a.py": "x = 2\n"}, branch=pull.head), thread=pull)
    team.approve_all(pull)
    assert team.repo.git.files(pull.head)["a.py"] == ("100644", "x = 2\n")
