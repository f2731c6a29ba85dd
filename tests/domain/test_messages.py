from dataclasses import replace

import pytest

from ghconv.domain.messages import (
    KINDS_THAT_SET_OFF_RULES,
    Assigned,
    CiFailed,
    ClosedOrReopened,
    Commented,
    CommentRef,
    Deleted,
    Edited,
    Hint,
    Kind,
    LabelAdded,
    MadeReady,
    Opened,
    Pushed,
    ReviewLabelAdded,
    Revision,
    Scheduled,
    WorkflowFailed,
    comment_at,
    comment_with_key,
)
from ghconv.domain.people import Person
from ghconv.engine.events import Events
from tests.support.values import MORNING, a_message, a_repo, a_thread

THREAD = a_thread(repo=a_repo(id=5), number=7)
AUTHOR = Person("alice", 11)
RUN = "https://example.test/run/1"
AT = "5/7@1793772605"

# The released code has computed these keys. Stores hold them, and markers on GitHub are made from them.
TEXTS_AND_CLOSINGS = [
    ("opened", "Text", Opened(), "opened:5/7"),
    ("comment", "Hi", Commented(), "comment:42"),
    ("review", "Hi", Commented(), "review:42"),
    ("review_comment", "Hi", Commented(), "review_comment:42"),
    ("discussion_comment", "Hi", Commented(), "discussion_comment:42"),
    ("closed", "", ClosedOrReopened(), f"closed:{AT}"),
    ("reopened", "", ClosedOrReopened(), f"reopened:{AT}"),
]
ACTS = [
    ("labeled", "Needs Review", ReviewLabelAdded("Needs Review"), "labeled:5/7:11:needs review"),
    ("label_added", "Needs Repro", LabelAdded("Needs Repro"), f"label_added:{AT}:11:0ea118"),
    ("assigned", "Helper", Assigned("Helper"), f"assigned:{AT}:11:e81d3b"),
    ("ready_for_review", "", MadeReady(), f"ready_for_review:{AT}:11:e3b0c4"),
    ("pushed", "Abc123", Pushed("Abc123"), f"pushed:{AT}:Abc123"),
    (
        "workflow_failed",
        "abc123 fork:Main",
        WorkflowFailed("abc123", "fork:Main"),
        f"workflow_failed:{AT}:11:1caab9",
    ),
    ("workflow_failed", "abc123 ", WorkflowFailed("abc123"), f"workflow_failed:{AT}:11:1fd52d"),
    ("ci_failed", "abc123", CiFailed("abc123"), f"ci_failed:{AT}:11:1fd52d"),
    ("ci_failed", "abc123 main", CiFailed("abc123", "main"), f"ci_failed:{AT}:11:41acf0"),
    ("ci_failed", "", CiFailed(""), f"ci_failed:{AT}:11:63e3b6"),  # It was forgotten.
    ("scheduled", "weekly", Scheduled("weekly"), f"scheduled:{AT}:11:8850ec"),
    ("hint", '{"about":"acts"}', Hint('{"about":"acts"}'), "hint:5/7:9e5bdbac4ba7c1c7"),
]
REVISIONS = [
    ("edited", "comment", Edited("comment:42", "d1g3st", False), "edited:comment:42@1793772605:11:d1g3st"),
    ("edited", "opened", Edited("opened:5/7", "d1g3st", False), "edited:opened:5/7@1793772605:11:d1g3st"),
    ("deleted", "review_comment", Deleted("review_comment:42", False), "deleted:review_comment:42"),
    ("deleted", "opened", Deleted("opened:5/7", True), "deleted:opened:5/7"),
]


def stored(kind, body="", revision=None):
    return a_message(body, kind=Kind(kind), id=42, thread=THREAD, author=AUTHOR, url=RUN, revision=revision)


EVERY_KIND = [
    *((stored(kind, body), what, key) for kind, body, what, key in (*TEXTS_AND_CLOSINGS, *ACTS)),
    *((stored(kind, "", Revision(Kind(of), "d1g3st")), what, key) for kind, of, what, key in REVISIONS),
]


@pytest.mark.parametrize(("message", "what", "key"), EVERY_KIND, ids=[key for *_, key in EVERY_KIND])
def test_each_kind_has_its_type_and_its_key(message, what, key):
    assert message.what == what
    assert message.key == key


def test_no_kind_is_missing_from_that_table():
    assert {message.kind for message, *_ in EVERY_KIND} == set(Kind)


@pytest.mark.parametrize(("kind", "body", "act", "key"), ACTS, ids=[key for *_, key in ACTS])
def test_an_act_is_stored_in_the_same_columns_as_ever(kind, body, act, key):
    assert act.message(THREAD, AUTHOR, MORNING, RUN) == replace(stored(kind, body), id=THREAD.number)


@pytest.mark.postgres
async def test_each_kind_comes_back_from_the_store_as_it_went_in(store):
    await Events(store).append_many([message for message, *_ in EVERY_KIND], "sweep")
    found = await Events(store).with_keys([key for *_, key in EVERY_KIND])
    assert {event.key: event.message.what for event in found} == {key: what for _, what, key in EVERY_KIND}


def test_which_kinds_can_set_off_rules():
    expected = "opened labeled label_added assigned ready_for_review pushed ci_failed scheduled"
    assert set(KINDS_THAT_SET_OFF_RULES) == set(expected.split())


@pytest.mark.parametrize(
    ("page", "comment"),
    [
        ("issues/1#issuecomment-5", CommentRef(Kind.COMMENT, 5)),
        ("discussions/1#discussioncomment-5", CommentRef(Kind.DISCUSSION_COMMENT, 5)),
        ("pull/1#discussion_r5", CommentRef(Kind.REVIEW_COMMENT, 5)),
        ("pull/1#pullrequestreview-5", CommentRef(Kind.REVIEW, 5)),
        ("pull/1/files#r5", CommentRef(Kind.REVIEW_COMMENT, 5)),
        ("pulls/1/files#issuecomment-5", CommentRef(Kind.REVIEW_COMMENT, 5)),
        ("issues/1#event-5", None),
        ("issues/1", None),
    ],
)
def test_the_comment_that_a_link_points_at(page, comment):
    assert comment_at(f"https://github.com/acme/widgets/{page}") == comment


def test_a_stored_key_names_its_comment():
    assert comment_with_key("review_comment:42") == CommentRef(Kind.REVIEW_COMMENT, 42)
    assert comment_with_key("opened:5/7") is None
