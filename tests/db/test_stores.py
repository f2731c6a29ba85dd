"""A store that cannot be used is reported, and left as it is."""

import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from ghconv.db.facts import Facts
from ghconv.db.stores import is_shared, open_file
from ghconv.domain.errors import UsageError
from ghconv.store import effect_kinds
from tests.support.values import some_settings


async def test_a_folder_may_have_any_name(tmp_path):
    with open_file(folder := tmp_path / "100% odd? #folder", effect_kinds) as store:
        await Facts(store).set("a name", "a value")
    with closing(sqlite3.connect(folder / "ghconv.db")) as db:
        assert db.execute("SELECT value FROM facts WHERE name = 'a name'").fetchall() == [("a value",)]


def test_the_state_is_private(parts):
    parts.state.mkdir(mode=0o755)
    parts.task()
    paths = (parts.state, parts.state / "cache", parts.state / "ghconv.db")
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700, 0o600]


def test_a_store_from_a_newer_release_is_refused_untouched(parts, cli):
    with open_file(parts.state, effect_kinds):
        pass
    with closing(sqlite3.connect(parts.state / "ghconv.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (parts.state / "ghconv.db").read_bytes()
    result = cli("sessions")
    assert result.code == 2
    assert "Upgrade ghconv" in result.err
    assert (parts.state / "ghconv.db").read_bytes() == before


def test_a_damaged_store_is_reported_and_left_alone(parts, cli):
    parts.state.mkdir()
    (parts.state / "ghconv.db").write_text("not a database" * 100)
    result = cli("sessions")
    assert result.code == 1
    assert "file is not a database" in result.err
    assert (parts.state / "ghconv.db").read_text() == "not a database" * 100


@pytest.mark.parametrize(
    "command", [["sweep", "--loop"], ["sweep"], ["restore", "backup.db"], ["status"]], ids=" ".join
)
def test_a_state_folder_that_cannot_be_written_is_a_clear_error(parts, cli, command):
    # Root may write anywhere, but not where a folder stands in place of each file.
    for name in ("loop.lock", "scheduler.lock", "ghconv.db"):
        (parts.state / name).mkdir(parents=True)
    result = cli(*command)
    assert result.code == 1
    assert result.err.startswith("error: Cannot")
    assert str(parts.state) in result.err


@pytest.mark.postgres
def test_one_store_never_mixes_two_githubs(parts, cli):
    parts.thread()
    parts.configure(api_url=parts.github.api_url.replace("127.0.0.1", "localhost"))
    result = cli("sweep")
    assert result.code == 2
    assert "Set another state_dir" in result.err


@pytest.mark.slow
def test_the_features_are_imported_only_for_a_kind_of_theirs_and_the_model_never():
    script = """
import sys
from ghconv.store import effect_kinds
for wanted in ("Reply", "NewIssue"):
    next(kind for kind in effect_kinds() if kind.KIND == wanted)
    print(*(name for name in ("ghconv.app", "pydantic_ai") if name in sys.modules))
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ended.stdout.splitlines() == ["", "ghconv.app"]


def test_half_a_set_up_for_several_machines_is_refused():
    with pytest.raises(UsageError, match="database_url is not set"):
        is_shared(some_settings(temporal_address="temporal.test:7233"))
