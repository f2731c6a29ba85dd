"""A tree is searched as its text is shown."""

import pytest

from ghconv.workspace.reader import TreeReader
from tests.support.paths import NFD
from tests.support.values import KEY, PEM

FILES = {
    "src/shop.py": "def total(prices):\n    return sum(prices)\n\n\ndef mean(prices):\n",
    "top.py": "TOTAL = 1\n",
    "crlf": "needle\r\n",
    "ru": "Привет\n",
    "nfd": NFD,
    "stray": b"name = 'caf\xe9'\n",
    "odd\nshop": "thimble\n",
}


@pytest.fixture
def grep(hosted, trees, run):
    def grep(files, pattern, path="", *, literal=False, ignore_case=False, context=0):
        hosted.push("main", files)
        reader = TreeReader(trees, "main", "main", secrets=())
        selection = run(reader.select(path))
        return run(
            reader.grep(
                pattern, selection, literal=literal, ignore_case=ignore_case, before=context, after=context
            )
        )

    return grep


@pytest.mark.parametrize(
    ("pattern", "options", "lines"),
    [
        pytest.param(r"def\s+t\w+", {}, ["src/shop.py:1:def total(prices):"], id="an expression"),
        pytest.param("sum(", {"literal": True}, ["src/shop.py:2:    return sum(prices)"], id="a literal"),
        pytest.param("^total", {"ignore_case": True}, ["top.py:1:TOTAL = 1"], id="any case"),
        pytest.param("= 1", {"path": "**/*.py"}, ["top.py:1:TOTAL = 1"], id="any folder or none"),
        pytest.param("def m", {"path": "*.py"}, ["src/shop.py:5:def mean(prices):"], id="a star goes deep"),
        pytest.param("= 1", {"path": "src"}, [], id="another folder"),
        pytest.param("--output=x", {}, [], id="no option"),
        pytest.param("needle$", {}, ["crlf:1:needle\r"], id="the end of a CRLF line"),
        pytest.param(r"^\w+$", {"path": "ru"}, ["ru:1:Привет"], id="a word in any script"),
        pytest.param("résumé", {}, [f"nfd:1:{NFD}"], id="accents that stand apart"),
        pytest.param("name = 'c", {}, ["stray:1:name = 'caf\ufffd'"], id="a stray byte"),
        pytest.param("thimble", {}, ["odd\nshop:1:thimble"], id="a name with a line break"),
    ],
)
def test_a_search_gives_path_number_and_text(grep, pattern, options, lines):
    found = grep(FILES, pattern, **options)
    assert [f"{line.path}:{line.number}:{line.text}" for line in found.lines] == lines


@pytest.mark.parametrize(
    ("before", "column"),
    [
        pytest.param("x" * 479, 479, id="plain"),
        pytest.param("語" * 479, 479, id="wide characters"),
        pytest.param(f"{KEY} " * 30, len("[redacted] ") * 30, id="after masks"),
    ],
)
def test_a_column_counts_the_characters_that_are_shown(grep, before, column):
    (line,) = grep({"a": f"{before}needle\n"}, "needle").lines
    assert line.column == column


def test_a_line_from_the_middle_of_a_key_is_masked(grep):
    assert {line.text for line in grep({"key": PEM}, "MIIE").lines} <= {"[redacted]", ""}


def test_matches_that_are_too_many_to_keep_are_still_counted(grep):
    found = grep({"a": "match\n" * 5001}, "match")
    assert found.counts == {"a": 5001}
    assert not found.is_whole
