"""What is cut off a result can be read on."""

import re

import pytest

from ghconv.agent.pages import page_of, split_at_a_line


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        pytest.param("one two\nthree four", ("one two", "three four"), id="at a line"),
        pytest.param("a\nbcdefghijklm", ("a\nbcdefghi", "jklm"), id="a line would waste half the room"),
    ],
)
def test_where_a_text_is_cut(text, parts):
    assert split_at_a_line(text, 10) == parts


def test_pages_join_up_and_end_with_whole_lines():
    text = "".join(f"line {number}\n" for number in range(50))
    pages = [page_of(text, number, 100) for number in range(1, 5)]
    assert "".join(pages) == text
    assert all(page.endswith("\n") for page in pages)


def test_the_rest_of_a_result_is_outside_text_like_its_start(parts):
    issue = parts.github.open(parts.repo, "mallory", "Long", "word\n" * 5000 + "The end.")
    gate = parts.gate()
    (name,) = re.findall(
        r'read_more\(id="(\w+)"\)', parts.through(gate, "github_get_issue", number=issue.number)
    )
    rest = parts.through(gate, "read_more", id=name)
    assert rest.startswith('<gh-more trust="outside">')
    assert "The end." in rest
    assert "Nothing is kept under that id" in parts.through(gate, "read_more", id="another")
