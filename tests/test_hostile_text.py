"""Every parser of people's text copes with text that is too large, too deep or plain noise.

Processes run under a cap on memory and CPU time.
"""

import resource
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.domain.errors import GhconvError
from ghconv.domain.pulls import FileDiff
from ghconv.domain.threads import ThreadRef
from ghconv.features.commands.parser import parse_comment
from ghconv.features.reviews import patches
from ghconv.features.reviews import texts as findings
from ghconv.github import arguments
from ghconv.github.keywords import without_closing
from ghconv.text.own_words import mentions, quote_others, quoted_lines
from ghconv.workspace.excerpts import clean_lines, excerpt
from tests.support.values import COMMANDS

MIB = 1024 * 1024
PIECES = [
    "[",
    "![",
    "[a](",
    "`",
    "`a ``",
    "> ",
    "- ",
    "*a ",
    "<",
    "<a ",
    "<!--",
    "|a",
    "\n",
    "@helper ",
    "<q>",
    "fix ",
    "</think>",
    "&#",
    "http://",
]

HOSTILE = """
import sys
from ghconv.access.commits import with_trailers, without_claims
from ghconv.github.keywords import without_closing
from ghconv.workspace.excerpts import clean_lines, excerpt
from ghconv.features.commands.parser import parse_comment
from tests.support.values import COMMANDS
from ghconv.text.safe_markdown import fit
from ghconv.text.own_words import quote_others, quoted_lines
from ghconv.agent.answers import split_reasoning
for piece in sys.argv[1:]:
    text = "@helper /x\\n\\n" + piece * (262_000 // len(piece))
    text += "\\nOn 1 May 2026 <notifications@github.com> wrote:\\nx"
    parse_comment(text, "helper", COMMANDS), quote_others([quoted_lines(text)], [text])
    excerpt(clean_lines(text), 20_000)
    without_closing(text, 1), without_claims(text), with_trailers(text, []), split_reasoning(text)
    assert len(fit(text, 65_000, only_host="github.com")) <= 65_000
"""


def cap(pid, *, megabytes, seconds):
    resource.prlimit(pid, resource.RLIMIT_DATA, (megabytes * MIB, megabytes * MIB))
    resource.prlimit(pid, resource.RLIMIT_CPU, (seconds, seconds))


def run_capped(program, *arguments, **limits):
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as process:
        cap(process.pid, **limits)
        return process.wait()


linux_only = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize("pieces", [PIECES[:10], PIECES[10:]])
def test_pathological_markdown_of_the_largest_size(pieces):
    assert run_capped(HOSTILE, *pieces, megabytes=500, seconds=120) == 0


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(("piece", "times"), [("- a\n", 40), ("a" * 500, 1500)], ids=["tree", "page"])
def test_reading_comments_keeps_no_memory(piece, times):
    program = f"""
from ghconv.text.gfm import to_html
for _ in range({times}):
    to_html({piece!r} * (262_000 // {len(piece)}))
"""
    assert run_capped(program, megabytes=200, seconds=120) == 0


noise = st.lists(
    st.sampled_from([*PIECES, "/close", "#1", "@@ -1 +2 @@", "```suggestion\n", "a/b", "..", "\r", "\0"])
    | st.text(max_size=3)
).map("".join)


@given(noise)
def test_our_text_parsers_take_any_text(text):
    parsed = parse_comment(text, "helper", COMMANDS)
    assert mentions(text, "helper") == (parsed.asks or bool(parsed.commands))
    # Whatever follows it, a stranger's word that is quoted is noticed.
    assert quote_others([quoted_lines(f"> xylophone\n\n{text}")], [text]) == [True]
    assert without_closing(without_closing(text, 1), 1) == without_closing(text, 1)
    assert len(excerpt(clean_lines(text), 50)) <= 80
    changed = FileDiff(path="a", status="modified", additions=0, deletions=0, patch=text)
    assert patches.numbered(changed).count("\n") == text.removesuffix("\n").count("\n")
    assert findings.from_text(text)[0] in text
    for parse in (ThreadRef.parse, arguments.git_ref, arguments.file_path, arguments.repo):
        with suppress(GhconvError):
            parsed = parse(text)
            assert ".." not in (parsed.repo if isinstance(parsed, ThreadRef) else parsed).split("/")
