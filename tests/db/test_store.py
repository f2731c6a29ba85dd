import asyncio
import sqlite3
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from ghconv.db.opening import open_file
from ghconv.db.tables import metadata
from ghconv.domain.errors import SupersededError
from ghconv.engine.events import Events
from ghconv.store import effect_kinds

pytestmark = pytest.mark.postgres


@pytest.mark.sqlite_only
def test_the_migrations_build_exactly_the_tables(tmp_path):
    with open_file(tmp_path / "100% odd? #folder", effect_kinds):
        pass
    engine = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(tmp_path / "100% odd? #folder" / "ghconv.db")
    )
    with engine.connect() as db:
        but_the_index = {"include_name": lambda name, *_: not (name or "").startswith("note_search")}
        assert compare_metadata(MigrationContext.configure(db, opts=but_the_index), metadata) == []


@pytest.mark.sqlite_only
def test_the_state_is_private(team):
    team.state.mkdir(mode=0o755)
    team.ask("alice", "@helper hello")
    modes = [
        stat.S_IMODE(path.stat().st_mode)
        for path in (team.state, team.state / "cache", team.state / "ghconv.db")
    ]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.sqlite_only
def test_a_store_from_a_newer_release_is_refused_untouched(team):
    team.work()
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (team.state / "ghconv.db").read_bytes()
    result = team.cli("sessions")
    assert (result.code, "Upgrade ghconv" in result.err) == (2, True)
    assert (team.state / "ghconv.db").read_bytes() == before


@pytest.mark.sqlite_only
def test_a_damaged_store_is_reported_and_left_alone(team):
    team.state.mkdir()
    (team.state / "ghconv.db").write_text("not a database" * 100)
    result = team.cli("sessions")
    assert (result.code, "file is not a database" in result.err) == (1, True)
    assert (team.state / "ghconv.db").read_text() == "not a database" * 100


def test_one_store_never_mixes_two_githubs(team):
    team.work()
    team.configure(api_url=team.github.api_url.replace("127.0.0.1", "localhost"))
    result = team.cli("sweep")
    assert (result.code, "Set another state_dir" in result.err) == (2, True)


@pytest.mark.sqlite_only
def test_an_event_changes_only_from_the_state_that_its_holder_saw(team):
    asked = team.ask("alice", "A note.")

    async def race(store):
        (event,) = await Events(store).with_keys([f"comment:{asked.id}"])
        await Events(store).reconsider(event, event.message, "replayed")
        await Events(store).reconsider(event, event.message, "replayed")

    with open_file(team.state, effect_kinds) as store, pytest.raises(SupersededError):
        asyncio.run(race(store))
