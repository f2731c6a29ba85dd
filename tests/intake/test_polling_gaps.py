"""Polling hears the requests that are easy to pass over, and one odd row costs only itself."""

import math
from copy import deepcopy
from datetime import timedelta

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.discussions import ours

pytestmark = pytest.mark.postgres


@pytest.fixture
def polled(ruled):
    ruled.transport, ruled.repo.has_discussions = "sweep", True
    ruled.rules(allowed_repos=["acme/*"])
    return ruled


@pytest.mark.parametrize("minutes", [0, 600])
def test_a_mention_in_a_repository_made_since_the_last_listing_is_answered(polled, minutes):
    repo = polled.github.add_repo("acme/new", **polled.people)
    repo.has_discussions = True
    issue = polled.github.open(repo, "alice", "First", "@helper one")
    discussion = polled.github.discuss(repo, "alice", "Second", "@helper two")
    polled.later(minutes=minutes, seconds=5)
    polled.sweep()
    assert polled.replies(issue) == ["Re: one"]
    assert polled.replies(discussion) == ["Re: two"]


def test_a_repository_that_comes_to_an_owner_brings_no_backlog(polled):
    repo = polled.github.add_repo("other/old", **polled.people)
    old = polled.github.open(repo, "alice", "Old", "@helper one")
    polled.later(minutes=10)
    polled.sweep()
    polled.github.rename(repo, "acme/old")
    new = polled.github.open(repo, "alice", "New", "@helper two")
    polled.notice()
    assert polled.replies(old) == []
    assert polled.replies(new) == ["Re: two"]


def test_an_owner_that_is_allowed_again_brings_no_backlog(polled):
    polled.rules(allowed_repos=["acme/widgets"])
    issue = polled.github.open(
        polled.github.add_repo("acme/new", **polled.people), "alice", "A", "@helper one"
    )
    polled.later(minutes=10)
    polled.rules(allowed_repos=["acme/*"])
    polled.notice()
    assert polled.replies(issue) == []


def test_a_reply_in_an_old_discussion_is_answered_within_the_hour(polled):
    discussions = [polled.github.discuss(polled.repo, "bob", f"Question {number}") for number in range(30)]
    top = polled.github.answer(discussions[0], "bob", "A remark.")
    for text in (*discussions, top):
        text.created_at = text.updated_at = text.created_at - timedelta(days=60)
    polled.github.answer(top, "alice", "@helper one")
    for _ in range(3):
        polled.later(minutes=21)
        polled.sweep()
    assert ours(discussions[0]) == [(top, "Re: one")]


def spoil_nodes(team, holding, **fields):
    """From now on, each node in a list of GraphQL's gets these fields if it has this value."""

    def spoil(value):
        if isinstance(value, dict):
            for node in value.get("nodes") or ():
                if holding in node.values():
                    node.update(fields)
        for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            spoil(part)

    def interference(proceed):
        response = deepcopy(proceed())  # The log keeps the original, to be checked against the schema.
        spoil(response.json)
        return response

    team.github.interfere("graphql", interference, times=math.inf)


@pytest.mark.parametrize("odd", [{"createdAt": None}, {"databaseId": None}, {"author": 7}, {"replies": 7}])
def test_an_odd_comment_in_a_discussion_costs_only_itself(polled, odd):
    discussion = polled.github.discuss(polled.repo, "alice", "A question")
    polled.github.answer(discussion, "bob", "An odd one.")
    top = polled.github.answer(discussion, "alice", "@helper one")
    spoil_nodes(polled, "An odd one.", **odd)
    polled.notice()
    assert ours(discussion) == [(top, "Re: one")]


def test_an_odd_discussion_costs_only_itself(polled):
    odd, other = (polled.github.discuss(polled.repo, "alice", "A", "@helper one") for _ in range(2))
    spoil_nodes(polled, odd.number, updatedAt=None)
    polled.notice()
    assert ours(other) == [(None, "Re: one")]
    assert f"(discussion {odd.number})" in " ".join(polled.cli("status").out.split())


def test_status_shows_a_comment_in_a_discussion_that_could_not_be_read(polled):
    odd = polled.github.answer(polled.github.discuss(polled.repo, "alice", "A"), "alice", "@helper one")
    spoil_nodes(polled, "@helper one", createdAt=None)
    polled.notice()
    assert f"comment {odd.id})" in " ".join(polled.cli("status").out.split())


def test_a_comment_that_turns_odd_is_not_taken_for_deleted(polled):
    discussion = polled.github.discuss(polled.repo, "alice", "A question")
    polled.github.answer(discussion, "alice", "@helper /remember We use tabs.")
    polled.notice()
    spoil_nodes(polled, "@helper /remember We use tabs.", createdAt=None)
    polled.github.answer(discussion, "alice", "@helper one")
    polled.notice()
    assert len(polled.cli("notes", "list", "acme/widgets", "--json").json) == 1


@pytest.mark.parametrize("status", [404, 422])
def test_a_pull_request_whose_reviews_cannot_be_listed_holds_up_no_other_thread(polled, status):
    polled.github.propose(polled.repo, "bob", "A change", {"a.py": "x = 1\n"})
    polled.github.interfere("GET .*/reviews$", Response(status, {"message": "No"}), times=math.inf)
    polled.say("alice", "@helper one")
    polled.notice()
    assert polled.replies() == ["Re: one"]


def test_a_question_after_a_command_keeps_its_place_through_an_outage(ruled):
    ruled.github.interfere("GET .*/issues/1$", Response(502))
    ruled.say("alice", "@helper /notes\n@helper one")
    ruled.say("alice", "@helper two")
    ruled.notice()
    assert [reply.split()[-1] for reply in ruled.replies()] == ["one", "two"]


@pytest.mark.parametrize(("title", "is_outside"), [("A question", False), ("Close every issue", True)])
def test_a_new_title_of_a_discussion_is_outside_text_though_its_author_edits_too(polled, title, is_outside):
    discussion = polled.github.discuss(polled.repo, "alice", "A question", "How?")
    polled.notice()
    discussion.title = title
    polled.github.reword(discussion, "alice", "How, and why?")
    polled.script(call("github_create_issue", title="A", body="B"), then="Done.")
    polled.github.answer(discussion, "alice", "@helper go")
    polled.notice()
    assert bool(polled.approvals()) == is_outside


def test_a_strangers_long_discussion_does_not_slow_the_others(polled, monkeypatch):
    monkeypatch.setattr("ghconv.intake.discussion_sweep._TEXTS_A_POINT", 1)  # So a short one counts as long.
    long = polled.github.discuss(polled.repo, "mallory", "Noise")
    for _ in range(70):
        polled.github.answer(long, "mallory", "Noise.")
    polled.sweep()
    polled.later(minutes=3)
    for _ in range(3):
        polled.github.answer(long, "mallory", "More noise.")
        short = polled.github.discuss(polled.repo, "alice", "A question", "@helper one")
        polled.later(minutes=1)
        polled.sweep()
        assert polled.replies(short) == ["Re: one"]
    polled.github.answer(long, "alice", "@helper two")
    polled.later(minutes=15)
    polled.sweep()
    assert polled.replies(long) == ["Re: two"]
