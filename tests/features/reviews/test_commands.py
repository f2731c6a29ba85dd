"""A member can read, dismiss and publish findings from a comment."""

import pytest

from ghconv.practice.loopback import Response
from tests.support.commands import hear, order
from tests.support.reviews import (
    THREE_FINDINGS,
    finding,
    findings_of,
    finds,
    propose_division,
    review,
    states_of,
)

pytestmark = pytest.mark.postgres


def test_findings_are_shown_only_in_a_private_repository(parts, reviewed):
    assert order(parts, "/findings", reviewed).startswith("This repository is public, so I do not show")
    parts.repo.private = True
    shown = order(parts, "/findings", reviewed)
    for part in ("### Finding 2", "value_12 = compute(12)", "Xunused", "`@helper /dismiss 1`"):
        assert part in shown


def test_findings_are_not_sent_if_the_repository_is_made_public_while_they_wait(parts, later, reviewed):
    parts.repo.private = True
    parts.github.interfere("POST .*/comments$", Response(503))
    order(parts, "/findings", reviewed)
    parts.repo.private = False
    later(minutes=2)
    hear(parts)
    assert "Xdivides" not in "".join(parts.replies(reviewed))


def test_findings_never_reach_a_turn_through_the_command(team):
    team.repo.private = True
    pull = propose_division(team)
    finds(team, *THREE_FINDINGS)
    team.ask("bob", "@helper /review", pull)
    team.script(then="@helper /findings")
    team.ask("bob", "@helper /findings\n@helper and what do you think?", pull)
    team.hear()
    assert "I did not run `/findings`" in team.replies(pull)[-1]
    assert "Xdivides" not in "".join(team.replies(pull))
    assert "Xdivides" not in team.model.prompts[-1].text


def test_an_issue_has_no_findings_and_no_review(parts):
    assert order(parts, "/findings") == "Only a pull request has findings."
    assert order(parts, "/review") == "I review only open pull requests."


@pytest.mark.parametrize(
    ("text", "states", "said"),
    [
        ("/dismiss 2", "held dismissed held", "Dismissed finding 2. I am still holding 2 findings."),
        ("/dismiss all", "dismissed dismissed dismissed", "Nothing is held now."),
        ("/publish\n@helper /dismiss 1 3", "dismissed published dismissed", "Dismissed findings 1, 3."),
    ],
)
def test_what_is_settled(parts, reviewed, text, states, said):
    assert said in order(parts, text, reviewed)
    assert states_of(parts, reviewed) == states.split()


def test_what_settles_nothing_is_told_the_right_way(parts, reviewed):
    replies = {
        "/dismiss": "Name them, as in `/dismiss 1`",
        "/dismiss 2 9": "There is no finding 9, so nothing was dismissed.",
        "/publish 1 9": "I am holding findings 1, 2, 3.",
        "/approve": "To post the held findings, write `/publish`.",
        "/status": "- Findings held: 3",
    }
    for text, said in replies.items():
        assert said in order(parts, text, reviewed)
    assert "cannot start work" in order(parts, "/publish", reviewed, "vera")
    assert states_of(parts, reviewed) == ["held"] * 3


def test_a_bare_publish_does_not_post_what_its_comment_failed_to_drop(parts, reviewed):
    for line in ("/dismiss 2 it is wrong", "/dissmiss 2", "/dismiss 2 9", "/dismiss"):
        assert "I did not run `/publish`" in order(parts, f"/publish\n@helper {line}", reviewed)
    assert states_of(parts, reviewed) == ["held"] * 3


def test_each_publish_in_one_comment_is_answered_for_itself(parts, reviewed):
    reply = order(parts, "/publish 9\n@helper /publish 2", reviewed)
    assert "1 published in" in reply
    assert "Finding 9 is not held" in reply
    assert "Finding 2" not in reply
    assert order(parts, "/dismiss 2", reviewed) == "Finding 2 is published already, so nothing was dismissed."


def test_a_command_does_not_reach_what_was_found_after_it_was_written(parts, later):
    pull = propose_division(parts)
    for text in ("/publish", "/dismiss all", "/dismiss 1"):
        parts.say("alice", f"@helper {text}", pull)
    late = parts.github.take_hooks()
    later(seconds=5)
    review(parts, pull, *THREE_FINDINGS)
    hear(parts, late)
    assert parts.replies(pull) == [
        "There were no held findings to publish when you asked.",
        "There were no held findings to dismiss when you asked.",
        "Finding 1 came after your comment, so nothing was dismissed.",
    ]


def test_a_possible_repeat_is_published_only_by_its_id(parts, cli):
    pull = propose_division(parts)
    review(parts, pull, finding(13, "It is a poor name."))
    order(parts, "/dismiss 1", pull)
    review(parts, pull, finding(13, "This raises ZeroDivisionError."))
    assert "possibly a repeat of 1" in cli("reviews", "show", "acme/widgets#2").out
    cli("reviews", "publish", "acme/widgets#2", "--yes")
    assert "`/publish 2`" in order(parts, "/publish", pull)
    assert pull.reviews == []
    order(parts, "/publish 2", pull)
    assert len(pull.review_comments) == 1


def test_what_was_settled_stays_gone_after_forget(parts, reviewed):
    order(parts, "/dismiss 2\n@helper /publish 1", reviewed)
    order(parts, "/forget", reviewed, "boss")
    assert b"Xunused" not in parts.on_disk()
    assert b"value_13" not in parts.on_disk()
    review(parts, reviewed, *THREE_FINDINGS)
    places = [f"{each.state} at {each.place}" for each in findings_of(parts, reviewed)]
    assert places == ["published at a.py:13", "dismissed at a.py:12", "held at a.py:90"]
