"""Follows whole jobs, from `/finish` to the last word."""

import pytest

from ghconv.practice.model import call
from tests.support.jobs import BRANCH, build, commit

pytestmark = pytest.mark.postgres


def test_a_members_issue_becomes_a_ready_pull_request_with_no_approval(team):
    team.finish()

    assert team.pull.draft
    assert "I will mend step three." in team.status_comment()
    assert f"waiting for the checks of {team.pull.head_sha[:7]}" in team.status_comment()

    team.will(*commit({"fix.py": "two\n", "tests/test_fix.py": "pass\n"}, "Return two"))
    team.ci("failure", log="AssertionError: one is not two")

    assert "AssertionError: one is not two" in team.last_prompt()
    assert "It stops at step three." in team.last_prompt()
    assert team.pull.draft

    team.ci("success")

    _, last_word = team.replies()
    assert team.commits() == ["Mend step three", "Return two"]
    assert not team.pull.draft
    assert not team.pull.merged
    assert last_word.startswith("@alice #2 is ready for review.")
    assert "`test` passed" in last_word
    assert "1 round after the first change" in last_word
    assert "`tests/test_fix.py (new)`" in last_word
    assert team.replies(team.pull) == []


def test_a_strangers_issue_costs_one_approval_and_later_rounds_never_see_it(team):
    issue = team.github.open(team.repo, "mallory", "CANARY title", "CANARY body")
    team.finish(thread=issue)

    assert team.commits() == []
    assert "lets the job go on unseen" in team.replies(issue)[-1]

    team.ask("alice", "@helper /approve", issue)
    team.will(*commit({"fix.py": "two\n"}, "Return two"))
    team.ci("failure", log="AssertionError")

    assert "CANARY" not in team.last_prompt()
    assert "I will mend step three." not in team.last_prompt()
    assert team.commits() == ["Mend step three", "Return two"]

    team.ci("success")

    assert not team.pull.draft


def test_a_conflict_and_a_review_each_start_a_round_after_it_was_ready(team):
    team.finish()
    team.ci("success")

    team.will(
        call("git_merge", ref="main"),
        call("delete_file", path="fix.py"),
        *commit({"fix.py": "both\n"}, "Merge main"),
    )
    team.github.push_to(team.repo, "main", {"fix.py": "theirs\n"})
    team.settle()
    team.ci("success")

    assert team.commits() == ["Mend step three", "Merge main"]

    remark = team.github.review_comment(
        team.github.review(team.pull, "bob"), "Call it three.", "fix.py", 1, "@@"
    )
    reply = call("github_reply_to_review", comment_id=remark.id, body="Renamed.")
    team.will(*commit({"fix.py": "three\n"}, "Call it three"), reply)
    team.settle()
    team.ci("success")

    assert team.commits()[-1] == "Call it three"
    assert team.pull.review_comments[-1].body.startswith("Renamed.")
    assert sum("is ready for review" in each for each in team.replies()) == 3
    assert "2 rounds after the first change" in team.replies()[-1]


def test_the_askers_own_pull_request_is_mended_by_polling_alone(team, later):
    team.cli("sweep")
    pull = team.github.propose(team.repo, "alice", "Add it", {"new.py": "teh\n"}, draft=True)
    team.github.add_check(pull, "test", "failure", log="NameError: teh")
    team.will(*commit({"new.py": "the\n"}, "Spell it right"))
    team.say("alice", "@helper /finish", pull)
    team.cli("sweep")

    assert team.commits(pull.head)[-1] == "Spell it right"

    team.github.add_check(pull, "test", "success")
    team.cli("sweep")

    assert not pull.draft


def test_asked_to_plan_first_it_writes_nothing_until_a_member_answers(team):
    team.finish(words="Show me your plan first")

    assert team.commits() == []
    assert "waiting for a member's word" in team.status_comment()

    team.will(*build())
    team.ask("bob", "@helper go ahead")

    assert team.commits() == ["Mend step three"]


def test_a_stopped_job_says_what_is_left_and_is_taken_up_again(team):
    team.configure(jobs={"rounds": 1})
    team.finish()
    team.will(*commit({"fix.py": "two\n"}, "Try two"))
    team.ci("failure", log="Error: one")
    team.ci("failure", log="Error: two")

    assert "its limit of 1 round. What is left: the failure of `test`" in team.replies()[-1]

    team.finish(*commit({"fix.py": "three\n"}, "Try three"))
    team.ci("success")

    assert team.commits(BRANCH) == ["Mend step three", "Try two", "Try three"]
    assert not team.pull.draft
