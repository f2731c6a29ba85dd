import asyncio
import resource
import socket
import sqlite3
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import httpx
import pytest
from structlog.testing import capture_logs

from ghconv.domain.errors import UsageError
from ghconv.intake.server import bind
from ghconv.intake.signature import sign
from ghconv.intake.webhook import MAX_BODY
from ghconv.practice.processes import GHCONV
from ghconv.practice.records import Hook
from tests.support.listener import post
from tests.support.project import SECRET

pytestmark = pytest.mark.postgres

MIB = 1024 * 1024
FORM = "application/x-www-form-urlencoded"
WRONG = "sha256=" + "0" * 64


def signed(body, event="issue_comment", **changes):
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-Hub-Signature-256": sign(SECRET, body),
    }
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    return [body], {name: value for name, value in headers.items() if value is not None}


ANSWERS = {
    "size comes first": (
        signed(b"", "ping", Content_Type=FORM, Content_Length=str(MAX_BODY + 1)),
        413,
        "25 MiB",
    ),
    "too large, with no length": (([b" " * MIB] * 26, signed(b"")[1]), 413, "25 MiB"),
    "a signed form": (signed(b"payload=%7B%7D", Content_Type=FORM), 415, "Content type"),
    "type before ping": (signed(b"{}", "ping", Content_Type=None), 415, "application/json"),
    "ping": (signed(b"{}", "ping"), 204, ""),
    "unsigned ping": (signed(b"?", "ping", X_Hub_Signature_256=None), 204, ""),
    "unsigned": (signed(b"?", X_Hub_Signature_256=None), 403, "missing"),
    "signature before shape": (signed(b"?", X_Hub_Signature_256=WRONG), 403, "does not match"),
    "not ASCII": (signed(b"{}", X_Hub_Signature_256="é"), 403, "does not match"),
    "not JSON": (signed(b"{"), 400, "not JSON"),
    "not JSON, unhandled event": (signed(b"\xff", "push"), 400, "not JSON"),
    "deep": (signed(b'{"a":' + b"[" * 100_000), 400, "not JSON"),
    "not an object": (signed(b"[]"), 400, "issue_comment"),
    "wrong shape": (signed(b'{"action":"created"}'), 400, "repository"),
    "no event": (signed(b"{}", None), 400, "X-GitHub-Event"),
    "unhandled": (signed(b"{}", "star", Content_Type="Application/JSON; charset=utf-8"), 204, ""),
}


@pytest.mark.parametrize(("request_", "status", "text"), ANSWERS.values(), ids=ANSWERS)
async def test_the_answers_and_their_order(webhook_with, request_, status, text):
    answered, said = await post(webhook_with(), *request_)
    assert answered == status
    assert text in said


@pytest.mark.parametrize(("event", "status"), [("issue_comment", 403), ("ping", 204)])
async def test_without_a_secret_everything_but_ping_is_refused(webhook_with, event, status):
    request = signed(b"{}", event, X_Hub_Signature_256=sign("", b"{}"))
    answered, _ = await post(webhook_with(webhook_secret=""), *request)
    assert answered == status


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/healthz", 200),
        ("POST", "/elsewhere", 404),
        ("GET", "/webhooks/github/", 405),
        pytest.param("POST", "/webhooks/github", 400, id="the sender hangs up"),
    ],
)
async def test_what_is_no_delivery(webhook_with, method, path, status):
    received, sent = asyncio.Queue(), asyncio.Queue()
    received.put_nowait({"type": "http.disconnect"})
    await webhook_with()({"method": method, "path": path, "headers": []}, received.get, sent.put)
    assert sent.get_nowait()["status"] == status


def test_a_port_that_is_taken_is_reported_with_the_remedy():
    with bind("127.0.0.1", 0) as taken, pytest.raises(UsageError, match="Choose another --host or --port"):
        bind("127.0.0.1", taken.getsockname()[1])


async def test_a_wrongly_signed_ping_is_logged(webhook_with):
    with capture_logs() as logged:
        await post(webhook_with(), *signed(b"{}", "ping", X_Hub_Signature_256=WRONG))
    assert "does not match" in logged[0]["reason"]


async def test_large_bodies_at_once_are_refused_and_a_usual_one_is_read(webhook_with, monkeypatch):
    monkeypatch.setattr("ghconv.intake.webhook._MAX_BUFFERED", 0)
    large, _ = await post(webhook_with(), [b" " * MIB] * 2, signed(b"")[1])
    usual, _ = await post(webhook_with(), [b"{", b"}"], signed(b"{}", "ping")[1])
    assert large == 503
    assert usual == 204


async def test_a_body_that_does_not_come_is_given_up(webhook_with, monkeypatch):
    monkeypatch.setattr("ghconv.intake.webhook._READ_SECONDS", 0)
    monkeypatch.setattr("ghconv.intake.webhook._TICK_SECONDS", 0.001)
    sent = asyncio.Queue()
    request = {"method": "POST", "path": "/webhooks/github", "headers": []}
    await webhook_with()(request, asyncio.Queue().get, sent.put)
    assert sent.get_nowait()["status"] == 408


def test_a_comment_is_stored_intact_with_no_request_to_github(listener):
    listener.say("alice", "@helper café 🎉")
    assert listener.deliver() == [202]
    assert listener.github.log == []
    (event,) = listener.events()
    assert event.state == "stored"
    assert event.message.body == "@helper café 🎉"


@pytest.mark.sqlite_only
def test_storing_fails_once_and_the_delivery_comes_twice_more(listener):
    listener.work()
    listener.say("alice", "@helper hello")
    hooks = listener.github.take_hooks()
    with closing(sqlite3.connect(listener.state / "ghconv.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END")
        assert listener.hear(hooks) == [503]
        db.execute("DROP TRIGGER full")
    assert listener.hear(hooks * 2) == [202, 204]
    assert listener.asked() == ["@helper hello"]


def test_a_store_that_hangs_gives_503_before_github_hangs_up(listener, monkeypatch):
    listener.say("alice", "@helper hello")
    hooks = listener.github.take_hooks()
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.intake.webhook._STORE_SECONDS", 0.01)
        patch.setattr("ghconv.intake.webhook._TICK_SECONDS", 0.01)
        patch.setattr("ghconv.engine.events.Events.append", lambda *_: asyncio.sleep(60))
        assert listener.hear(hooks) == [503]
    assert listener.hear(hooks) == [202]
    assert listener.asked() == ["@helper hello"]


def test_duplicates_are_known_by_the_body_since_the_delivery_id_is_unsigned(listener):
    listener.say("alice", "@helper one")
    listener.say("alice", "@helper two")
    one, two = listener.github.take_hooks()
    statuses = listener.hear([one, Hook(one.event, one.payload), Hook(two.event, two.payload, one.id)])
    assert statuses == [202, 204, 202]
    assert listener.asked() == ["@helper one", "@helper two"]


def test_a_dropped_or_overtaken_webhook_does_not_change_the_order(team):
    team.cli("sweep")
    for number in range(4):
        team.say("alice", f"@helper {number} café 🎉")
    _, late, _, last = team.github.take_hooks()
    team.hear([last])
    team.hear([late])
    assert team.replies() == [f"Re: {number} café 🎉" for number in range(4)]


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_huge_deep_and_slow_bodies_are_refused_while_real_ones_get_through(team):
    quick = "import ghconv.intake.webhook as w, ghconv.cli.main as m; w._READ_SECONDS = 5; m.main()"
    with team.start("serve", "--port", "0", command=[GHCONV[0], "-c", quick]) as serve, ExitStack() as stack:
        url = serve.webhook_url()
        resource.prlimit(serve.process.pid, resource.RLIMIT_DATA, (800 * MIB, 800 * MIB))
        resource.prlimit(serve.process.pid, resource.RLIMIT_CPU, (120, 120))

        def begin(length):
            address = ("127.0.0.1", urlsplit(url).port)
            connection = stack.enter_context(socket.create_connection(address, timeout=30))
            head = f"POST {urlsplit(url).path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n"
            connection.sendall(head.encode())
            return connection

        def status(connection):
            return int(connection.recv(100).split()[1])

        def send(body, event="issue_comment"):
            return httpx.post(url, content=body, headers=signed(body, event)[1], timeout=30).status_code

        assert status(begin(10**12)) == 413
        slow, large = begin(100), [begin(25 * MIB) for _ in range(50)]
        for connection in large:  # Together they are over the cap, and none is complete.
            with suppress(ConnectionError):
                connection.sendall(bytes(24 * MIB))
        team.say("alice", "@helper hello")
        assert send(team.github.take_hooks()[0].body) == 202
        assert status(slow) == 408
        assert 503 in map(status, large)
        assert send(b'{"a":' + b"[" * 5_000_000, "issues") == 400
        assert send(b'{"a":' + b"[" * 5_000_000, "push") == 400
        assert send(b'{"a":[' + b"[]," * 8_000_000 + b"1]}", "push") in (204, 400)
        serve.until(team.replies, "the reply")
