import shutil
import sqlite3
from contextlib import closing

import pytest

from ghconv.db import migrations
from ghconv.engine.scheduler import worker_lock
from ghconv.practice.model import call


@pytest.mark.slow
def test_a_backup_while_serving_and_a_restore_after_which_nothing_is_answered_twice(team, tmp_path):
    team.configure(guardrails={"github_create_issue": "ask"})
    team.cli("sweep")
    team.use("github_create_issue", title="New")
    team.script(call("github_add_comment", number=2, body="Hi"), then="Done.")
    backup = tmp_path / "backup.db"
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: loop.logged("listening"), "the start")
        assert team.cli("backup", backup).code == 0
        assert team.cli("backup", backup).code == 2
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
    assert team.cli("restore", backup, "--yes").code == 0
    assert team.verdicts().count("answer") == 1
    assert team.cli("sweep").code == 0
    assert team.approvals() == []
    assert [write for write in team.writes() if "reactions" not in write] == writes
    assert len(team.model.prompts) == calls
    assert backup.stat().st_mode & 0o777 == 0o600


def from_a_newer_release(backup):
    with closing(sqlite3.connect(backup)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")


@pytest.mark.parametrize(
    "harm",
    [
        pytest.param(lambda backup: backup.unlink(), id="missing"),
        pytest.param(lambda backup: backup.write_text("text"), id="not a database"),
        pytest.param(lambda backup: backup.write_bytes(backup.read_bytes()[:50_000]), id="cut"),
        pytest.param(from_a_newer_release, id="newer"),
    ],
)
def test_a_bad_backup_changes_nothing(parts, cli, tmp_path, harm):
    parts.task()
    backup = tmp_path / "backup.db"
    assert cli("backup", backup).code == 0
    parts.task()
    parts.close()
    harm(backup)
    assert cli("restore", backup, "--yes").code == 2
    assert len(cli("sessions", "show", "acme/widgets#1", "--json").json["messages"]) == 2


def test_a_backup_cannot_replace_the_store_itself(parts, cli):
    parts.task()
    result = cli("backup", parts.state / "ghconv.db", "--yes")
    assert result.code == 1
    assert "one of the store's own names" in result.err


def test_a_damaged_store_can_be_restored(team, tmp_path):
    team.ask("alice", "@helper hello")
    team.cli("backup", tmp_path)
    (team.state / "ghconv.db").write_text("x" * 5000)
    assert team.cli("restore", next(tmp_path.glob("ghconv-*.db"))).code == 0
    assert team.verdicts() == ["answer"]


def test_an_older_store_is_copied_before_it_is_migrated(team, tmp_path, monkeypatch):
    team.ask("alice", "@helper hello")
    older, folder = migrations.REVISIONS[-1], shutil.copytree(migrations._MIGRATIONS, tmp_path / "migrations")
    step = "def upgrade():\n    op.execute('CREATE TABLE later (x)')\n"
    (folder / "versions/9000_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', {older!r}\n{step}"
    )
    monkeypatch.setattr(migrations, "_MIGRATIONS", folder)
    monkeypatch.setattr(migrations, "REVISIONS", [*migrations.REVISIONS, "9000"])
    assert team.verdicts() == ["answer"]
    for name, revision in (("ghconv.db", "9000"), (f"ghconv.db.{older}.bak", older)):
        with closing(sqlite3.connect(team.state / name)) as db:
            assert db.execute("SELECT version_num, count(*) FROM alembic_version, events").fetchone() == (
                revision,
                1,
            )
    team.cli("sessions", "forget", "acme/widgets#1")
    assert b"hello" not in team.on_disk()


def test_a_restore_keeps_a_pause_and_each_store_that_it_replaced(team, tmp_path):
    team.cli("sweep")
    team.cli("backup", backup := tmp_path / "backup.db")
    team.cli("pause")
    team.ask("alice", "@helper xylophone")
    assert [team.cli("restore", backup).code for _ in range(2)] == [0, 0]
    assert b"xylophone" in team.on_disk()
    assert team.cli("sweep").code == 0
    assert team.replies() == []


def test_a_restore_is_refused_while_a_worker_runs(parts, cli, tmp_path):
    parts.task()
    parts.close()
    assert cli("backup", tmp_path / "backup.db").code == 0
    before = (parts.state / "ghconv.db").stat().st_ino
    with worker_lock(parts.state):
        result = cli("restore", tmp_path / "backup.db", "--yes")
    assert result.code == 1
    assert "A worker is running on this state folder" in result.err
    assert (parts.state / "ghconv.db").stat().st_ino == before
