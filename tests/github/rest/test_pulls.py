"""Pull requests, their diffs and their review threads."""

import pytest

from ghconv.github import GitHubError
from ghconv.practice.loopback import Response

PULL = "acme/widgets#2"


def lanes(parts, pull, count):
    review = parts.github.review(pull, "alice")
    return [parts.github.review_comment(review, "Why?", "a.py", 1, "") for _ in range(count)]


def test_a_lane_on_a_later_page_is_resolved_once(parts, api, pull):
    first, *_, last = lanes(parts, pull, 101)
    first.resolved = True
    for _ in range(2):
        api.resolve_lane(PULL, last.id)
    assert api.resolved_lanes(PULL) == {first.id, last.id}
    assert len(parts.writes()) == 1


@pytest.mark.parametrize("thread", [PULL, "acme/widgets#1"])
def test_only_a_review_threads_first_comment_names_a_lane(parts, api, pull, thread):
    reply = parts.github.reply(lanes(parts, pull, 1)[0], "bob", "Because.")
    with pytest.raises(GitHubError, match="NOT_FOUND"):
        api.resolve_lane(thread, reply.id)


def test_no_graphql_means_no_resolved_lanes_but_an_outage_does_not(parts, api, pull):
    lanes(parts, pull, 1)[0].resolved = True
    parts.github.interfere("graphql", Response(404))
    assert api.resolved_lanes(PULL) == frozenset()
    parts.github.interfere("graphql", Response(502))
    with pytest.raises(GitHubError, match="UNAVAILABLE"):
        api.resolved_lanes(PULL)


def test_an_edit_changes_only_what_is_given(api, pull):
    pull.draft, pull.body = True, "Before"
    edited = api.update_pull(PULL, body="")
    assert edited.body == ""
    assert edited.title == "Change"
    assert edited.draft
    assert [user.login for user in pull.editors] == ["helper"]


def test_a_draft_is_retitled_and_made_ready_once(parts, api, pull):
    pull.draft = True
    ready = api.update_pull(PULL, title="Done", ready=True)
    assert ready.title == "Done"
    assert not ready.draft
    assert not pull.draft
    assert [user.login for user in pull.renamers] == ["helper"]
    assert api.update_pull(PULL, ready=True) == ready
    assert len(parts.writes()) == 2
