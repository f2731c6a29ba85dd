import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.features.reviews.anchors import anchor_at, blinded, compare_findings, follow
from ghconv.features.reviews.findings import Finding, FindingState

TWINS = "def a():|  check(a)|  return None||def b():|  check(b)|  return None"


@pytest.mark.parametrize(
    ("before", "line", "after", "expected"),
    [
        pytest.param("a|divide(total, count)|b", 2, "x|y|divide(total, count)", 3, id="moved"),
        pytest.param("a|divide(total, count)|b", 2, "a|if x:|    divide(total, count)|b", 3, id="indented"),
        pytest.param("a|divide(total, count)|b", 2, "a|divide(total, 1)|b", None, id="changed"),
        pytest.param("a|return None|b", 2, "c|return None|d", None, id="common code elsewhere"),
        pytest.param(
            "def a():|  x = get()|  return json.loads(x)",
            3,
            "def a():|  x = get()|  return safe(x)|def b():|  return json.loads(x)",
            None,
            id="mended, and written anew elsewhere",
        ),
        pytest.param(
            "def a():|  x = get()|  return json.loads(x)",
            3,
            "def a():|  x = get()|" + "  y = 1|" * 9 + "  return json.loads(x)",
            12,
            id="far down in its function",
        ),
        pytest.param(TWINS, 7, f"import x|{TWINS}", 8, id="the second of two"),
        pytest.param(TWINS, 3, f"def c():|  check(c)|  return None||{TWINS}", 7, id="a third is added"),
        pytest.param(TWINS, 3, TWINS.replace("None", "1", 1), None, id="mended, and its twin stays"),
        pytest.param(TWINS, 7, TWINS.replace("None", "1", 1), 7, id="its twin is mended"),
    ],
)
def test_following_code(before, line, after, expected):
    anchor = anchor_at(before.split("|"), line, line)
    for each in (anchor, blinded(anchor)):
        found = follow(each, after.split("|"))
        assert (found.first_line if found else None) == expected


@given(
    st.lists(st.sampled_from(["a", "b", "return x"]), min_size=1, max_size=30), st.integers(0, 9), st.data()
)
def test_lines_added_above_only_move_a_finding(lines, added, data):
    line = data.draw(st.integers(1, len(lines)))
    assert follow(anchor_at(lines, line, line), ["new"] * added + lines).first_line == line + added


GUARDED = ["def total(price, count):", "  if not count:", "    return 0", "  n = price / count"]
UNGUARDED = [GUARDED[0], GUARDED[-1]]
NIT, CRASH = "`n` is a poor name for the sum.", "With count 0 this raises ZeroDivisionError."


@pytest.mark.parametrize(
    ("state", "lines", "body", "likeness"),
    [
        pytest.param("dismissed", ["import os", *GUARDED], NIT, "same", id="the same point"),
        pytest.param("dismissed", GUARDED, "Call the sum `total`.", "possibly", id="code cannot tell"),
        pytest.param("dismissed", UNGUARDED, CRASH, "other", id="another fault once the guard is gone"),
        pytest.param("dismissed", UNGUARDED, NIT, "possibly", id="the same point may be right without it"),
        pytest.param("published", UNGUARDED, NIT, "same", id="but is not published twice"),
    ],
)
def test_whether_a_finding_repeats_an_earlier_one_on_its_code(state, lines, body, likeness):
    facts = {"key": "", "sha": "", "path": "a.py", "severity": "low", "suggestion": None}
    earlier = Finding(anchor=anchor_at(GUARDED, 4, 4), body=NIT, state=FindingState(state), **facts)
    assert compare_findings(earlier, body, lines) == likeness
