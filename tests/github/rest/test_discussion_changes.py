"""A look finds the discussions in which a text was written or edited, wherever that is."""

from datetime import timedelta

import pytest

from ghconv.domain.clock import now
from ghconv.domain.discussions import Watch

REPO = "acme/widgets"


@pytest.fixture
def discussion(parts, later):
    parts.repo.has_discussions = True
    return parts.github.discuss(parts.repo, "alice", "A question")


@pytest.fixture
def watch(later):
    """Lets some days pass, and returns a watch for what comes after them."""

    def watch(days=0, **more):
        later(days=days, minutes=10)
        since = now().replace(microsecond=0)  # GitHub's times are in whole seconds.
        return Watch(repo=REPO, since=since, recent_since=since - timedelta(days=2), **more)

    return watch


@pytest.mark.parametrize("has_a_reply", [True, False])
def test_a_reply_is_found_on_a_later_page_of_lanes(parts, api, discussion, watch, has_a_reply):
    *_, last = (parts.github.answer(discussion, "bob", "A remark.") for _ in range(5))
    asked = watch()
    if has_a_reply:
        parts.github.answer(last, "alice", "A reply.")
    assert (discussion.number in api.discussion_changes([asked]).changed[REPO]) is has_a_reply


@pytest.mark.parametrize(
    ("more", "is_found"),
    [
        pytest.param(dict, False, id="it is not looked into"),
        pytest.param(lambda: {"numbers": [2]}, True, id="its number is watched"),
        pytest.param(lambda: {"older_since": now() + timedelta(days=1)}, True, id="in a round of old ones"),
    ],
)
def test_a_reply_in_an_old_discussion_is_found_only_if_it_is_sought(
    parts, api, discussion, watch, more, is_found
):
    top = parts.github.answer(discussion, "bob", "A remark.")
    asked = watch(days=3, **more())
    parts.github.answer(top, "alice", "A reply.")
    assert (discussion.number in api.discussion_changes([asked]).changed[REPO]) is is_found


def test_more_than_a_page_of_new_discussions_is_found(parts, api, discussion, watch):
    asked = watch()
    new = {parts.github.discuss(parts.repo, "alice", "Another").number for _ in range(30)}
    assert api.discussion_changes([asked]).changed[REPO] == new


def test_a_repository_whose_discussions_are_off_is_named(api, watch):
    assert api.discussion_changes([watch()]).switched_off == [REPO]


def test_a_repository_that_cannot_be_seen_costs_only_itself(api, discussion, watch):
    asked = watch()
    absent = Watch(repo="acme/absent", since=asked.since, recent_since=asked.since)
    assert api.discussion_changes([absent, asked]).changed.keys() == {REPO}
