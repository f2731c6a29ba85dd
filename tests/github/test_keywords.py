"""Our words close no issue by accident."""

import pytest

from ghconv.github.keywords import closed_by, harmless_change, harmless_comment, without_closing


@pytest.mark.parametrize(
    ("text", "harmless"),
    [
        pytest.param("We won't resolve #7", "We won't resolve issue #7", id="in a sentence"),
        pytest.param("Fixes: GH-7", "Fixes: issue GH-7", id="in GitHub's own form"),
        pytest.param("Fixes #7", "Fixes issue #7", id="a line for another thread"),
        pytest.param("Done.\nFixes #12.", "Done.\nFixes #12.", id="a line for its own thread"),
        pytest.param("prefixes #7", "prefixes #7", id="inside a word"),
    ],
)
def test_only_a_line_for_its_own_thread_keeps_its_keyword(text, harmless):
    assert without_closing(text, 12) == harmless


@pytest.mark.parametrize(("text", "number"), [("Done.\r\ncloses #12.\r\n", 12), ("It fixes #12", None)])
def test_only_a_whole_line_names_the_thread_that_is_closed(text, number):
    assert closed_by(text) == number


@pytest.mark.parametrize(
    ("text", "harmless"),
    [
        pytest.param("This fixes #3 and reopens !4", "This fixes issue #3 and reopens issue !4", id="prose"),
        pytest.param("Write `fixes #3`", "Write `fixes #3`", id="code"),
        pytest.param("See #3", "See #3", id="no keyword"),
    ],
)
async def test_a_comment_on_gitea_acts_on_no_thread(text, harmless):
    assert await harmless_comment(text) == harmless


@pytest.mark.parametrize(
    ("text", "harmless"),
    [
        ("Fixes #3", "Fixes #3"),
        ("It reopens #3", "It reopens issue #3"),
        ("closes acme/other!4", "closes issue acme/other!4"),
        ("Fix: https://example.test/a/b/pulls/4", "Fix: issue https://example.test/a/b/pulls/4"),
    ],
)
def test_a_change_acts_on_no_thread_in_a_way_that_only_gitea_has(text, harmless):
    assert harmless_change(text) == harmless


@pytest.mark.parametrize(
    "text",
    [
        "fixes: #7",
        "CLOSED acme/other#7",
        "**Resolves** #7",
        "fix https://github.com/a/b/issues/7",
        "not fixes #1",
        "fixes\n#7",
    ],
)
def test_no_closing_keyword_survives(text):
    assert " issue " in without_closing(text, 1)
