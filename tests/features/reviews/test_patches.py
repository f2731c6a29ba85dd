"""A patch keeps its line numbers when it is made from two versions of a file, or is split."""

from hypothesis import given
from hypothesis import strategies as st

from ghconv.features.reviews import patches
from ghconv.features.reviews.patches import patch_between

LINES = st.lists(st.sampled_from("abcdefgh"), max_size=30)


@given(LINES, LINES)
def test_a_patch_between_two_versions_numbers_its_lines_as_the_new_one_does(old, new):
    patch = patch_between(old, new)
    rows = [(number, line) for number, line in patches.rows(patch) if patch]
    assert all(new[number - 1] == line[1:] for number, line in rows if number)
    signs = [line[0] for _, line in rows]
    assert signs.count("+") - signs.count("-") == len(new) - len(old)
    assert bool(patch) == (old != new)


@given(st.lists(st.sampled_from(["+a", "-b", " c", "@@ -1 +40,2 @@"]), max_size=40), st.integers(1, 30))
def test_splitting_a_patch_keeps_every_line_and_its_number(lines, room):
    patch = "\n".join(["@@ -1 +7 @@", *lines])
    pieces = [
        row
        for piece in patches.split(patch, room)
        for row in patches.rows(piece)
        if "continued" not in row[1]
    ]
    assert pieces == list(patches.rows(patch))
