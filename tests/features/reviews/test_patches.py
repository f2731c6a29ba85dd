"""A review after a push reads a patch between the two heads."""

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
