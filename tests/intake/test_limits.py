"""Input that is too large, too deep, too slow or plain noise.

Processes run under a cap on memory and CPU time.
"""

import json
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx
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
from ghconv.github.closing import without_closing
from ghconv.github.events import read_event
from ghconv.intake.deliveries import read_saved
from ghconv.intake.signature import sign
from ghconv.practice.serving import GHCONV
from ghconv.text.own_words import mentions, quote_others, quoted_lines
from ghconv.workspace.excerpts import clean_lines, excerpt
from tests.support.team import SECRET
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
from ghconv.access.commits import without_trailers
from ghconv.github.closing import without_closing
from ghconv.workspace.excerpts import clean_lines, excerpt
from ghconv.features.commands.parser import parse_comment
from tests.support.values import COMMANDS
from ghconv.text.cleaning import fit
from ghconv.text.own_words import quote_others, quoted_lines
from ghconv.agent.answers import split_reasoning
for piece in sys.argv[1:]:
    text = "@helper /x\\n\\n" + piece * (262_000 // len(piece))
    text += "\\nOn 1 May 2026 <notifications@github.com> wrote:\\nx"
    parse_comment(text, "helper", COMMANDS), quote_others([quoted_lines(text)], [text])
    excerpt(clean_lines(text), 20_000)
    without_closing(text, 1), without_trailers(text), split_reasoning(text)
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


@linux_only
@pytest.mark.parametrize("pieces", [PIECES[:10], PIECES[10:]])
def test_pathological_markdown_of_the_largest_size(pieces):
    assert run_capped(HOSTILE, *pieces, megabytes=500, seconds=120) == 0


@linux_only
@pytest.mark.parametrize(("piece", "times"), [("- a\n", 40), ("a" * 500, 1500)], ids=["tree", "page"])
def test_reading_comments_keeps_no_memory(piece, times):
    program = f"""
from ghconv.markdown.gfm import to_html
for _ in range({times}):
    to_html({piece!r} * (262_000 // {len(piece)}))
"""
    assert run_capped(program, megabytes=200, seconds=120) == 0


@linux_only
def test_huge_deep_and_slow_bodies_are_refused_while_real_ones_get_through(team):
    quick = "import ghconv.intake.webhook as w, ghconv.cli.main as m; w._READ_SECONDS = 5; m.main()"
    with team.start("serve", "--port", "0", command=[GHCONV[0], "-c", quick]) as serve, ExitStack() as stack:
        url = serve.webhook_url()
        cap(serve.process.pid, megabytes=800, seconds=120)

        def begin(length):
            connection = stack.enter_context(
                socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)
            )
            connection.sendall(
                f"POST {urlsplit(url).path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()
            )
            return connection

        def status(connection):
            return int(connection.recv(100).split()[1])

        def signed(body, event="issue_comment"):
            headers = {
                "Content-Type": "application/json",
                "X-GitHub-Event": event,
                "X-Hub-Signature-256": sign(SECRET, body),
            }
            return httpx.post(url, content=body, headers=headers, timeout=30).status_code

        assert status(begin(10**12)) == 413
        slow, large = begin(100), [begin(25 * MIB) for _ in range(50)]
        for connection in large:  # Together over the cap, and none complete.
            with suppress(ConnectionError):
                connection.sendall(bytes(24 * MIB))
        team.say("alice", "@helper hello")
        assert signed(team.github.take_hooks()[0].body) == 202
        assert (status(slow), 503 in map(status, large)) == (408, True)
        assert [signed(b'{"a":' + b"[" * 5_000_000, event) for event in ("issues", "push")] == [400, 400]
        assert signed(b'{"a":[' + b"[]," * 8_000_000 + b"1]}", "push") in (204, 400)
        serve.until(team.replies, "the reply")


def test_a_comment_longer_than_github_holds_is_ignored_with_a_reason(team):
    team.ask("alice", "@helper " + "[" * 300_000)
    assert "over 262144 characters" in team.messages()[0]["reason"]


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


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def test_a_payload_with_any_value_anywhere_is_read_or_refused(team):
    pull = team.github.propose(team.repo, "bob", "A", {}, labels=["ai-review"])
    team.github.review_comment(team.github.review(pull, "bob", "Text"), "Text", "a", 1, "@@")
    team.say("bob", "Text")
    hooks = team.github.take_hooks()

    @given(st.sampled_from(hooks), values, st.data())
    def check(hook, value, data):
        place = payload = json.loads(hook.body)
        while isinstance(
            place[key := data.draw(st.sampled_from(sorted(k for k in place if "url" not in k)))], dict
        ) and data.draw(st.booleans()):
            place = place[key]
        place[key] = value
        with suppress(GhconvError):
            saved = read_saved(json.dumps(payload), hook.event)
            assert read_event(saved.event, saved.payload).event == hook.event

    check()
