import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from ghconv.intake.signature import sign
from ghconv.practice.records import Hook
from tests.support.openapi import SHARED
from tests.support.team import SECRET

pytestmark = pytest.mark.postgres


def signed(body, event="issue_comment", **changes):
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-Hub-Signature-256": sign(SECRET, body),
    }
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    return body, {name: value for name, value in headers.items() if value is not None}


FORM = "application/x-www-form-urlencoded"
WRONG = "sha256=" + "0" * 64
HUGE = b" " * (25 * 1024 * 1024 + 1)


@pytest.mark.parametrize(
    ("request_", "status", "text"),
    [
        pytest.param(signed(HUGE, "ping", Content_Type=FORM), 413, "25 MiB", id="size comes first"),
        pytest.param(signed(b"payload=%7B%7D", Content_Type=FORM), 415, "Content type", id="a signed form"),
        pytest.param(
            signed(b"{}", "ping", Content_Type=None), 415, "application/json", id="type before ping"
        ),
        pytest.param(signed(b"{}", "ping"), 204, "", id="ping"),
        pytest.param(signed(b"?", "ping", X_Hub_Signature_256=None), 204, "", id="unsigned ping"),
        pytest.param(signed(b"?", X_Hub_Signature_256=None), 403, "missing", id="unsigned"),
        pytest.param(
            signed(b"?", X_Hub_Signature_256=WRONG), 403, "does not match", id="signature before shape"
        ),
        pytest.param(signed(b"{}", X_Hub_Signature_256="é".encode()), 403, "does not match", id="not ASCII"),
        pytest.param(signed(b"{"), 400, "not JSON", id="not JSON"),
        pytest.param(signed(b"\xff", "push"), 400, "not JSON", id="not JSON, unhandled event"),
        pytest.param(signed(b'{"a":' + b"[" * 100_000), 400, "not JSON", id="deep"),
        pytest.param(signed(b"[]"), 400, "issue_comment", id="not an object"),
        pytest.param(signed(b'{"action":"created"}'), 400, "repository", id="wrong shape"),
        pytest.param(signed(b"{}", None), 400, "X-GitHub-Event", id="no event"),
        pytest.param(
            signed(b"{}", "star", Content_Type="Application/JSON; charset=utf-8"), 204, "", id="unhandled"
        ),
    ],
)
def test_the_answers_and_their_order(team, request_, status, text):
    (answer,) = team.post(request_)
    assert answer.status_code == status
    assert text in answer.text


def test_a_body_without_a_length_is_limited_too(team):
    async def chunks():
        for _ in range(26):
            yield b" " * 1024 * 1024

    assert team.post((chunks(), signed(b"")[1]))[0].status_code == 413


def test_without_a_secret_everything_but_ping_is_refused(team):
    team.configure(webhook_secret=None)
    team.say("alice", "@helper hello")
    (hook,) = team.github.take_hooks()
    answers = team.post((hook.body, hook.headers("")), signed(b"{}", "ping"))
    assert [answer.status_code for answer in answers] == [403, 204]


def test_a_wrongly_signed_ping_is_logged(team, capfd):
    team.post(signed(b"{}", "ping", X_Hub_Signature_256=WRONG))
    assert "does not match" in capfd.readouterr().err


def test_raw_utf8_is_accepted_intact(team):
    team.say("alice", "@helper café 🎉")
    assert team.hear() == [202]
    assert team.replies() == ["Re: café 🎉"]


def test_202_needs_neither_github_nor_the_model(team):
    team.say("alice", "@helper hello")
    (hook,) = team.github.take_hooks()
    assert team.post((hook.body, hook.headers(SECRET)), work=False)[0].status_code == 202
    assert (team.github.log, team.model.prompts) == ([], [])
    assert team.messages()[0]["state"] == "stored"


@pytest.mark.sqlite_only
def test_storing_fails_once_and_the_delivery_comes_twice_more(team):
    team.work()
    team.say("alice", "@helper hello")
    hooks = team.github.take_hooks()
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END")
        assert team.hear(hooks) == [503]
        db.execute("DROP TRIGGER full")
    assert team.hear(hooks * 2) == [202, 204]
    assert team.replies() == ["Re: hello"]


def test_a_store_that_hangs_gives_503_before_github_hangs_up(team, monkeypatch):
    team.say("alice", "@helper hello")
    hooks = team.github.take_hooks()
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.intake.webhook._STORE_SECONDS", 0.05)
        patch.setattr("ghconv.engine.events.Events.append", lambda *_: asyncio.sleep(60))
        assert team.hear(hooks) == [503]
    assert (team.hear(hooks), team.replies()) == ([202], ["Re: hello"])


def test_duplicates_are_known_by_the_body_since_the_delivery_id_is_unsigned(team):
    team.say("alice", "@helper one")
    team.say("alice", "@helper two")
    one, two = team.github.take_hooks()
    assert team.hear([one, Hook(one.event, one.payload), Hook(two.event, two.payload, one.id)]) == [
        202,
        204,
        202,
    ]
    assert team.replies() == ["Re: one", "Re: two"]


@pytest.mark.sqlite_only
def test_what_is_dropped_has_a_reason_and_no_text_is_kept(team):
    other = team.github.open(
        team.github.add_repo("other/repo", alice="write"), "alice", "@helper private words"
    )
    report = team.say("coverage[bot]", "hello")
    team.github.edit(report, "coverage[bot]", "@helper private words")
    assert team.hear() == [204, 202, 204]
    reasons = [row["reason"] for row in team.cli("deliveries", "--json").json]
    assert (reasons[0], reasons[2]) == (
        "ghconv does not act on issue_comment.edited",
        "other/repo is not in allowed_repos",
    )
    assert team.replies(other) == []
    assert b"private words" not in (team.state / "ghconv.db").read_bytes()


def test_payloads_are_kept_a_week_and_reasons_a_month(team, later):
    team.ask("alice", "hello")
    (row,) = team.cli("deliveries", "list", "--json").json
    later(days=8)
    team.cli("sweep")
    assert team.cli("deliveries", "show", row["id"], "--json").json == row | {"payload": None}
    assert "over 7 days old" in team.cli("replay", row["id"]).err
    later(days=23)
    team.cli("sweep")
    assert team.cli("deliveries", "list", "--json").json == []


EXAMPLES = sorted((SHARED / "webhooks").glob("*/*.json"))
TRIGGERS = {
    "issues/opened",
    "pull_request/opened",
    "issue_comment/created",
    "pull_request_review_comment/created",
}
CONTEXT = {"issues/reopened", "pull_request/closed", "pull_request/reopened"}


@pytest.mark.skipif(not EXAMPLES, reason="GitHub's example payloads are in ../shared, which is absent")
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_githubs_example_payloads(team, path):
    team.configure(
        allowed_repos=["codertocat/*", "octocoders/*"], allowed_senders=["codertocat"], respond="always"
    )
    event, payload = path.parent.name, json.loads(path.read_bytes())
    kind = f"{event}/{payload.get('action')}"
    if kind in CONTEXT or (kind in TRIGGERS and "transfer" in path.name):
        status, verdict = 202, "note"
    elif kind in TRIGGERS:
        status, verdict = 202, "answer"
    elif kind == "discussion/created":  # The example is an issue that is being converted.
        status, verdict = 202, "note"
    elif kind == "discussion_comment/created":
        status, verdict = 202, "answer"
    elif kind.endswith("/deleted") or (kind.endswith("/edited") and payload.get("changes")):
        status, verdict = 202, "ignore"
    else:  # The example reviews have no text.
        status, verdict = 202 if kind == "pull_request_review/submitted" else 204, "ignore"

    assert team.post(signed(path.read_bytes(), event), work=False)[0].status_code == status
    replayed = team.cli("replay", path, "--event", event, "--no-model", "--json").json
    assert replayed["verdict"] == verdict
    assert replayed["reason"]
    if status == 202:
        assert team.cli("replay", path, "--no-model", "--json").json["event"] == replayed["event"]
