"""Status, sessions, metrics, backups and upgrades."""

import shutil
import socket
import sqlite3
from contextlib import closing

import httpx
import pytest

from ghconv.db import schema
from ghconv.practice.model import call
from tests.support.team import SECRET


def on_disk(team):
    return b"".join(path.read_bytes() for path in team.state.rglob("*") if path.is_file())


def test_status_tells_of_work_failures_spend_and_what_waits(team):
    assert "worker\tnot running" in team.cli("status").out
    team.configure(autonomy="ask")
    team.use("github_create_issue", title="New")
    team.model.script = lambda _: ""
    team.ask("alice", "@helper fail")
    for _ in range(2):
        team.cli("sweep")
    with team.start("sweep", "--loop") as loop:
        loop.until(lambda: loop.logged("listening"), "the start")
        found, shown = team.cli("status", "--json").json, team.cli("status").out
    assert (found["running"], found["queue"], len(found["approvals"]), found["today"]["calls"]) == (
        True,
        {"failed": 1},
        1,
        4,
    )
    assert (found["last_sweep"]["swept"], found["quota"]["limit"]) == (1, 5000)
    assert "acme/widgets#1 (failed): the model gave an empty answer" in shown


def test_a_session_reads_like_a_conversation_with_tool_calls_and_cost(team):
    team.configure(model="gpt-4o")
    team.use("github_get_file", path="README.md")
    team.hear()
    lines = [line[:30] for line in team.cli("sessions", "show", "acme/widgets#1").out.splitlines() if line]
    assert [line.split()[0] for line in lines] == [
        "acme/widgets#1",
        "alice",
        "@helper",
        "→",
        "→",
        "→",
        "ghconv",
        "Done.",
    ]
    assert (lines[4].startswith('→ github_get_file({"path"'), " tokens, $0.0" in lines[5]) == (True, True)
    assert "\n\n@helper go\n\n" in team.cli("sessions", "export", "acme/widgets#1").out
    (called,) = team.cli("sessions", "export", "acme/widgets#1", "--format", "json").json["messages"][0][
        "tool_calls"
    ]
    assert "# Read me" in called["result"]


def test_forget_erases_the_text_from_disk_while_serving_and_nothing_old_is_answered_again(team):
    team.issue.title = team.issue.body = "xylophone"
    other = team.github.open(team.repo, "bob", "Another", "marimba")
    team.configure(sweep_interval=0.1, autonomy="ask")
    team.script(call("github_create_issue", title="xylophone"), then="xylophone")
    with team.start("serve", "--port", "0") as serve:
        url = serve.webhook_url()
        team.say("alice", "@helper xylophone " * 500)
        hooks = team.github.take_hooks()
        for hook in hooks:
            hook.deliver(url, SECRET)
        serve.until(lambda: serve.logged("ignored"), "the reply's echo")
        assert b"xylophone" in on_disk(team)
        assert team.cli("sessions", "forget", "acme/widgets#1", "--yes").code == 0
        shutil.rmtree(team.state / "cache")
        assert hooks[-1].deliver(url, SECRET) == 204
        team.cli("sweep")
        assert (b"xylophone" in on_disk(team), b"marimba" in on_disk(team)) == (False, True)
        serve.until(lambda: len(team.replies()) > 1, "word that the waiting write is gone")
    _, notice = team.replies()
    assert "the writes that waited for approval" in notice
    assert team.replies(other) == []
    assert team.approvals() == []


def test_metrics_are_on_a_port_of_their_own(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with team.start("serve", "--port", "0", "--metrics-port", str(port)) as refused:
            assert (refused.process.wait(60), "another --metrics-port" in refused.output) == (2, True)
    with team.start("serve", "--port", "0", "--metrics-port", str(port)) as serve:
        url = serve.webhook_url()
        team.say("alice", "@helper hello")
        team.github.take_hooks()[0].deliver(url, SECRET)
        (done,) = serve.until(lambda: serve.logged("done"), "the reply")
        page = httpx.get(f"http://127.0.0.1:{port}/metrics").text
        assert httpx.get(url.replace("/webhooks/github", "/metrics")).status_code == 404
    for line in (
        'ghconv_deliveries_total{status="202"} 1.0',
        "ghconv_reply_seconds_count 1.0",
        'ghconv_queue{state="failed"} 0.0',
    ):
        assert line in page
    assert (done["thread"], done["message"]) == ("acme/widgets#1", "comment:1001")


def test_a_backup_while_serving_and_a_restore_after_which_nothing_is_answered_twice(team, tmp_path):
    team.configure(guardrails={"github_create_issue": "ask"})
    team.cli("sweep")
    team.use("github_create_issue", title="New")
    team.script(call("github_add_comment", number=2, body="Hi"), then="Done.")
    backup = tmp_path / "backup.db"
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: loop.logged("listening"), "the start")
        assert (team.cli("backup", backup).code, team.cli("backup", backup).code) == (0, 2)
        for login, text in (
            ("bob", f"/approve {team.approvals()[0]['id']}"),
            ("alice", "go"),
            ("mallory", "hi"),
        ):
            count = len(team.replies())
            team.say(login, f"@helper {text}")
            loop.until(lambda count=count: len(team.replies()) > count, "the reply")
        assert "Stop it first" in team.cli("restore", backup, "--yes").err
        loop.stop()
    writes, calls = [write for write in team.writes() if "reactions" not in write], len(team.model.prompts)
    assert (team.cli("restore", backup, "--yes").code, team.verdicts().count("answer")) == (0, 1)
    assert team.cli("sweep").code == 0
    assert team.approvals() == []
    assert ([write for write in team.writes() if "reactions" not in write], len(team.model.prompts)) == (
        writes,
        calls,
    )
    assert backup.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("harm", ["missing", "text", "cut", "newer"])
def test_a_bad_backup_changes_nothing(team, tmp_path, harm):
    team.ask("alice", "@helper hello")
    team.cli("backup", backup := tmp_path / "backup.db")
    if harm == "newer":
        with closing(sqlite3.connect(backup)) as db, db:
            db.execute("UPDATE alembic_version SET version_num = '9999'")
    else:
        backup.unlink() if harm == "missing" else backup.write_bytes(
            b"text" if harm == "text" else backup.read_bytes()[:50_000]
        )
    assert (team.cli("restore", backup, "--yes").code, team.verdicts()) == (2, ["answer"])


def test_a_damaged_store_can_be_restored(team, tmp_path):
    team.ask("alice", "@helper hello")
    team.cli("backup", tmp_path)
    (team.state / "ghconv.db").write_text("x" * 5000)
    assert (team.cli("restore", next(tmp_path.glob("ghconv-*.db"))).code, team.verdicts()) == (0, ["answer"])


def test_an_older_store_is_copied_before_it_is_migrated(team, tmp_path, monkeypatch):
    team.ask("alice", "@helper hello")
    older, folder = schema.REVISIONS[-1], shutil.copytree(schema._MIGRATIONS, tmp_path / "migrations")
    step = "def upgrade():\n    op.execute('CREATE TABLE later (x)')\n"
    (folder / "versions/9000_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', {older!r}\n{step}"
    )
    monkeypatch.setattr(schema, "_MIGRATIONS", folder)
    monkeypatch.setattr(schema, "REVISIONS", [*schema.REVISIONS, "9000"])
    assert team.verdicts() == ["answer"]
    for name, revision in (("ghconv.db", "9000"), (f"ghconv.db.{older}.bak", older)):
        with closing(sqlite3.connect(team.state / name)) as db:
            assert db.execute("SELECT version_num, count(*) FROM alembic_version, events").fetchone() == (
                revision,
                1,
            )
    team.cli("sessions", "forget", "acme/widgets#1")
    assert b"hello" not in on_disk(team)


def test_a_restore_keeps_a_pause_and_each_store_that_it_replaced(team, tmp_path):
    team.cli("sweep")
    team.cli("backup", backup := tmp_path / "backup.db")
    team.cli("pause")
    team.ask("alice", "@helper xylophone")
    assert [team.cli("restore", backup).code for _ in range(2)] == [0, 0]
    assert b"xylophone" in on_disk(team)
    assert (team.cli("sweep").code, team.replies()) == (0, [])
