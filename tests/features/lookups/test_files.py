"""A file of any size is read to its end, and a failure reaches the model as a code."""

import json
import re
import shutil

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.coding import inside, items_in, numbered
from tests.support.worker import ALWAYS


def test_lines_of_a_file_and_a_folder_are_read(coder):
    coder.repo.git.push("docs", {"docs/a.md": b"one\ncaf\xe9\nthree\n"})
    line, folder = coder.do(
        call("github_get_file", path="docs/a.md", ref="docs", start_line=2, end_line=2),
        call("github_get_file"),
    )
    assert inside(line) == ["2\tcaf\ufffd"]
    assert inside(folder) == ["README.md"]


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"a/b": "\n".join(numbered(700))}, id="a file"),
        pytest.param({f"a/b/{name}": "" for name in numbered(700)}, id="a folder"),
    ],
)
def test_what_is_long_is_seen_whole_by_following_the_cuts(coder, files):
    coder.repo.git.push("main", files)
    results = coder.read_to_the_end("github_get_file", path="a/b")
    assert max(map(len, results)) < 26_000
    assert items_in(results) == numbered(700)


def test_a_long_line_is_read_to_its_end(coder):
    line = json.dumps([*range(5000)])
    coder.repo.git.push("main", {"a.json": line})
    parts = coder.read_to_the_end("github_get_file", path="a.json")
    assert "".join(re.sub(r"^1\t(\[…\])?| \[Cut:.*", "", inside(part)[0]) for part in parts) == line


@pytest.mark.slow
def test_a_file_that_is_too_large_for_the_api_is_read(coder):
    coder.repo.git.push("main", {"a": "x" * 6_000_000 + "needle"})
    assert inside(coder.use("github_get_file", path="a", start_column=6_000_001)) == ["1\t[…]needle"]


def test_failures_reach_the_model_as_codes(coder):
    with coder.turn() as gate:
        for arguments, code in [
            ({"path": "missing"}, "GITHUB_NOT_FOUND"),
            ({"path": "../../../other/contents/x"}, "GITHUB_VALIDATION"),
            ({"ref": "main?x=1"}, "GITHUB_VALIDATION"),
            ({"repo": "acme/widgets/../other"}, "GITHUB_VALIDATION"),
            ({"start_line": "first"}, "GITHUB_VALIDATION: start_line"),
            ({"url": "x"}, "GITHUB_VALIDATION: url"),
        ]:
            assert coder.through(gate, "github_get_file", **arguments).startswith(code), arguments


def test_without_git_a_file_is_read_without_the_changes_and_that_is_said(coder):
    coder.use("write_file", path="README.md", content="Changed\n")
    shutil.rmtree(coder.state / "workspace")
    coder.github.interfere("/info/refs", Response(500), times=ALWAYS)
    told = coder.use("github_get_file", path="README.md")
    assert "# Read me" in told
    assert "This is without your changes" in told
