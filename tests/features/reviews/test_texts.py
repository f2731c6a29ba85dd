"""A review says "no findings" only of what it has read to a normal end."""

import pytest

from ghconv.domain.threads import LONGEST_TEXT
from ghconv.features.reviews.anchors import anchor_at
from ghconv.features.reviews.findings import Finding, FindingState, Ledger, Review, Unread
from ghconv.features.reviews.inbox.upkeep import title_and_body
from ghconv.features.reviews.texts import (
    from_text,
    held_findings,
    not_read,
    notice_text,
    review_report,
    where_to_read,
)
from tests.support.values import a_repo, a_thread, some_settings

LOCK = Unread("uv.lock", "a lock file")
BROKEN = Unread("a.py", "the model failed", "broken off")
LOST = Unread("a.py", "a finding there could not be recorded", "lost finding")


@pytest.mark.parametrize(
    ("planned", "unread", "held", "report"),
    [
        ("a.py", [], 0, "I reviewed abcdef0 and have no findings to hold."),
        ("a.py", [], 2, "I reviewed abcdef0 and am holding 2 findings for a person to read."),
        ("", [], 0, "I could review nothing of abcdef0, since it changes no file."),
        ("", [LOCK], 0, "I could review nothing of abcdef0. It counts as not reviewed."),
        (
            "a.py",
            [BROKEN],
            1,
            "I could review nothing of abcdef0 to the end, but am holding 1 finding for a person to read. "
            "It counts as not reviewed.",
        ),
        ("a.py b.py", [BROKEN], 0, "I reviewed only 1 file of abcdef0 and found nothing there."),
        ("a.py", [LOST], 0, "I reviewed 1 file of abcdef0 and could not record what I found."),
    ],
)
def test_how_a_review_is_summed_up(planned, unread, held, report):
    review = Review(
        sha="abcdef012", parts=(), unread=tuple(unread), digests=dict.fromkeys(planned.split(), "")
    )
    summary, _, rest = review_report(review, held, "").partition("\n\n")
    assert summary == report
    assert rest == not_read(unread)


def test_what_was_not_read_is_named_with_its_reason():
    assert not_read([LOCK, LOST]) == (
        "Not read: `uv.lock` (a lock file).\n\nNeeds a look: `a.py` (a finding there could not be recorded)."
    )


def test_only_so_many_files_are_named():
    assert not_read([LOCK] * 103).endswith(", and 3 more, named by `ghconv reviews show`.")


@pytest.mark.parametrize(
    ("private", "settings", "where"),
    [
        (False, {}, ": `ghconv"),
        (True, {}, ": the command `/findings`, or `ghconv"),
        (False, {"review_inbox": "acme/inbox"}, ": the review inbox, or `ghconv"),
    ],
)
def test_where_findings_can_be_read(private, settings, where):
    pull = a_thread(repo=a_repo(private=private))
    assert where_to_read(pull, some_settings(**settings)).startswith(where)


def fifty_long_findings():
    facts = {"sha": "a" * 40, "path": "long.py", "severity": "high", "suggestion": None, "key": ""}
    anchor, body = anchor_at([f"value = {'x' * 400}"], 1, 1), "word " * 790
    findings = (Finding(id=n, anchor=anchor, body=body, state=FindingState.HELD, **facts) for n in range(50))
    return Ledger(1, a_thread(), tuple(findings), None)


def test_long_findings_share_the_room():
    text = held_findings(fifty_long_findings(), "https://github.com", 7_200, [])
    assert text.count("### Finding ") == 10
    assert len(text) <= 7_200


def test_fifty_long_findings_fit_in_one_issue_of_an_inbox():
    _, body = title_and_body(fifty_long_findings(), some_settings(), "helper")
    assert body.count("### Finding ") == 50
    assert len(body) <= LONGEST_TEXT


def test_an_edited_text_is_split_into_its_body_and_its_suggestion():
    assert from_text("Why.\n\n```suggestion\nx = 1\n```\n") == ("Why.", "x = 1")
    assert from_text("Why.\n") == ("Why.", None)


def test_a_review_whose_findings_are_settled_does_not_say_that_it_had_none():
    review = Review(sha="abcdef012", parts=(), unread=(), digests={"a.py": ""})
    assert review_report(review, 0, "", settled=True) == "I reviewed abcdef0 and hold no more findings."


def test_the_notice_of_a_forgotten_review_says_so():
    assert notice_text(Ledger(1, a_thread(), (), None), "").startswith("I have erased what I remembered")
