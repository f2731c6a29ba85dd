"""Matches and lists of files fit their room, and say what they leave out."""

from collections import Counter

from ghconv.agent.pages import Remainders
from ghconv.domain.files import PLAIN
from ghconv.features.coding import listings
from ghconv.git.trees import GitEntry
from ghconv.workspace.reader import Found, FoundLine


def matches(*lines):
    counts = Counter(line.path for line in lines if line.column is not None)
    return "\n".join(listings.matches(Found([*lines], [], counts, is_whole=True), 10_000, Remainders()))


def files(*paths):
    return listings.files(dict.fromkeys(paths, GitEntry(PLAIN, "1" * 40)), 10_000).split("\n")


def test_many_matches_are_cut_and_counted_by_file():
    many = [FoundLine("a.txt", number, "match here", 0) for number in range(3000)]
    shown = matches(*many, *(FoundLine("b.txt", number, "match", 0) for number in range(7)))
    assert len(shown) < 11_000
    assert "b.txt (7)" in shown


def test_a_file_is_named_once_and_again_where_a_cut_result_goes_on():
    lines, remainders = [FoundLine("a.txt", number, "match", 0) for number in range(1, 4)], Remainders()
    *shown, note = listings.matches(Found(lines, [], Counter({"a.txt": 3}), is_whole=True), 30, remainders)
    assert shown == ["=== a.txt\n1: match", "2: match"]
    assert remainders.get(note.split('"')[1]) == "=== a.txt\n3: match"


def test_stretches_with_context_are_parted():
    shown = matches(FoundLine("a", 1, "hit", 0), FoundLine("a", 2, "near", None), FoundLine("a", 9, "hit", 0))
    assert shown == "=== a\n1: hit\n2- near\n--\n9: hit"


def test_a_name_with_a_line_break_does_not_pass_for_another_files():
    assert matches(FoundLine("odd\nshop.py", 1, "needle\r", 0)) == "=== odd\\nshop.py\n1: needle"
    assert files("odd\nshop.py") == [r"odd\nshop.py"]


def test_a_long_list_of_files_is_given_by_folder():
    vendored = (f"vendor/lib/file-number-{number}.js" for number in range(600))
    assert files("src/shop.py", "top.py", *vendored) == ["src/shop.py", "top.py", "vendor/lib/ (600 files)"]
