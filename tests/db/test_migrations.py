"""The migrations build the tables that the code describes, and carry old rows over."""

from pathlib import Path

import pytest
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, inspect, select
from sqlalchemy.types import JSON, Boolean, DateTime, Integer

from ghconv.db import migrations
from ghconv.db.tables import effects, events, metadata, tasks, turns, work_trees
from ghconv.features.reviews import inbox
from ghconv.text.marker import marker_for
from tests.support.values import MORNING

pytestmark = pytest.mark.postgres

BLANKS = {Boolean: False, Integer: 1, DateTime: MORNING, JSON: {}}


@pytest.fixture
def db(request):
    url = "sqlite://"
    if request.config.getoption("--postgres"):
        url = request.getfixturevalue("postgres").new_database().replace("://", "+psycopg://", 1)
    engine = create_engine(url)
    with engine.begin() as db:
        yield db
    engine.dispose()


class OldStore:
    """A store of an earlier format, whose rows name only the columns that matter."""

    def __init__(self, db, store_format):
        setup = config.Config(attributes={"connection": db})
        setup.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(setup, store_format)
        self.db, self.described = db, MetaData()
        self.described.reflect(db, only=lambda name, _: name in metadata.tables and name != "notes")
        self.add("repos", id=1)
        self.add("threads", id=1)

    def add(self, name, **values):
        table = self.described.tables[name]
        for column in table.c:
            if not column.nullable and not column.primary_key:
                blanks = (blank for kind, blank in BLANKS.items() if isinstance(column.type, kind))
                values.setdefault(column.name, next(blanks, ""))
        self.db.execute(table.insert(), values)


def test_the_migrations_build_exactly_the_tables(db):
    migrations.migrate(db)
    # Only migration 0006 describes the full-text index, which PostgreSQL keeps in the column `words`.
    but_the_index = {"include_name": lambda name, *_: not (name or "").startswith(("note_search", "words"))}
    assert compare_metadata(MigrationContext.configure(db, opts=but_the_index), metadata) == []


def test_what_only_the_wording_of_a_text_told_becomes_a_column(db):
    old = OldStore(db, "0008")
    outcomes = {
        "in doubt": "Its request ended first. It may have been written all the same.",
        "refused": "It may have been written all the same. Or so a comment said.",
        "unsent": None,
    }
    for key, outcome in outcomes.items():
        old.add("effects", id=key, key=key, outcome=outcome)
    reasons = {
        "own": ("ignore", "written by ghconv itself; the rule triage is not set off, since it is ours"),
        "elsewhere": ("ignore", "acme/other is not in allowed_repos"),
        "one of two": ("answer", "the rule a is set off; the rule b is not set off, since it is a draft"),
        "comment:7": ("answer", "a member asked"),
    }
    for key, (action, reason) in reasons.items():
        old.add("events", key=key, action=action, reason=reason, author_login="bob")
    for number, detail in enumerate(["stopped by bob in comment:7", "its comment was deleted"], 1):
        old.add("tasks", id=number, key=detail, state="stopped")
        old.add("steps", task_id=number, detail=detail)

    migrations.migrate(db)

    assert list(db.scalars(select(effects.c.key).where(effects.c.in_doubt))) == ["in doubt"]
    assert dict(db.execute(select(effects.c.key, effects.c.outcome)).all()) == outcomes
    grounds = select(events.c.key, events.c.ground).where(events.c.ground.is_not(None))
    assert dict(db.execute(grounds).all()) == {"own": "own text", "elsewhere": "not allowed"}
    assert list(db.scalars(select(events.c.key).where(events.c.was_declined))) == ["own"]
    assert list(db.scalars(select(tasks.c.stopped_in).order_by(tasks.c.id))) == ["comment:7", None]


def test_a_question_in_what_may_be_an_inboxs_issue_gets_the_inboxs_kind(db):
    old, marked = OldStore(db, "0008"), f"Findings\n\n{marker_for('inbox')}"
    old.add("threads", id=2, number=2)
    old.add("inbox_issues", thread_id=1, repo_id=1, number=2)
    old.add("threads", id=3, number=3, opening=marked)
    old.add("threads", id=4, number=4, opening=marked, is_pull=True)
    for key, thread_id, kind in [
        ("in an ordinary issue", 1, "turn"),
        ("in an issue that has its row", 2, "turn"),
        ("a command there", 2, "commands"),
        ("in an issue that has only its marker", 3, "turn"),
        ("in a pull request of ours", 4, "turn"),
    ]:
        old.add("tasks", key=key, thread_id=thread_id, kind=kind)

    migrations.migrate(db)

    changed = db.scalars(select(tasks.c.key).where(tasks.c.kind == inbox.KIND))
    assert set(changed) == {"in an issue that has its row", "in an issue that has only its marker"}


def test_the_tables_have_their_primary_keys(db):
    """Alembic's comparison leaves these out."""
    migrations.migrate(db)
    found = {name: inspect(db).get_pk_constraint(name)["constrained_columns"] for name in metadata.tables}
    assert found == {name: table.primary_key.columns.keys() for name, table in metadata.tables.items()}


def test_work_trees_and_turns_stay_whole_in_their_threads_own_session(db):
    old = OldStore(db, "0010")
    texts = {name: f"its {name}" for name in ("folder", "ref", "pull_head", "base", "commit_key")}
    lists = {name: [name, "é"] for name in ("calls", "trail", "additions", "merge", "brought", "conflicts")}
    old.add("work_trees", thread_id=1, repo_id=2**40, patch=bytes(range(256)), **texts, **lists)
    old.add("work_trees", thread_id=1, repo_id=2, patch=b"")
    old.add("tasks", id=1)
    old.add("turns", task_id=1, heard=["comment:1"], transcript="[]", position=1)

    def rows_of(table):
        return [dict(row) for row in db.execute(select(table).order_by(*table.primary_key)).mappings()]

    before = {table: rows_of(old.described.tables[table.name]) for table in (work_trees, turns)}
    migrations.migrate(db)
    for table, rows in before.items():
        assert rows_of(table) == [row | {"session": ""} for row in rows]
