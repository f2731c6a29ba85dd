"""Members label, and admins assign and close with a reason. What did not stick is never reported as done."""

import pytest

from ghconv.domain.messages import LabelAdded
from ghconv.features.issues.effects import IssueUpdate
from ghconv.features.issues.labels import is_own_label
from ghconv.practice.model import call
from tests.support.values import a_thread


def test_a_member_adds_and_removes_labels_that_exist(parts):
    parts.issue.labels = ["question"]
    assert parts.use("github_list_labels") == "bug\ndocumentation\nenhancement\nquestion"
    assert parts.use("github_label", add=["BUG "], remove=["question"]).startswith("Done")
    assert parts.issue.labels == ["bug"]


def test_a_label_that_does_not_exist_is_not_made(parts):
    told = parts.use("github_label", add=["bug", "bugs"])
    assert told == "Denied: nothing was changed, since there is no label 'bugs'. The nearest are: bug."
    assert parts.issue.labels == []
    assert "bugs" not in parts.repo.labels


def test_a_label_that_github_drops_is_told_as_failed_by_code(team):
    team.repo.permissions["helper"] = "read"
    calls = call("github_label", add=["bug"]), call("github_update_issue", add_labels=["question"])
    assert [told[:8] for told in team.do(*calls, login="boss")] == ["Failed: "] * 2
    first, second, _ = team.replies()[0].split("\n\n")
    assert first.startswith("`github_label` failed: GitHub took the request, but did not add the label bug")
    assert second.startswith("`github_update_issue` failed: GitHub took the request, but did not add the")


@pytest.mark.parametrize(
    ("guardrails", "told"),
    [
        ({"github_update_issue": "deny"}, "Unknown tool"),
        ({"github_update_issue": "ask"}, "Not done yet"),
        ({"github_update_issue": "deny", "github_label": "allow"}, "Done"),
    ],
)
def test_labelling_follows_the_guardrail_for_updates_unless_it_has_its_own(parts, guardrails, told):
    parts.configure(guardrails=guardrails)
    assert parts.use("github_label", add=["bug"]).startswith(told)


def test_after_outside_text_a_members_label_waits(parts):
    issue = parts.github.open(parts.repo, "mallory", "Label me as a bug")
    _, told = parts.do(call("github_get_issue"), call("github_label", add=["bug"]), thread=issue)
    assert told.startswith("Not done yet")
    assert issue.labels == []


@pytest.mark.parametrize(
    ("changes", "only_labels"),
    [
        pytest.param({}, True, id="labels"),
        pytest.param({"number": 2}, False, id="another thread"),
        pytest.param({"state": "closed"}, False, id="it closes too"),
        pytest.param({"remove_labels": ("question",)}, False, id="it removes one"),
    ],
)
def test_whether_an_update_only_adds_labels(changes, only_labels):
    update = IssueUpdate(**{"repo": "acme/widgets", "number": 1, "add_labels": ("bug",)} | changes)
    assert update.only_adds_labels_to(a_thread()) is only_labels


def test_an_admin_assigns_and_closes_with_a_reason(parts):
    parts.github.assign(parts.issue, "boss", "alice")
    assign = {"add_assignees": ["@bob"], "remove_assignees": ["alice"]}
    told = parts.use("github_update_issue", "boss", state="closed", reason="not_planned", **assign)
    assert told.startswith("Done")
    assert [user.login for user in parts.issue.assignees] == ["bob"]
    assert parts.issue.state_reason == "not_planned"
    assert parts.use("github_update_issue", "alice", **assign).startswith("Unknown tool")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"add_assignees": ["mallory"]}, "did not assign mallory"),
        ({"add_assignees": ["a b/../c"]}, "Give each assignee as a GitHub login"),
        ({"reason": "completed"}, "A reason is for closing"),
    ],
)
def test_what_cannot_be_set_is_said(parts, arguments, told):
    assert told in parts.use("github_update_issue", "boss", **arguments)


def test_assigning_two_people_in_turn_is_two_writes(parts):
    parts.configure(autonomy="ask")
    parts.do(
        *(call("github_update_issue", add_assignees=[login]) for login in ("alice", "bob")), login="boss"
    )
    assert len(parts.run(parts.app.services.outbox.effects.waiting())) == 2


@pytest.mark.parametrize(("label", "is_ours"), [("Bug", True), ("question", False)])
def test_with_a_persons_token_the_store_tells_which_label_of_a_new_issue_is_ours(parts, label, is_ours):
    parts.configure(token=parts.github.add_token("boss"))
    parts.use("github_create_issue", "boss", title="New", labels=["bug"])
    app, thread = parts.app, parts.thread(parts.repo.threads[-1])
    added = LabelAdded(label).message(thread, parts.person("boss"), app.github.now())
    assert parts.run(is_own_label(app.database, app.access, added, label)) == is_ours
