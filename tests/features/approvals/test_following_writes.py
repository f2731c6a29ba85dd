"""A write that rests on another goes out only after that one, and everyone is told how it went."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import together
from tests.features.coding.test_pull_requests import MEND, propose, remark
from tests.support.team import committing

pytestmark = pytest.mark.postgres

ALWAYS = float("inf")
OPEN = call("github_create_pull_request", head="ghconv/fix", title="Fix")


def in_one_response(team, *calls, thread=None):
    team.model.script = lambda prompt: "Done." if prompt.results else together(*calls)
    team.ask("alice", "@helper go", thread)
    return team.model.prompts[-1].results


@pytest.mark.parametrize(
    ("settings", "first"),
    [
        pytest.param({}, [MEND, call("github_commit", message="Fix", branch="main")], id="a wrong branch"),
        pytest.param({}, [MEND, call("github_commit")], id="a wrong argument"),
        pytest.param({"guardrails": {"github_commit": "deny"}}, [MEND, *committing({})], id="a guardrail"),
        pytest.param({}, [call("edit_file", path="new.py", old="absent", new="x")], id="a refused edit"),
    ],
)
def test_fixed_is_not_posted_after_a_refusal_in_the_same_response(team, settings, first):
    team.configure(**settings)
    pull = propose(team)
    reply = call("github_reply_to_review", comment_id=remark(team, pull, "A typo").id, body="Fixed")
    assert "did not go through" in in_one_response(team, *first, reply, thread=pull)[-1]
    assert len(pull.review_comments) == 1


@pytest.mark.parametrize("comes_first", [True, False])
def test_fixed_is_not_posted_while_the_change_is_in_no_commit(team, comes_first):
    pull = propose(team)
    reply = call("github_reply_to_review", comment_id=remark(team, pull, "A typo").id, body="Fixed")
    refused = call("github_commit", message="Fix", branch="main")
    team.do(MEND, *([reply, refused] if comes_first else [refused, reply]), thread=pull)
    assert len(pull.review_comments) == 1


def test_a_commit_does_not_follow_a_command_whose_changes_were_undone(sandboxed):
    stopped = call("run", command="echo fix > b; yes")
    writing, commit = committing({"a": "b"})
    assert "run did not go through" in in_one_response(sandboxed, writing, stopped, commit)[-1]


def test_a_read_that_fails_holds_up_no_write(team):
    reading = call("github_get_file", path="absent")
    assert in_one_response(team, reading, call("github_create_issue", title="New"))[-1].startswith("Done")


def test_a_pull_request_is_not_opened_on_a_head_that_nobody_was_shown(team):
    team.repo.git.push("ghconv/fix", {"a": "b"})
    team.do(OPEN)
    assert f"head_at: {team.repo.git.branches['ghconv/fix']}" in team.replies()[0]
    team.repo.git.push("ghconv/fix", {"a": "unseen"})
    assert "ghconv/fix was pushed to since this was asked for" in team.approve_all()
    assert len(team.repo.threads) == 1


def test_a_pull_request_is_not_opened_after_a_push_on_top_of_its_commit(team):
    team.do(*committing({"a": "b"}), OPEN)
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    team.repo.git.push("ghconv/fix", {"a": "unseen"})
    assert "was pushed to since" in team.approve_all()


def test_a_pull_request_is_not_opened_without_its_commit_on_a_branch_that_exists(team):
    team.repo.git.push("ghconv/fix", {"earlier": "x"})
    team.do(*committing({"a": "b"}), OPEN)
    team.ask("bob", f"@helper /deny {team.approvals()[0]['id']}")
    assert "the commit that it was to follow was not made" in team.approve_all()


def test_a_pull_request_waits_for_the_commit_that_took_the_place_of_its_own(team, later):
    team.do(*committing({"a": "b"}), OPEN)
    team.do(*committing({"c": "d"}))
    team.github.interfere("POST .*/git/refs", Response(503))
    team.ask("bob", f"@helper /approve {' '.join(row['id'] for row in team.approvals())}")
    later(minutes=2)
    team.work()
    assert team.replies()[-1].count("is done") == 2


def test_the_model_is_told_that_a_commit_was_replaced(team):
    team.do(*committing({"a": "b"}))
    team.do(*committing({"c": "d"}))
    team.do()
    assert "which waited for approval, is now replaced." in team.model.prompts[-1].text


@pytest.mark.parametrize(
    ("merged", "told"), [(True, "merged this pull request"), (False, "closed this thread")]
)
def test_the_model_is_told_whether_a_pull_request_was_merged(team, merged, told):
    pull = propose(team)
    pull.merged = merged
    team.github.set_state(pull, "bob", "closed")
    team.hear()
    team.do(thread=pull)
    assert f"bob {told}." in team.model.prompts[-1].text


def test_a_pull_request_from_a_discussion_does_not_promise_to_close_it(team):
    team.repo.has_discussions = True
    discussion = team.github.discuss(team.repo, "alice", "An idea", "Text")
    body = f"Fixes #{discussion.number}"
    opening = call("github_create_pull_request", head="ghconv/fix", title="Fix", body=body)
    team.script(*committing({"a": "b"}), opening, then="Done.")
    team.github.answer(discussion, "alice", "@helper go")
    team.hear()
    assert body not in team.cli("approvals", "show", team.approvals()[1]["id"]).out


def test_a_read_that_fails_before_an_approved_write_costs_seconds_and_not_a_minute(team, later):
    team.do(*committing({"a": "b"}), OPEN)
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    team.github.interfere("GET .*/commits", Response(502))
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    assert len(team.repo.threads) == 1
    later(seconds=3)
    team.work()
    assert "`github_create_pull_request`" in team.replies()[-1]


def test_an_approval_whose_write_is_denied_on_its_way_is_answered_at_once(team):
    team.do(*committing({"a": "b"}))
    approval = team.approvals()[0]["id"]
    team.github.interfere("GET .*/branches/", Response(502))
    team.ask("bob", f"@helper /approve {approval}")
    team.ask("alice", f"@helper /deny {approval}")
    assert team.replies()[-1] == f"Cannot approve: {approval} is denied already."


def test_an_approval_that_gives_up_says_that_its_write_is_still_on_its_way(team, later):
    pull = team.github.propose(team.repo, "alice", "A change", {"b": "c"})
    team.do(*committing({"a": "b"}), thread=pull)
    team.github.interfere("GET .*/branches/", Response(502), times=ALWAYS)
    team.ask("bob", "@helper /approve", pull)
    # The command needs this list, and a comment can be posted without it.
    team.github.interfere("GET .*/reviews$", Response(502), times=ALWAYS)
    for minutes in (2, 5, 25 * 60):
        later(minutes=minutes)
        team.work()
    assert "`github_commit` is still on its way" in team.replies(pull)[-1]
