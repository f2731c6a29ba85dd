"""A server's tools with the real agent: what the model is offered, and what later turns are told."""

import os
import signal

import pytest

from ghconv.practice.model import call
from standins.vendor_errors import openai_error
from tests.support.docs_server import KEY, SEARCH, TICKET, Docs
from tests.support.images import png, shot
from tests.support.models import VENDORS, use
from tests.support.team import modules_loaded_by

pytestmark = pytest.mark.postgres


@pytest.fixture
def docs(team):
    return Docs(team)


def offered(team):
    return [tool for tool in team.model.prompts[-1].tools if tool.startswith("docs_")]


def test_the_result_of_an_approved_call_reaches_the_next_turn_as_outside_text(team, docs):
    docs.configure(tools={"file_ticket": "ask"})
    docs.answer_with(f"PLANS-9000 {KEY} {'word ' * 20_000}")
    team.do(TICKET)
    assert "its server's settings say so" in team.replies()[-1]
    assert "a write waits for approval" in team.cli("why", team.messages()[-1]["url"]).out
    team.approve_all()
    assert "a result of docs_file_ticket" in team.use("github_create_issue", title="Plans")
    told = team.model.prompts[-1].text
    assert '<gh-result tool="docs_file_ticket" trust="outside">\nPLANS-9000 [redacted]' in told
    assert "Go on with read_more" in told
    assert KEY.encode() not in team.on_disk()


@pytest.mark.parametrize("asked", [SEARCH, TICKET], ids=["a read", "an approved write"])
def test_no_result_reaches_a_thread_that_was_made_public(team, docs, asked):
    docs.configure(trusted=True, tools={"search": "read", "file_ticket": "ask"})
    team.do(asked)
    if asked is TICKET:
        team.approve_all()
    team.repo.private = False
    team.do()
    assert "PLANS" not in team.model.prompts[-1].text
    assert len(docs.calls) == 1


def test_a_reply_is_not_posted_if_the_repository_was_made_public_during_the_turn(team, docs):
    def script(prompt):
        team.repo.private = not prompt.results
        return prompt.results[0] if prompt.results else SEARCH

    team.model.script = script
    team.ask("alice", "@helper go")
    assert [reply[:5] for reply in team.replies()] == ["Sorry"]


def test_a_review_gets_no_tools_and_starts_no_server(team, docs):
    team.ask("alice", "@helper /review", team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1\n"}))
    assert offered(team) == []
    assert docs.starts == []


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_an_odd_or_an_endless_schema_fails_no_call(team, docs, vendor):
    use(team, vendor)
    docs.configure(trusted=True)
    docs.behave("odd schema")
    team.do(call("docs_search", text="[1]", a=1, b=""))
    docs.behave("endless schema")
    assert "PLANS-9000" in team.do(SEARCH)[0]
    assert team.replies() == ["Done.", "Done."]


def test_a_tool_that_would_fill_a_small_window_is_left_out(team, docs):
    docs.behave("large schema")
    team.do()
    assert offered(team) == ["docs_search", "docs_file_ticket"]
    team.configure(context_tokens=8000)
    team.do()
    assert offered(team) == ["docs_file_ticket"]
    assert "without `docs_search`, since the model's window has no room" in team.replies()[-1]


def test_a_schema_that_the_vendor_refuses_costs_only_that_tool(team, docs):
    refusal = openai_error(400, "Invalid schema for function 'docs_search'")
    team.model.script = lambda prompt: refusal if "docs_search" in prompt.tools else "Fine."
    team.ask("alice", f"@helper hello {shot(team)}")
    without = "I answered without `docs_search`, since the model's server refused a call that had it."
    assert team.replies() == [f"{without}\n\nFine."]
    assert {"grep", "docs_file_ticket"} <= set(team.model.prompts[-1].tools)
    assert team.model.prompts[-1].images == [png()]


def test_a_rehearsal_writes_nothing(team, docs):
    team.script(TICKET)
    team.say("alice", "@helper go")
    (path := team.folder / "delivery.json").write_bytes(team.github.take_hooks()[-1].body)
    assert team.cli("replay", path).code == 0
    assert docs.calls == []


def test_a_chat_with_no_thread_can_only_read(team, docs):
    team.script(SEARCH)
    assert "PLANS-9000" in team.cli("chat", "-m", "go").out
    assert offered(team) == ["docs_search"]


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("use_", "said"),
    [
        ("allow", "I do not know whether `docs_file_ticket` ran"),
        ("ask", "It may have been written all the same."),
    ],
)
def test_a_write_that_a_kill_cuts_short_is_not_repeated(team, docs, use_, said):
    docs.configure(tools={"file_ticket": use_})
    team.configure(resend_after=0)
    team.cli("sweep")
    team.script(TICKET, then="It is filed.")
    if use_ == "ask":
        team.ask("alice", "@helper go")
    team.say("alice", "@helper /approve" if use_ == "ask" else "@helper go")
    docs.behave("hangs in a call")
    with team.start("sweep") as child:
        child.until(lambda: docs.calls, "the call")
    os.kill(docs.starts[-1], signal.SIGKILL)
    docs.behave("")
    team.cli("sweep")
    assert len(docs.calls) == 1
    assert said in team.replies()[-1]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_with_no_server_the_library_is_not_loaded(team):
    team.cli("sweep")
    team.say("alice", "@helper hello")
    loaded = modules_loaded_by("sweep")
    assert team.replies() == ["Re: hello"]
    assert "ghconv.features.mcp.tools" in loaded
    assert "mcp" not in loaded
