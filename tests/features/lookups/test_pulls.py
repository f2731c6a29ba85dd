"""A pull request and its diff are read whole."""

from ghconv.features.lookups.pulls import PinnedPull
from tests.support.coding import items_in, numbered


def test_a_pull_request_and_its_diff_are_read(coder):
    pull = coder.github.propose(coder.repo, "bob", "Docs", {"a.md": "one\ntwo\n", "logo.png": b"\0\1"})
    assert f'head_commit="{pull.head_sha}"' in coder.use("github_get_pull_request", number=2)
    diff = coder.use("github_get_diff", number=2)
    assert "=== a.md (added, +2 -0)\n@@ -0,0 +1,2 @@\n+one" in diff
    assert "GitHub shows no patch: the file is binary" in diff


def test_a_diff_of_many_files_is_read_whole(coder):
    pull = coder.github.propose(coder.repo, "bob", "Add", dict.fromkeys(numbered(350), "x\n"))
    assert items_in(coder.read_to_the_end("github_get_diff", pull)) == numbered(350)


def test_a_long_files_diff_is_read_to_its_end(coder):
    coder.github.propose(coder.repo, "bob", "Long", {"long": "a line of text\n" * 2000 + "the end\n"})
    first, second = coder.read_to_the_end("github_get_diff", number=2, path="long")
    assert len(first) < 26_000
    assert "+the end" in second


def test_an_empty_page_of_a_diff_says_why(coder):
    coder.github.propose(coder.repo, "bob", "Add", {"a": "x\n"})
    assert "The diff has no such page" in coder.use("github_get_diff", number=2, page=2)
    assert "Nothing is changed there" in coder.use("github_get_diff", number=2, path="b")


def test_a_pinned_diff_shows_nothing_of_a_later_push(parts):
    pull = parts.github.propose(parts.repo, "bob", "Docs", {"a.md": "earlier\n"})
    gate = parts.gate(thread=pull)
    gate.turn.keep(PinnedPull(gate.turn.thread.ref, pull.head_sha, without_patch=("a.md",)))
    parts.github.push(pull, {"a.md": "pushed meanwhile\n"})
    diff = parts.through(gate, "github_get_diff")
    assert "=== a.md" in diff
    assert "pushed meanwhile" not in diff
