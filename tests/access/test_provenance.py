"""What a session has read decides which of its writes wait, and what its posts may link to."""

import re

import pytest

from ghconv.access.provenance import (
    FROM_MEMBERS,
    PRIVATE_AT_HOME,
    PRIVATE_FROM_ELSEWHERE,
    Private,
    Provenance,
    link_host,
    why_note_waits,
    why_write_waits,
)
from ghconv.agent.history import History, clear_history
from ghconv.engine.events import Events
from ghconv.text.gfm import to_html
from ghconv.text.safe_markdown import clean
from tests.support.reviews import THREAD, finding, finds
from tests.support.values import a_message, a_repo, a_thread

OUTSIDE = Provenance("text by mallory")
PUBLIC, PRIVATE, SIGNED_IN = a_repo(), a_repo(private=True), a_repo(needs_sign_in=True)
DISCLOSES = "it could carry private text to a public repository"
SITE = "https://github.com"


def test_provenance_only_grows_and_keeps_its_first_outside_text():
    read = OUTSIDE | PRIVATE_FROM_ELSEWHERE | Provenance("later", untrusted_tools=True) | PRIVATE_AT_HOME
    assert read == Provenance("text by mallory", Private.FROM_ELSEWHERE, untrusted_tools=True)


@pytest.mark.parametrize(
    ("read", "target", "home", "why"),
    [
        pytest.param(FROM_MEMBERS, PUBLIC, PUBLIC, None, id="members' text"),
        pytest.param(FROM_MEMBERS, PRIVATE, PUBLIC, None, id="to a more private place"),
        pytest.param(FROM_MEMBERS, PUBLIC, None, None, id="from a chat"),
        pytest.param(
            OUTSIDE, PRIVATE, PRIVATE, "this session has read outside text (text by mallory)", id="outside"
        ),
        pytest.param(FROM_MEMBERS, PUBLIC, PRIVATE, DISCLOSES, id="from a private thread"),
        pytest.param(FROM_MEMBERS, PUBLIC, SIGNED_IN, DISCLOSES, id="from behind a sign-in"),
        pytest.param(PRIVATE_AT_HOME, PUBLIC, PUBLIC, DISCLOSES, id="a private note, and made public since"),
        pytest.param(
            PRIVATE_FROM_ELSEWHERE, PUBLIC, None, DISCLOSES, id="a chat that read a private repository"
        ),
        pytest.param(PRIVATE_FROM_ELSEWHERE, PRIVATE, PRIVATE, None, id="private text that stays private"),
        pytest.param(OUTSIDE | PRIVATE_AT_HOME, PUBLIC, PUBLIC, DISCLOSES, id="both"),
        pytest.param(Provenance(untrusted_tools=True), PUBLIC, PUBLIC, None, id="an untrusted description"),
    ],
)
def test_why_a_write_waits(read, target, home, why):
    assert why_write_waits(read, target, home) == why


@pytest.mark.parametrize(
    ("read", "why"),
    [
        (FROM_MEMBERS, None),
        (PRIVATE_AT_HOME, None),
        (PRIVATE_FROM_ELSEWHERE, "this session has read private text from beyond this repository"),
        (Provenance(untrusted_tools=True), "an MCP server that is not trusted has described its tools"),
    ],
)
def test_why_a_note_waits(read, why):
    assert why_note_waits(read) == why


@pytest.mark.parametrize(
    ("read", "thread", "host"),
    [
        pytest.param(OUTSIDE, a_thread(repo=PRIVATE), "github.com", id="outside text in a private thread"),
        pytest.param(OUTSIDE | PRIVATE_FROM_ELSEWHERE, a_thread(), "github.com", id="beside private text"),
        pytest.param(OUTSIDE, a_thread(), None, id="nothing private"),
        pytest.param(PRIVATE_FROM_ELSEWHERE, a_thread(repo=PRIVATE), None, id="no outside text"),
        pytest.param(OUTSIDE | PRIVATE_FROM_ELSEWHERE, None, None, id="a chat"),
    ],
)
def test_when_links_must_stay_on_the_forge(read, thread, host):
    assert link_host(read, thread, SITE) == host


@pytest.mark.postgres
async def test_a_sessions_provenance_is_stored_until_its_history_is_cleared(store):
    await Events(store).append(a_message(), "webhook")
    history = History(store)
    for read in (OUTSIDE, PRIVATE_FROM_ELSEWHERE, Provenance("later")):
        await history.add_provenance(1, read)
    assert (await history.memory(1)).provenance == OUTSIDE | PRIVATE_FROM_ELSEWHERE
    await store.write(lambda db: clear_history(db, 1))
    assert (await history.memory(1)).provenance == FROM_MEMBERS


def links_in(text):
    return re.findall(r'<a [^>]*?\bhref="([^"]*)', to_html(text))


AWAY = "[the run](https://other.example/?d=PRIVATE)"


@pytest.mark.parametrize(
    "link",
    [
        AWAY,
        '[the `run`](<https://other.example/a_(b)> "title")',
        "See https://other.example/?d=PRIVATE.",
        "<https://other.example/PRIVATE>",
        "www.other.example/PRIVATE",
        "[the run][1]\n\n[1]: https://other.example/PRIVATE",
        '<a href="https://other.example/PRIVATE">the run</a>',
        "[a](//other.example/PRIVATE) [b](/\\other.example) [c](&#104;ttps://other.example)",
        f"[a]({SITE}@other.example/) {SITE}.other.example/",
        "PRIVATE@other.example",
        """<a title="href='#" href="//other.example/PRIVATE">a</a>""",
        f'<a href="{SITE}&#9;.other.example/PRIVATE">a</a>',
        "[[nested]](https://other.example/PRIVATE)",
    ],
)
def test_no_form_of_link_then_leads_to_another_host(link):
    assert links_in(clean(link, only_host="github.com")) == []


def test_a_private_thread_links_elsewhere_only_until_it_has_read_outside_text(team):
    team.repo.private = True
    site = team.github.origin
    own = [f"{site}/acme/widgets/issues/1", f"{site}/acme", "#top"]
    team.model.script = lambda prompt: f"[a]({own[0]}) <{own[1]}> [b]({own[2]}) {AWAY}"
    team.ask("alice", "@helper go")
    team.ask("alice", "@helper go\n\n> A stranger's words")
    before, after = team.replies()
    assert links_in(before) == [*own, "https://other.example/?d=PRIVATE"]
    assert links_in(after) == own
    assert after.endswith("the run (`https://other.example/?d=PRIVATE`)")


def test_what_a_tool_writes_there_links_nowhere_else_either(parts):
    parts.repo.private = True
    gate = parts.gate()
    parts.run(gate.turn.record(OUTSIDE))
    parts.through(gate, "github_create_issue", title="New", body=AWAY)
    (waiting,) = parts.run(gate.turn.effects.waiting())
    assert links_in(waiting.operation.body) == []


@pytest.mark.parametrize("source", ["the code", "the description", "the request"])
def test_nor_does_a_finding_whichever_part_of_its_review_was_outside_text(team, source):
    team.repo.private, quotation = True, "\n\n> A stranger's words"
    pull = team.github.propose(team.repo, "bob", "Add", {"a.py": "x = 1 / 0\n"}, fork=source == "the code")
    team.github.take_hooks()
    request = "@helper /review"
    if source == "the description":
        pull.body = quotation
    elif source == "the request":
        request += quotation
    finds(team, finding(1, AWAY))
    team.ask("alice", request, pull)
    shown = team.cli("reviews", "show", THREAD, "--json").out
    assert "the run (`https://other.example/?d=PRIVATE`)" in shown
