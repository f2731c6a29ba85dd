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


@pytest.mark.parametrize(
    ("operator", "pattern", "negate", "objection"),
    [
        ("starts_with", "bot/", False, "must start with `bot/`"),
        ("starts_with", "ghconv/", False, None),
        ("starts_with", "ghconv/", True, "must not start with `ghconv/`"),
        ("ends_with", "-wip", False, "must end with `-wip`"),
        ("contains", "/", True, "must not contain `/`"),
        ("contains", "secret", True, None),
        ("regex", "^(feat|fix)/", False, "must match `^(feat|fix)/`"),
        ("regex", "/[[:alpha:]]+_$", False, None),
        pytest.param("regex", "/(a+-?)+$", False, "must match `/(a+-?)+$`", id="slow to backtrack"),
        pytest.param("regex", "(", False, None, id="unreadable"),
        pytest.param("sounds_like", "x", False, None, id="unknown"),
    ],
)
def test_a_rule_for_names_is_tried_beforehand(parts, api, operator, pattern, negate, objection):
    parameters = {"operator": operator, "pattern": pattern, "negate": negate}
    rule = {"type": "branch_name_pattern", "ruleset_id": 1, "parameters": parameters}
    other = {"type": "update", "ruleset_id": 1, "parameters": {"update_allows_fetch_and_merge": True}}
    parts.github.interfere("/rules/branches/", Response(200, [other, rule]))
    found = api.rule_against_making(REPO, f"ghconv/{'a' * 60}_")
    assert found == (objection and f"says that its name {objection}")


@pytest.mark.parametrize(
    ("request_line", "answer"),
    [("/rules/branches/", Response(403)), ("/rulesets/", Response(404)), ("/rulesets/", Response(200, {}))],
    ids=["no rules", "no ruleset", "no word of bypassing"],
)
def test_a_rule_that_may_not_bind_us_is_left_to_the_push(parts, api, request_line, answer):
    parts.repo.rules["*"] = ["creation"]
    parts.github.interfere(request_line, answer)
    assert api.rule_against_making(REPO, "new") is None
    assert "restricts who may make" in api.rule_against_making(REPO, "new")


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
