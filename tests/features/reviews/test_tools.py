"""What `report_finding` records, and what it tells the model."""

import pytest

from ghconv.features.reviews.store import Findings
from ghconv.practice.model import call
from tests.support.commands import order
from tests.support.reviews import CHANGED, finding, findings_of, propose_division, review, text

GUARDED = """\
def total(price, count):
    n = 0
    if not count:
        return 0
    n += price / count

    return n
"""
NIT, CRASH = "`n` is a poor name for the sum.", "With count 0 this raises ZeroDivisionError."


@pytest.fixture
def pull(parts):
    return parts.github.propose(parts.repo, "bob", "Totals", {"a.py": GUARDED})


def dismiss_the_first(parts):
    assert parts.run(Findings(parts.app.database).dismiss(1, [1], "alice")) == 1


def test_the_model_is_told_of_a_wrong_place_and_the_other_findings_stay(parts, pull):
    parts.github.push(pull, {"a.py": f"{GUARDED}\n"})
    wrong = {
        "no text file b.py": finding(5, CRASH, path="b.py"),
        "has 8 lines": finding(9, CRASH),
        "start_line first": finding(4, CRASH, start_line=5),
        "severity": finding(5, CRASH, severity="huge"),
        "Line 6 of a.py is blank": finding(6, CRASH),
        "Line 8 of a.py is blank": finding(8, CRASH),
        "not both": finding(5, CRASH, suggestion="x", suggest_deletion=True),
    }
    _, *told, _ = review(parts, pull, finding(5, CRASH), *wrong.values(), finding(2, NIT))
    for complaint, result in zip(wrong, told, strict=True):
        assert complaint in result
    assert [each.body for each in findings_of(parts, pull)] == [CRASH, NIT]


def test_the_model_is_shown_both_ends_of_a_findings_range(parts, pull):
    (told,) = review(parts, pull, finding(2, "Both.", start_line=1))
    assert 'start_line="1" line="2"' in told


def test_a_deletion_is_suggested_only_on_purpose(parts, pull):
    _, told = review(
        parts, pull, finding(2, "Unused", suggest_deletion=True), finding(5, CRASH, suggestion="")
    )
    assert "use suggest_deletion" in told
    order(parts, "/publish", pull)
    assert ["```suggestion\n```" in comment.body for comment in pull.review_comments] == [True, False]


def test_no_suggestion_holds_or_replaces_a_mask(parts, pull):
    parts.github.push(pull, {"a.py": f"call('ghp_{'a1B2' * 9}', retries=0)\n"})
    review(parts, pull, finding(1, "Retry", suggestion="call('[redacted]', retries=3)"))
    assert [each.suggestion for each in findings_of(parts, pull)] == [None]
    assert b"a1B2" not in parts.on_disk()


def test_a_review_can_read_the_diff_of_a_file_that_it_skips(parts, pull):
    parts.github.push(pull, {"vendor/lib.py": "vendored = 1\n"})
    calls = call("github_get_diff", path="vendor/lib.py"), call("github_get_diff", page=9)
    vendored, beyond = review(parts, pull, *calls)
    assert "+vendored = 1" in vendored
    assert "no such page" in beyond


def test_only_the_same_point_stays_dismissed(parts, pull):
    review(parts, pull, finding(5, NIT))
    dismiss_the_first(parts)
    parts.github.push(pull, {"a.py": f"import os\n{GUARDED}"})
    review(parts, pull, finding(6, NIT), finding(6, "Call the sum `total`."))
    _, reworded = findings_of(parts, pull)
    assert reworded.repeats == 1


@pytest.mark.parametrize(
    ("files", "reported", "is_new"),
    [
        ({"a.py": [*CHANGED[:12], "", *CHANGED[12:]]}, finding(15, "Text", start_line=12), False),
        ({"a.py": CHANGED[50:], "b.py": CHANGED[:50]}, finding(13, "Text", path="b.py"), False),
        ({"b.py": CHANGED}, finding(13, "Text", path="b.py"), True),
        (
            {"a.py": [*CHANGED[:14], "os.system(text)", *CHANGED[14:]]},
            finding(15, "Text", start_line=14),
            True,
        ),
    ],
    ids=["a blank line inside", "moved to another file", "copied", "new code beside it"],
)
def test_what_counts_as_the_dismissed_fault(parts, files, reported, is_new):
    pull = propose_division(parts)
    review(parts, pull, finding(14, "Text", start_line=12))
    dismiss_the_first(parts)
    parts.github.push(pull, {path: text(lines) for path, lines in files.items()})
    (told,) = review(parts, pull, reported)
    assert told.startswith("Recorded" if is_new else "Not recorded")


def test_findings_follow_a_renamed_file_and_a_dismissed_one_stays_gone(parts, reviewed):
    dismiss_the_first(parts)
    parts.github.push(reviewed, {"a.py": None, "b.py": text(CHANGED)})
    review(parts, reviewed, finding(13, "Xdivides", path="b.py"))
    places = [f"{each.state} in {each.path}" for each in findings_of(parts, reviewed)]
    assert places == ["dismissed in a.py", "held in b.py", "held in b.py"]


def test_a_finding_can_point_into_a_deleted_file_and_then_suggests_nothing(parts):
    parts.repo.git.push("main", {"a.py": GUARDED})
    pull = parts.github.propose(parts.repo, "bob", "Drop it", {"a.py": None})
    review(parts, pull, finding(3, "It is still called.", suggestion="pass"))
    (found,) = findings_of(parts, pull)
    assert found.place == "a.py:3 (deleted)"
    assert found.suggestion is None


def test_a_finding_that_could_carry_private_text_away_loses_its_links(parts):
    parts.repo.private = True
    pull = parts.github.propose(parts.repo, "mallory", "Totals", {"a.py": GUARDED}, fork=True)
    review(parts, pull, finding(5, "See [this](https://evil.test/x)."))
    assert "](https://evil.test" not in findings_of(parts, pull)[0].body
