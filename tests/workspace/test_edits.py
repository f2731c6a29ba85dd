"""What the model cannot see of a file stays as it was."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.domain.errors import DeniedError
from ghconv.workspace.edits import as_shown, replaced, rewritten

TEXTS = st.sampled_from([b"", b"a", b"b \xe9", b"\xc3\xa9"])
LINES = st.lists(st.tuples(TEXTS, st.sampled_from([b"\n", b"\r\n"])).map(b"".join)).map(b"".join)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        pytest.param(b"a\r\nb\r\n", "a", "1\n2", b"1\r\n2\r\nb\r\n", id="one CRLF line becomes two"),
        pytest.param(b"a\r\nb\nc\r\n", "a\nb\nc", "x\nb\nc", b"x\r\nb\nc\r\n", id="mixed line ends"),
        pytest.param(b"# caf\xe9\nx = 1\n", "1", "2", b"# caf\xe9\nx = 2\n", id="beside a stray byte"),
        pytest.param(b"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2\n", id="over one"),
        pytest.param(b"f {\n}\n}", "}\n}", "}\n", b"f {\n}\n", id="the last line goes"),
    ],
)
def test_an_edit(before, old, new, after):
    assert replaced(before, old, new)[0] == after


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        pytest.param(b"a\r\nb\r\n", "a\nc\nd\n", b"a\r\nc\r\nd\r\n", id="CRLF"),
        pytest.param(b"\xef\xbb\xbfa\nb", "a\nc\n", b"\xef\xbb\xbfa\nc", id="a mark and no final break"),
        pytest.param(b"# \xe9\nx\n", "# \ufffd\ny\n", b"# \xe9\ny\n", id="a stray byte"),
    ],
)
def test_a_file_that_is_written_whole(before, new, after):
    assert rewritten(before, new) == after


@given(LINES, LINES, st.text("xy\n", max_size=6))
def test_an_edit_changes_no_byte_outside_what_it_replaces(above, below, new):
    edited, line = replaced(above + b"HERE" + below, "HERE", new)
    middle = edited[len(above) : len(edited) - len(below)]
    assert edited == above + middle + below
    assert middle.replace(b"\r", b"") == new.encode()
    assert line == above.count(b"\n") + 1


@given(LINES)
def test_a_file_that_is_written_as_it_was_shown_is_unchanged(content):
    assert rewritten(content, as_shown(content.decode(errors="surrogateescape"))) == content


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("x", "y", "2 times, first in lines 1, 3"),
        ("if  x", "y", "only with other spacing"),
        ("else", "y", "it does not occur"),
        ("", "y", "it is empty"),
        ("\ufffd\ufffd", "\ufffd", "keep all of them or none"),
    ],
)
def test_an_edit_that_does_not_fit_says_why(old, new, told):
    with pytest.raises(DeniedError, match=told):
        replaced(b"if x\n\xe9\xe8\nx\n", old, new)


@pytest.mark.parametrize(
    ("content", "new", "result"),
    [
        pytest.param("価格 = old".encode("shift_jis"), "税", None, id="Shift-JIS"),
        pytest.param("café old".encode("latin-1"), "é", None, id="Latin-1"),
        pytest.param("価格 = old".encode("shift_jis"), "tax", "価格 = tax".encode("shift_jis"), id="ASCII"),
        pytest.param(
            "déjà ".encode() + b"\xff old", "é", "déjà ".encode() + b"\xff \xc3\xa9", id="a stray byte"
        ),
    ],
)
def test_utf8_is_not_mixed_into_a_file_of_another_encoding(content, new, result):
    if result:
        assert replaced(content, "old", new)[0] == result
    else:
        with pytest.raises(DeniedError, match="this file is not UTF-8"):
            replaced(content, "old", new)
