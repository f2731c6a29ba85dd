"""A long output is shortened to what explains a failure."""

import pytest

from ghconv.workspace.excerpts import clean_lines, end_of, excerpt, matching, thinned
from tests.support.values import PEM


def test_an_excerpt_of_thinned_output_keeps_start_failure_and_end_and_counts_every_other_line():
    lines = ["first", *map(str, range(60_000)), "ValueError: in the middle", *map(str, range(60_000)), "last"]
    output = thinned("\n".join(lines).encode()).decode()
    assert "lines left out]" in output
    shown = excerpt(clean_lines(output), 2000).split("\n")
    assert {"first", "ValueError: in the middle", "last"} <= set(shown)
    assert sum(int(line[1:].split()[0]) if line.endswith("left out]") else 1 for line in shown) == len(lines)


@pytest.mark.parametrize("padding", range(0, 300, 50))
def test_thinning_never_parts_a_key_from_its_first_line(padding):
    keys = f"ValueError\n{'x' * padding}\n{PEM}" * 3000
    kept = thinned(keys.encode()).decode()
    assert kept.count("MIIEvQ1x" * 8) == 4 * kept.count(PEM)


def test_thinning_cuts_an_endless_line():
    assert len(thinned(b"x" * 1_000_000)) < 40_000


def test_rows_of_dots_do_not_crowd_out_the_end():
    output = "a warning\n" + "....s... [ 50%]\n" * 20 + "..F. [100%]\n1 failed\n"
    assert end_of(output) == "a warning\n..F. [100%]\n1 failed"


def test_time_stamps_and_colours_are_cleaned_away():
    assert clean_lines("2026-01-01T00:00:00.000Z \x1b[32mstep\x1b[0m\r\n") == ["step"]


def test_only_the_padding_before_a_runners_progress_is_dropped():
    code = f"157:{' ' * 24}return"
    assert clean_lines(f"test_a.py ..{' ' * 40}[ 50%]\n{code}\n") == ["test_a.py ..  [ 50%]", code]


@pytest.mark.parametrize("pattern", ["absent", "|", " "])
def test_a_search_for_nothing_or_for_what_is_absent_finds_nothing(pattern):
    assert matching(["one", "two"], pattern) == ""
