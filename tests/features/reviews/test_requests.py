"""What starts a review: its label, a command, or a member's plain words."""

import pytest

from ghconv.practice.model import call
from tests.support.commands import hear, order
from tests.support.reviews import THREAD, THREE_FINDINGS, finds, propose_division

pytestmark = pytest.mark.postgres


def test_three_labels_at_opening_and_any_repeat_give_one_review(team):
    team.cli("sweep")
    finds(team)
    pull = team.github.propose(team.repo, "bob", "A", {"a": "b"}, labels=["bug", "AI-Review", "docs"])
    assert team.hear() == [202, 204, 202, 204]
    for login in ("bob", "alice"):
        team.github.label(pull, login, "ai-review")
    team.hear()
    team.cli("sweep")
    assert len(team.model.prompts) == 1
    (reply,) = team.replies(pull)
    assert "no findings" in reply


def test_labels_that_start_nothing(team, later):
    pull = propose_division(team)
    finds(team)
    team.github.label(pull, "alice", "ai-review")
    team.github.take_hooks()
    later(seconds=2)
    team.cli("sweep")
    team.github.label(team.issue, "alice", "ai-review")
    team.github.label(pull, "labeler[bot]", "ai-review")
    team.github.set_state(closed := team.github.propose(team.repo, "bob", "B", {}), "bob", "closed")
    team.github.label(closed, "alice", "ai-review")
    team.hear()
    team.cli("sweep")
    assert team.model.prompts == []
    assert team.writes() == []
    team.github.label(pull, "bob", "ai-review")
    team.hear()
    assert len(team.replies(pull)) == 1


def test_a_member_can_ask_in_plain_words_and_the_review_is_told_them(team):
    pull = propose_division(team)
    finds(team, *THREE_FINDINGS)
    review = team.model.script

    def script(prompt):
        if "report_finding" in prompt.tools:
            return review(prompt)
        return "On it." if prompt.results else call("start_review")

    team.model.script = script
    team.ask("alice", "@helper /review look at the zeros", pull)
    assert "holding 3" in team.replies(pull)[-1]
    assert "look at the zeros" in team.model.prompts[-1].text


def test_a_visitor_cannot(parts):
    parts.configure(allowed_senders=["*"])
    assert parts.use("start_review", "mallory", propose_division(parts)).startswith("Unknown tool")


def test_a_review_beside_a_question_is_done_too_and_is_told_the_comment(team):
    pull = propose_division(team)
    finds(team)
    team.ask("alice", "@helper /review\nlook at locking\n\n@helper what is x?", pull)
    answer, review = team.replies(pull)
    assert "what is x?" in answer
    assert review.startswith("I reviewed")
    assert "look at locking" in team.model.prompts[-1].text


def test_a_closed_pull_request_is_not_reviewed(parts):
    parts.github.set_state(pull := propose_division(parts), "bob", "closed")
    assert order(parts, "/review", pull) == "I review only open pull requests."


@pytest.mark.sqlite_only
def test_a_request_that_was_answered_starts_no_review_in_a_store_that_has_lost_it(parts, cli):
    parts.github.set_state(pull := propose_division(parts), "bob", "closed")
    parts.say("bob", "@helper /review", pull)
    hooks = parts.github.take_hooks()
    hear(parts, hooks)
    parts.close()
    (parts.state / "ghconv.db").unlink()
    parts.github.set_state(pull, "bob", "open")
    hear(parts, hooks)
    assert parts.replies(pull) == ["I review only open pull requests."]
    messages = cli("sessions", "show", THREAD, "--json").json["messages"]
    assert [each["state"] for each in messages if each["verdict"] == "answer"] == ["done"]
