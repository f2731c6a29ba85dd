"""Members label, and admins assign and close with a reason. What did not stick is never reported as done."""

import pytest

from ghconv.practice.model import call


def test_a_member_adds_and_removes_labels_that_exist(team):
    team.issue.labels = ["question"]
    assert team.use("github_list_labels") == "bug\ndocumentation\nenhancement\nquestion"
    assert team.use("github_label", add=["BUG "], remove=["question"]).startswith("Done")
    assert team.issue.labels == ["bug"]


def test_a_label_that_does_not_exist_is_not_made(team):
    told = team.use("github_label", add=["bug", "bugs"])
    assert told == "Denied: nothing was changed, since there is no label 'bugs'. The nearest are: bug."
    assert (team.issue.labels, "bugs" in team.repo.labels) == ([], False)


@pytest.mark.parametrize("tool", ["github_label", "github_update_issue"])
def test_a_label_that_github_drops_is_told_as_failed_by_code(team, tool):
    team.repo.permissions["helper"] = "read"
    team.script(call(tool, **{"add" if tool == "github_label" else "add_labels": ["bug"]}), then="Labelled!")
    team.ask("boss", "@helper label it")
    assert team.model.prompts[-1].results[0].startswith("Failed: ")
    assert team.replies()[0].startswith(
        f"`{tool}` failed: GitHub took the request, but did not add the label bug"
    )


@pytest.mark.parametrize(
    ("guardrails", "told"),
    [
        ({"github_update_issue": "deny"}, "Unknown tool"),
        ({"github_update_issue": "ask"}, "Not done yet"),
        ({"github_update_issue": "deny", "github_label": "allow"}, "Done"),
    ],
)
def test_labelling_follows_the_guardrail_for_updates_unless_it_has_its_own(team, guardrails, told):
    team.configure(guardrails=guardrails)
    assert team.use("github_label", add=["bug"]).startswith(told)


def test_after_outside_text_a_members_label_waits(team):
    issue = team.github.open(team.repo, "mallory", "Label me as a bug")
    assert (team.use("github_label", thread=issue, add=["bug"])[:12], issue.labels) == ("Not done yet", [])


def test_an_admin_assigns_and_closes_with_a_reason(team):
    team.github.assign(team.issue, "boss", "alice")
    assign = {"add_assignees": ["@bob"], "remove_assignees": ["alice"]}
    assert team.use("github_update_issue", "boss", state="closed", reason="not_planned", **assign).startswith(
        "Done"
    )
    assert ([user.login for user in team.issue.assignees], team.issue.state_reason) == (
        ["bob"],
        "not_planned",
    )
    assert team.use("github_update_issue", "alice", **assign).startswith("Unknown tool")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"add_assignees": ["mallory"]}, "did not assign mallory"),
        ({"add_assignees": ["a b/../c"]}, "Give each assignee as a GitHub login"),
        ({"reason": "completed"}, "A reason is for closing"),
    ],
)
def test_what_cannot_be_set_is_said(team, arguments, told):
    assert told in team.use("github_update_issue", "boss", **arguments)


def test_assigning_two_people_in_turn_is_two_writes(team):
    team.configure(autonomy="ask")
    team.do(*(call("github_update_issue", add_assignees=[login]) for login in ("alice", "bob")), login="boss")
    assert len(team.approvals()) == 2
