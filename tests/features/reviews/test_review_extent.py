"""Wherever a review is shown, it says how much of the change it has read."""

import pytest

from ghconv.features.reviews.findings import MOST_FINDINGS
from ghconv.practice.model import call
from standins.model import ended
from tests.support.ruled import ON_OPEN, ON_PUSH

pytestmark = pytest.mark.postgres


def test_a_review_that_read_nothing_says_not_reviewed_everywhere_until_one_has(ruled):
    ruled.repo.private = True
    ruled.rules(ON_OPEN)
    ruled.model.script = lambda _: ""
    pull = ruled.propose()
    assert "not reviewed" in ruled.replies(pull)[0]
    ruled.ask("alice", "@helper /findings", pull)
    assert "not reviewed" in ruled.replies(pull)[-1]
    assert "not reviewed" in ruled.cli("reviews", "show", "acme/widgets#2").out
    assert ruled.cli("reviews", "show", "acme/widgets#2", "--json").json["extent"] == "not reviewed"
    assert "not reviewed" in ruled.cli("status").out
    assert ruled.cli("rules", "try", "acme/widgets#2", "--json").json[0]["extent"] == "not reviewed"
    assert ruled.cli("reviews", "run", "acme/widgets#2").code == 1
    ruled.finds()
    ruled.later(seconds=2)
    assert ruled.cli("reviews", "run", "acme/widgets#2").code == 0
    assert "have no findings" in ruled.replies(pull)[0]
    assert ruled.problems() == []


def test_the_inbox_says_that_the_latest_commit_was_not_reviewed(ruled):
    inbox = ruled.github.add_repo("acme/inbox", private=True, helper="write")
    ruled.rules(ON_OPEN, ON_PUSH, review_inbox="acme/inbox")
    ruled.finds(("new.py", 1, "It divides by zero."))
    pull = ruled.propose()
    ruled.model.script = lambda _: ended("content_filter")
    ruled.push(pull, {"new.py": "x = 2\n"})
    assert f"{pull.head_sha[:7]} was not reviewed" in inbox.threads[0].body


def test_a_review_that_reaches_its_limit_of_findings_does_not_pass_for_whole(ruled):
    ruled.rules(ON_OPEN)
    ruled.finds(*(("a.py", n + 1, f"Fault {n}.") for n in range(MOST_FINDINGS + 1)))
    lines = "".join(f"value_{n} = {'x' * 500}\n" for n in range(MOST_FINDINGS + 1))
    pull = ruled.propose({"a.py": lines, "b.py": lines.replace("value", "other")})
    (notice,) = ruled.replies(pull)
    assert f"`b.py` (the review reached its limit of {MOST_FINDINGS} findings)" in notice
    assert len(ruled.findings(pull)) == MOST_FINDINGS


def test_the_model_is_shown_both_ends_of_a_findings_range(ruled):
    ruled.rules(ON_OPEN)
    finding = call("report_finding", path="a.py", start_line=1, line=2, severity="low", body="Both.")
    ruled.script(finding, then="Done.")
    ruled.propose({"a.py": "a = 1\nb = 2\n"})
    assert 'start_line="1" line="2"' in ruled.model.prompts[-1].results[0]


def test_trying_the_rules_reviews_a_commit_once_for_all_that_ask(ruled):
    ruled.propose()
    ruled.rules(ON_OPEN, ON_PUSH | {"do": "/review Look at locking."})
    ruled.finds()
    trials = ruled.cli("rules", "try", "acme/widgets#2", "--json").json
    assert [trial["extent"] for trial in trials] == ["reviewed", "reviewed"]
    (prompt,) = ruled.model.prompts
    assert "Look at locking." in prompt.text
