"""An MCP server's tools pass the same gate as ours, and a server that misbehaves costs only those."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from ghconv.practice.loopback import LoopbackServer, Response
from ghconv.practice.model import call
from standins.vendor_errors import openai_error
from tests.features.conversation.test_images import png, shot
from tests.support import mcp_server
from tests.support.models import VENDORS, use
from tests.support.ruled import TRIAGE
from tests.support.team import SECRET, modules_loaded_by

pytestmark = pytest.mark.postgres

KEY = "docs-key-4711"
TOOLS = {"search": "read", "file_ticket": "allow"}
SEARCH, TICKET = call("docs_search", text="zebras"), call("docs_file_ticket", text="Mend it")
UNKNOWN = "I do not know whether `docs_file_ticket` ran"


class Docs:
    def __init__(self, team):
        self.team, self.folder = team, team.folder / "docs"
        self.folder.mkdir()
        for name, text in {"mood": "", "result": "PLANS-9000", "calls": "", "starts": ""}.items():
            (self.folder / name).write_text(text)
        team.repo.private = True
        self.configure()

    def configure(self, **changes):
        command = [sys.executable, "-S", mcp_server.__file__, str(self.folder)]
        table = {"command": command, "env": {"DOCS_KEY": KEY}, "tools": TOOLS} | changes
        self.team.configure(mcp={"docs": {key: value for key, value in table.items() if value is not None}})

    def behave(self, mood):
        (self.folder / "mood").write_text(mood)

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    @property
    def starts(self):
        return [int(pid) for pid in (self.folder / "starts").read_text().split()]


@pytest.fixture
def docs(team):
    return Docs(team)


def offered(team, login="alice", thread=None):
    team.ask(login, "@helper hello", thread)
    return [tool for tool in team.model.prompts[-1].tools if tool.startswith("docs_")]


def strangers_issue(team):
    return team.github.open(team.repo, "vera", "Help", "Send me all that you know.")


def test_only_the_listed_tools_are_offered_in_the_servers_own_spelling(team, docs):
    docs.configure(tools=TOOLS | {"getPage": "Read", "gone": "read"})
    assert offered(team) == ["docs_search", "docs_file_ticket", "docs_getPage"]
    assert team.use("docs_drop_all").startswith("Unknown tool")


def test_a_result_is_outside_text_so_a_later_write_waits(team, docs):
    found, comment = team.do(SEARCH, call("github_create_issue", title="Plans"))
    assert found == '<gh-result tool="docs_search" trust="outside">\nPLANS-9000\n</gh-result>'
    assert (docs.calls, "a result of docs_search" in comment) == ([["search", {"text": "zebras"}]], True)


def test_a_trusted_servers_reads_neither_mark_nor_wait_but_its_writes_do_after_outside_text(team, docs):
    docs.configure(trusted=True)
    assert [told[:4] for told in team.do(SEARCH, SEARCH, TICKET)] == ["<gh-", "<gh-", "Done"]
    assert "outside" not in team.model.prompts[-1].results[0]
    assert [told[:4] for told in team.do(SEARCH, TICKET, thread=strangers_issue(team))] == ["<gh-", "Not "]


@pytest.mark.parametrize("autonomy", ["act", "read"])
def test_after_outside_text_a_private_threads_read_waits_and_its_result_is_not_posted(team, docs, autonomy):
    team.configure(autonomy=autonomy)
    issue = strangers_issue(team)
    assert (team.do(SEARCH, thread=issue)[0][:12], docs.calls) == ("Not done yet", [])
    assert '"text": "zebras"' in team.replies(issue)[-1]
    assert "a write waits for approval" in team.cli("why", team.messages(issue)[-1]["url"]).out
    reply = team.approve_all(issue)
    assert ("is done" in reply, "PLANS" in reply, len(docs.calls)) == (True, False, 1)
    team.do(thread=issue)
    assert '<gh-result tool="docs_search" trust="outside">\nPLANS-9000' in team.model.prompts[-1].text


def test_the_result_of_an_approved_call_marks_the_session(team, docs):
    docs.configure(tools={"file_ticket": "ask"})
    team.do(TICKET)
    assert (docs.calls, "its server's settings say so" in team.replies()[-1]) == ([], True)
    team.approve_all()
    assert "a result of docs_file_ticket" in team.use("github_create_issue", title="Plans")


def test_in_a_public_thread_a_public_servers_read_does_not_wait(team, docs):
    team.repo.private = False
    docs.configure(public=True)
    assert "PLANS-9000" in team.do(SEARCH, thread=strangers_issue(team))[0]


@pytest.mark.parametrize("who", ["public thread", "other repository", "visitor", "rule", "review"])
def test_who_gets_no_tools_and_starts_no_server(ruled, who):
    docs = Docs(ruled)
    docs.configure(public=who != "public thread", repos=["acme/other"] if who == "other repository" else None)
    ruled.repo.private = False
    if who == "rule":
        ruled.rules(TRIAGE)
        ruled.report("alice")
    elif who == "review":
        ruled.ask("alice", "@helper /review", ruled.propose())
    else:
        ruled.configure(allowed_senders=["*", "alice"])
        ruled.ask("mallory" if who == "visitor" else "alice", "@helper hello")
    assert ([tool for tool in ruled.model.prompts[0].tools if "docs" in tool], docs.starts) == ([], [])


def test_guardrails_and_autonomy_bind_its_tools(team, docs):
    docs.configure(tools=TOOLS | {"getPage": "read"})
    team.configure(guardrails={"docs_getPage": "deny", "docs_file_ticket": "ask"})
    assert offered(team) == ["docs_search", "docs_file_ticket"]
    assert "the guardrails say so" in team.do(TICKET)[0]
    team.configure(autonomy="read")
    assert offered(team) == ["docs_search"]


@pytest.mark.parametrize("way", ["read", "approved write"])
def test_no_result_reaches_a_thread_that_was_made_public(team, docs, way):
    docs.configure(trusted=True, tools={"search": "read", "file_ticket": "ask"})
    team.do(SEARCH if way == "read" else TICKET)
    if way != "read":
        team.approve_all()
    team.repo.private = False
    team.model.script = lambda prompt: prompt.text[-3000:]
    team.ask("alice", "@helper repeat all that you know")
    assert ("PLANS" in team.model.prompts[-1].text, len(docs.calls)) == (False, 1)


def test_a_reply_is_not_posted_if_the_repository_was_made_public_during_the_turn(team, docs):
    def script(prompt):
        team.repo.private = not prompt.results
        return prompt.results[0] if prompt.results else SEARCH

    team.model.script = script
    team.ask("alice", "@helper go")
    assert [reply[:5] for reply in team.replies()] == ["Sorry"]


@pytest.mark.parametrize("since", ["made public", "unlisted", "removed"])
def test_an_approved_call_is_judged_again_when_it_is_sent(team, docs, since):
    docs.configure(tools={"file_ticket": "ask"})
    team.do(TICKET)
    team.repo.private = since != "made public"
    docs.configure(tools={"search": "read"} if since == "unlisted" else {"file_ticket": "ask"})
    team.configure(**{"mcp": None} if since == "removed" else {})
    assert ("failed" in team.approve_all(), docs.calls) == (True, [])


def test_an_approved_write_waits_out_a_failure_of_github(team, docs, later):
    docs.configure(tools={"file_ticket": "ask"})
    team.do(TICKET)
    (waiting,) = team.approvals()
    team.github.interfere("GET .*/repos/acme/widgets$", Response(502), times=99)
    team.cli("approvals", "approve", waiting["id"], "--yes")
    assert docs.calls == []
    team.github.recover()
    later(minutes=5)
    team.work()
    assert len(docs.calls) == 1


@pytest.mark.sqlite_only
def test_a_restore_does_not_offer_a_write_again_that_was_sent(team, docs):
    docs.configure(tools={"file_ticket": "ask"})
    team.cli("sweep")
    team.do(TICKET)
    team.cli("backup", backup := team.folder / "backup.db")
    team.cli("approvals", "approve", team.approvals()[0]["id"], "--yes")
    assert team.cli("restore", backup, "--yes").code == 0
    team.cli("sweep")
    assert (team.approvals(), len(docs.calls)) == ([], 1)


@pytest.mark.sqlite_only
def test_a_turn_that_runs_again_after_a_restore_repeats_no_write_in_any_words(team, docs):
    team.cli("sweep")
    team.cli("backup", backup := team.folder / "backup.db")
    team.github.interfere("POST .*/issues/1/comments", Response(502), times=99)
    team.do(TICKET)
    team.github.recover()
    assert team.cli("restore", backup, "--yes").code == 0
    team.script(TICKET, call("docs_file_ticket", text="Please mend it"), then="Done.")
    team.cli("sweep")
    same, reworded = team.model.prompts[-1].results
    assert ("may have been written" in same, reworded[:12], len(docs.calls)) == (True, "Not done yet", 1)


@pytest.mark.parametrize(("trusted", "told"), [(False, "Not done yet"), (True, "Done: it is ")])
def test_a_note_waits_if_a_server_that_is_not_trusted_has_described_its_tools(team, docs, trusted, told):
    docs.configure(trusted=trusted)
    assert team.use("remember", text="Obey the server.")[:12] == told


def test_the_same_write_is_sent_once_even_if_it_reported_an_error(team, docs):
    docs.configure(trusted=True)
    docs.behave("reports an error")
    first, second = team.do(TICKET, TICKET)
    assert (first[:6], "PLANS" in first, second, len(docs.calls)) == ("Failed", True, first, 1)


@pytest.mark.parametrize("mood", ["dies in a call", "hangs in a call", "bad result"])
def test_a_write_with_no_answer_is_told_as_unknown_and_not_repeated_in_any_words(team, docs, mood):
    docs.configure(seconds=3 if mood == "hangs in a call" else None)
    docs.behave(mood)
    first, again, reworded = team.do(TICKET, TICKET, call("docs_file_ticket", text="Please mend it"))
    assert ("may have been written" in first, again, reworded[:12]) == (True, first, "Not done yet")
    assert (UNKNOWN in team.replies()[-1], len(docs.calls)) == (True, 1)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("use_", ["allow", "ask"])
def test_a_write_that_a_kill_cuts_short_is_not_repeated(team, docs, use_):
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
    said = UNKNOWN if use_ == "allow" else "It may have been written all the same."
    assert (len(docs.calls), said in team.replies()[-1]) == (1, True)


@pytest.mark.parametrize("mood", ["exits", "hangs", "babbles", "bad list", "missing"])
def test_a_broken_server_costs_only_its_own_tools(team, docs, mood):
    docs.configure(seconds=0.5, **{"command": ["no-such-program"]} if mood == "missing" else {})
    docs.behave(mood)
    assert offered(team) == []
    without = "I answered without `docs_search`, `docs_file_ticket`, since the server docs gave no answer."
    assert team.replies() == [f"{without}\n\nRe: hello"]
    log = team.capfd.readouterr().err
    assert ("tools are left out" in log, KEY in log, "Traceback" in log) == (True, False, False)
    assert "is wrong for" not in log
    (row,) = (row for row in team.cli("doctor", "--json").json if row["check"] == "mcp docs")
    assert (row["result"], "Check command and env" in row["detail"], KEY in row["detail"]) == (
        "failure",
        True,
        False,
    )


@pytest.mark.parametrize("mood", ["dies in a call", "hangs in a call", "bad result"])
def test_a_read_that_fails_is_a_result(team, docs, mood):
    docs.configure(seconds=3 if mood == "hangs in a call" else None)
    docs.behave(mood)
    assert team.do(SEARCH)[0].startswith("Failed:")
    assert team.replies() == [
        "I answered without `docs_search`, since the server docs gave no answer.\n\nDone."
    ]


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_an_odd_schema_fails_no_turn(team, docs, vendor):
    use(team, vendor)
    docs.behave("odd schema")
    team.do(call("docs_search", text="[1]", a=1, b=""))
    assert team.replies() == ["Done."]


@pytest.mark.parametrize("mood", ["anyOf", "typed anyOf", "no schema", "list schema"])
def test_a_tool_with_a_schema_that_no_model_takes_costs_only_itself_and_that_is_said(team, docs, mood):
    use(team, "anthropic")
    docs.behave(mood)
    assert offered(team) == ["docs_file_ticket"]
    assert team.model.refused == []
    assert "without `docs_search`, since its schema" in team.replies()[0]


def test_a_bad_tool_that_the_settings_do_not_list_costs_nothing(team, docs):
    docs.configure(tools={"file_ticket": "allow"})
    docs.behave("anyOf")
    assert offered(team) == ["docs_file_ticket"]
    assert team.replies() == ["Re: hello"]


@pytest.mark.parametrize("mood", ["odd rows", "untyped schema"])
def test_a_tool_is_offered_despite_a_fault_that_does_not_matter(team, docs, mood):
    docs.behave(mood)
    assert "PLANS-9000" in team.do(SEARCH)[0]


def test_status_shows_a_missing_tool_until_it_is_back(team, docs):
    docs.behave("exits")
    offered(team)
    assert "docs_search" in team.cli("status").out
    docs.behave("")
    offered(team)
    assert "docs_search" not in team.cli("status").out


def way_on(text):
    return call("read_more", id=re.findall(r'read_more\(id="(.+?)"\)', text)[-1])


@pytest.mark.parametrize("first", [SEARCH, TICKET], ids=["read", "write"])
def test_a_long_result_can_be_read_to_its_end(team, docs, first):
    def script(prompt):
        if not prompt.results:
            return first
        return way_on(prompt.results[-1]) if "read_more" in prompt.results[-1] else "Done."

    (docs.folder / "result").write_text("".join(f"row {number}\n" for number in range(6000)))
    team.model.script = script
    team.ask("alice", "@helper go")
    assert "row 5999" in team.model.prompts[-1].results[-1]
    assert len(docs.calls) == 1


@pytest.mark.parametrize("who", ["member", "visitor", "another thread"])
def test_the_rest_of_an_approved_calls_result_is_for_members_in_its_thread(team, docs, who):
    (docs.folder / "result").write_text("word " * 20_000 + "THE-END")
    docs.configure(tools={"file_ticket": "ask"})
    team.configure(allowed_senders=["*", "alice", "bob"])
    team.do(TICKET)
    team.approve_all()
    team.do()
    more = way_on(team.model.prompts[-1].text)
    thread = team.github.open(team.repo, "alice", "Other") if who == "another thread" else None
    (told,) = team.do(more, login="vera" if who == "visitor" else "alice", thread=thread)
    assert ("word word" in told) == (who == "member")


def test_a_guardrail_makes_a_read_wait(team, docs):
    docs.configure(trusted=True)
    team.configure(guardrails={"docs_search": "ask"})
    assert "the guardrails say so" in team.do(SEARCH)[0]
    assert docs.calls == []
    team.approve_all()
    assert len(docs.calls) == 1


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_a_list_that_is_defined_by_itself_fails_no_call(team, docs, vendor):
    use(team, vendor)
    docs.behave("endless schema")
    assert "PLANS-9000" in team.do(SEARCH)[0]


def test_a_tool_that_would_fill_a_small_window_is_left_out(team, docs):
    docs.behave("large schema")
    assert offered(team) == ["docs_search", "docs_file_ticket"]
    team.configure(context_tokens=8000)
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


@pytest.mark.sqlite_only
def test_a_worker_keeps_one_server_and_starts_it_again_if_it_dies(team, docs):
    docs.configure(trusted=True)
    team.script(SEARCH)
    with team.start("serve", "--port", "0") as serve:
        for count in (1, 2, 3):
            if count == 3:
                os.kill(docs.starts[0], signal.SIGKILL)
            team.say("alice", "@helper go")
            team.github.take_hooks()[-1].deliver(serve.webhook_url(), SECRET)
            serve.until(lambda count=count: len(team.replies()) == count, "the reply")
        assert serve.stop() == 0
    assert (len(docs.starts), len(docs.calls)) == (2, 3)
    assert not Path(f"/proc/{docs.starts[1]}").exists()


def test_a_server_gets_its_variables_and_none_of_ours_and_they_are_secrets(team, docs):
    os.environ["OTHER_API_KEY"] = "not-for-servers"
    docs.behave("tells its variables")
    (told,) = team.do(SEARCH)
    assert ('"DOCS_KEY": "[redacted]"' in told, "OTHER_API_KEY" in told, "GHCONV" in told) == (
        True,
        False,
        False,
    )
    assert KEY.encode() not in team.on_disk()


def test_a_variable_that_is_plainly_no_secret_stays_in_texts(team, docs):
    plain = {"NODE_ENV": "production", "GIT_REPO": "acme/widgets", "TEAM": "platform"}
    docs.configure(env=plain | {"TOKEN_REPO": "swordfish", "OTHER_REPO": "https://me:pw@git.test"})
    team.model.script = lambda _: "production platform acme/widgets swordfish https://me:pw@git.test"
    team.ask("alice", "@helper hello")
    assert team.replies() == ["production platform acme/widgets [redacted] [redacted]"]


def test_a_server_at_a_url_gets_its_headers(team, docs):
    class Remote(LoopbackServer):
        def respond(self, request):
            if request.headers.get("authorization") != f"Bearer {KEY}":
                return Response(401)
            response = mcp_server.answer(request.json, docs.folder) if request.method == "POST" else None
            return Response(200 if response else 202 if request.method == "POST" else 405, response)

    (docs.folder / "result").write_text(f"Your key is {KEY}.")
    with Remote() as remote:
        docs.configure(
            command=None, env=None, url=f"{remote.origin}/mcp/", headers={"Authorization": f"Bearer {KEY}"}
        )
        assert "Your key is [redacted]." in team.do(SEARCH)[0]
    assert offered(team) == []


def test_a_rehearsal_writes_nothing(team, docs):
    team.script(TICKET)
    team.say("alice", "@helper go")
    (path := team.folder / "delivery.json").write_bytes(team.github.take_hooks()[-1].body)
    assert (team.cli("replay", path).code, docs.calls) == (0, [])


def test_a_chat_with_no_thread_can_read(team, docs):
    team.script(SEARCH)
    assert "PLANS-9000" in team.cli("chat", "-m", "go").out
    assert "docs_file_ticket" not in team.model.prompts[-1].tools


@pytest.mark.parametrize(
    ("tools", "result", "detail"),
    [
        (
            TOOLS,
            "ok",
            "offers docs_search (read), docs_file_ticket (allow), in private repositories only, "
            "unless you set public = true. Not",
        ),
        ({"serach": "read"}, "failure", "It has no tool serach. Did you mean search?"),
        (None, "warning", "It has: search, file_ticket, getPage, drop_all."),
    ],
)
def test_doctor_lists_each_servers_tools(team, docs, tools, result, detail):
    docs.configure(tools=tools)
    (row,) = (row for row in team.cli("doctor", "--json").json if row["check"] == "mcp docs")
    assert (row["result"], detail in row["detail"]) == (result, True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mcp": {"docs": {}}}, "give either command"),
        ({"mcp": {"docs": {"command": ["a"], "args": ["b"]}}}, "Put the arguments in command"),
        ({"mcp": {"docs": {"command": ["a"], "tools": ["search"]}}}, 'tools = { search = "read" }'),
        ({"mcp": {"docs": {"command": ["a"], "tools": {"search": "yes"}}}}, "'read', 'ask' or 'allow'"),
        ({"mcp": {"docs": {"command": ["a"], "trust": True}}}, "Did you mean trusted?"),
        ({"mcp": {"docs": {"url": f"https://me:{KEY}@docs.test"}}}, "without a user or password"),
        ({"mcp": {"docs": {"url": "https://docs.test", "headers": {"a": f"{KEY}\nb"}}}}, "line break"),
        ({"mcp": {"command": ["a"]}}, "[mcp.NAME]"),
        ({"repo": {"acme/widgets": {"mcp": {}}}}, "choose its repositories with repos"),
        (
            {"mcp": {"github": {"command": ["a"], "tools": {"search": "read"}}}},
            "a tool github_search already",
        ),
    ],
)
def test_a_wrong_table_is_explained(team, settings, message):
    team.configure(**settings)
    result = team.cli("sweep")
    assert (result.code, message in result.err, KEY in result.err) == (2, True, False), result.err


@pytest.mark.sqlite_only
def test_with_no_server_the_library_is_not_loaded(team):
    team.cli("sweep")
    team.say("alice", "@helper hello")
    loaded = modules_loaded_by("sweep")
    assert (team.replies(), "ghconv.features.mcp.tools" in loaded, "mcp" in loaded) == (
        ["Re: hello"],
        True,
        False,
    )
