"""The findings that a person chose go out once, as near their code as GitHub allows."""

import pytest

from ghconv.features.reviews.store import Findings
from ghconv.practice.loopback import Response
from ghconv.text.marker import unmarked
from standins.github.server import stored_then
from tests.support.commands import hear, order
from tests.support.reviews import CHANGED, findings_of, states_of, text

pytestmark = pytest.mark.postgres


def test_a_finding_goes_on_its_lines_or_else_into_the_body(parts, reviewed):
    order(parts, "/publish 1 3", reviewed, "alice")
    (review,), (inline,) = reviewed.reviews, reviewed.review_comments
    assert inline.line == 13
    assert unmarked(inline.body) == "**High severity**\n\nXdivides\n\n```suggestion\nvalue_13 = 0\n```"
    assert review.body.startswith("2 findings from an automated review, published as alice asked.")
    assert "`a.py:90`\n\nXfar" in review.body
    assert "Xunused" not in review.body
    assert "#" not in review.body


def test_findings_follow_unchanged_code_and_the_others_are_outdated(parts, reviewed):
    parts.github.push(
        reviewed, {"a.py": text(["import os", *CHANGED[:11], "value_12 = None", *CHANGED[12:]])}
    )
    reply = order(parts, "/publish", reviewed)
    assert "2 published" in reply
    assert "1 outdated" in reply
    places = [f"{each.state} at {each.place}" for each in findings_of(parts, reviewed)]
    assert places == ["published at a.py:14", "outdated at a.py:12", "published at a.py:91"]
    assert [comment.line for comment in reviewed.review_comments] == [14]


@pytest.mark.parametrize(
    "fault",
    [stored_then(Response(502)), Response(502), Response(422, {"message": "Line"})],
    ids=["after", "before", "line"],
)
def test_a_fault_leaves_one_review(parts, later, reviewed, fault):
    parts.github.interfere("POST .*/reviews", fault)
    order(parts, "/publish", reviewed)
    order(parts, "/publish", reviewed)
    later(seconds=61)
    hear(parts)
    (review,) = reviewed.reviews
    assert "".join(each.body for each in (review, *reviewed.review_comments)).count("Xdivides") == 1
    assert states_of(parts, reviewed) == ["published"] * 3


def test_nothing_is_posted_if_all_the_code_has_changed(parts, reviewed):
    parts.github.push(reviewed, {"a.py": "rewritten = True\n"})
    assert "Nothing was published (3 outdated" in order(parts, "/publish", reviewed)
    assert reviewed.reviews == []


def test_a_suggestion_that_would_be_masked_is_left_out(parts, reviewed):
    edit = Findings(parts.app.database).edit(1, 1, "Use the token.", f"key = '{parts.settings['token']}'")
    parts.run(edit)
    order(parts, "/publish 1", reviewed)
    assert unmarked(reviewed.review_comments[0].body) == "**High severity**\n\nUse the token."
