"""A server that misbehaves costs only its own tools, and learns none of our secrets."""

import os
import signal

import psutil
import pytest

from ghconv.features.mcp.servers import flaw_of
from ghconv.practice.loopback import LoopbackServer, Response
from ghconv.practice.model import call
from tests.support import mcp_server
from tests.support.docs_server import KEY, SEARCH

READ_THE_THREAD = call("github_get_issue")
NO_ANSWER = "since the server docs gave no answer."
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    "mood",
    ["exits", "bad list", "missing", pytest.param("hangs", marks=SLOW), pytest.param("babbles", marks=SLOW)],
)
def test_a_broken_server_costs_only_its_own_tools(worker, docs, mood, capfd):
    docs.behave(mood)
    if mood == "missing":
        docs.configure(command=["no-such-program"])
    elif mood in ("hangs", "babbles"):
        docs.configure(seconds=0.5)
    ours, theirs = worker.turn(READ_THE_THREAD, SEARCH)
    assert "It stops at step three" in ours
    assert theirs.startswith("Unknown tool")
    assert worker.replies() == [
        f"I answered without `docs_search`, `docs_file_ticket`, {NO_ANSWER}\n\nRe: go"
    ]
    log = capfd.readouterr().err
    assert "tools are left out" in log
    assert [words for words in (KEY, "Traceback", "is wrong for") if words in log] == []


@pytest.mark.parametrize(
    "mood", ["dies in a call", "bad result", pytest.param("hangs in a call", marks=pytest.mark.slow)]
)
def test_a_read_that_fails_is_a_result(worker, docs, mood):
    docs.configure(seconds=3 if mood == "hangs in a call" else None)
    docs.behave(mood)
    assert worker.turn(SEARCH)[0].startswith("Failed:")
    assert worker.replies() == [f"I answered without `docs_search`, {NO_ANSWER}\n\nRe: go"]


@pytest.mark.parametrize(
    ("schema", "flaw"),
    [
        pytest.param({}, None, id="untyped"),
        pytest.param(None, "its schema is not that of an object", id="none"),
        pytest.param({"type": "array"}, "its schema is not that of an object", id="a list"),
        pytest.param(
            {"anyOf": []}, "its schema has anyOf at the top, which models' vendors refuse", id="anyOf"
        ),
        pytest.param({"required": "text"}, "its schema is not valid", id="not valid"),
        pytest.param({"description": "a" * 20_000}, "its schema is too large", id="too large"),
    ],
)
def test_which_schemas_no_model_takes(schema, flaw):
    assert flaw_of(schema) == flaw


def test_a_tool_with_such_a_schema_costs_only_itself_and_that_is_said(worker, docs):
    for mood in ("anyOf", "typed anyOf", "no schema", "list schema"):
        docs.behave(mood)
        (told,) = worker.turn(SEARCH)
        assert told.endswith("docs_file_ticket.")
        assert "without `docs_search`, since its schema" in worker.replies()[-1]


def test_a_bad_tool_that_the_settings_do_not_list_costs_nothing(worker, docs):
    docs.configure(tools={"file_ticket": "allow"})
    docs.behave("anyOf")
    assert worker.turn(SEARCH)[0].endswith("docs_file_ticket.")
    assert worker.replies() == ["Re: go"]


@pytest.mark.parametrize("mood", ["odd rows", "untyped schema"])
def test_a_tool_is_offered_despite_a_fault_that_does_not_matter(worker, docs, mood):
    docs.behave(mood)
    assert "PLANS-9000" in worker.do(SEARCH)[0]


@pytest.mark.postgres
def test_status_shows_a_missing_tool_until_it_is_back(worker, docs, cli):
    docs.behave("exits")
    worker.turn(SEARCH)
    assert "docs_search" in cli("status").out
    docs.behave("")
    worker.turn(SEARCH)
    assert "docs_search" not in cli("status").out


def test_one_server_is_kept_and_started_again_if_it_dies_and_ends_with_the_app(worker, docs):
    docs.configure(trusted=True)
    worker.do(SEARCH)
    worker.do(SEARCH)
    os.kill(docs.starts[0], signal.SIGKILL)
    assert "PLANS-9000" in worker.do(SEARCH)[0]
    worker.close()
    assert len(docs.starts) == 2
    assert len(docs.calls) == 3
    assert not psutil.pid_exists(docs.starts[1])


def test_a_server_gets_its_variables_and_none_of_ours_and_they_are_secrets(worker, docs):
    os.environ["OTHER_API_KEY"] = "not-for-servers"
    docs.behave("tells its variables")
    (told,) = worker.do(SEARCH)
    assert '"DOCS_KEY": "[redacted]"' in told
    assert "OTHER_API_KEY" not in told
    assert "GHCONV" not in told


def test_a_server_at_a_url_gets_its_headers(worker, docs):
    class Remote(LoopbackServer):
        def respond(self, request):
            if request.headers.get("authorization") != f"Bearer {KEY}":
                return Response(401)
            if request.method != "POST":
                return Response(405)
            response = mcp_server.answer(request.json, docs.folder)
            return Response(200 if response else 202, response)

    docs.answer_with(f"Your key is {KEY}.")
    with Remote() as remote:
        url, headers = f"{remote.origin}/mcp/", {"Authorization": f"Bearer {KEY}"}
        docs.configure(command=None, env=None, url=url, headers=headers)
        assert "Your key is [redacted]." in worker.do(SEARCH)[0]
        worker.close()
    assert worker.do(SEARCH)[0].startswith("Unknown tool")
