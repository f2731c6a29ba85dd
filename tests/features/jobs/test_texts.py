"""Checks what a job tells its model and the people who watch it."""

from ghconv.practice.model import call
from tests.support.jobs import build, commit


def test_a_bare_order_is_not_the_request_that_the_model_answers(team):
    team.finish()

    assert team.model.prompts[0].question == "Do what this issue asks for."


def test_a_round_is_told_what_members_said_in_the_issue_without_their_bare_commands(team):
    team.finish(words="Keep the old name")
    team.ask("alice", "@helper /status")
    team.will(*commit({"fix.py": "two\n"}))
    team.ci("failure", log="AssertionError")

    assert "Keep the old name" in team.last_prompt()
    assert "@helper /status" not in team.last_prompt()
    assert "Name a new branch" not in team.last_prompt()


def test_the_status_says_that_a_turn_has_asked_for_approval(team):
    issue = team.github.open(team.repo, "mallory", "It fails", "Always.")
    team.finish(thread=issue)

    assert "- Build: asked for approval of `github_commit`" in team.status_comment(issue)


def test_what_a_round_could_not_check_is_still_shown_after_the_next(team):
    team.finish()
    team.will(*commit({"fix.py": "two\n"}), then="I could not run the linter.")
    team.ci("failure", log="Line too long")
    team.will(*commit({"fix.py": "three\n"}))
    team.ci("failure", log="AssertionError")

    assert "**Round 1**\n\nI could not run the linter." in team.status_comment()


def test_the_last_word_says_for_what_a_test_was_changed(team):
    team.finish()
    team.will(*commit({"tests/test_fix.py": "pass\n"}))
    team.ci("failure", log="AssertionError")
    team.ci("success")

    assert "`tests/test_fix.py (new)`: Round 1, for the failure of `test`" in team.replies()[-1]


def test_after_a_plan_the_model_is_told_that_it_can_write(team):
    team.finish(call("say_plan", plan="I will mend it."), words="Plan first")
    team.will(*build())
    team.ask("alice", "@helper go ahead")

    assert "you can write now" in team.last_prompt()


def test_a_round_that_commits_and_replies_to_a_review_takes_one_call_and_posts_no_more(team):
    team.finish()
    team.github.push_to(team.repo, "main", {"pull_request_template.md": "Say why.\n"})
    review = team.github.review(team.pull, "bob", "One remark.")
    remark = team.github.review_comment(review, "Call it three.", "fix.py", 1, "@@")
    reply = call("github_reply_to_review", comment_id=remark.id, body="Renamed.")
    team.will(*commit({"fix.py": "three\n"}), reply, call("final_answer", text="NOTHING"))
    calls_before = len(team.model.prompts)
    team.settle()

    assert len(team.model.prompts) == calls_before + 1
    assert team.pull.review_comments[-1].body.startswith("Renamed.")
    assert team.replies(team.pull) == []
