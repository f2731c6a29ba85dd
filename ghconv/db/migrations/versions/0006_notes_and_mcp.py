"""Notes with their full-text index, and the results of calls to MCP servers."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_ADD = "INSERT INTO note_search (rowid, text, about) VALUES (new.id, new.text, new.about);"
_DROP = """INSERT INTO note_search (note_search, rowid, text, about)
    VALUES ('delete', old.id, old.text, old.about);"""
_SEARCH = {
    "sqlite": [
        "CREATE VIRTUAL TABLE note_search USING fts5"
        "(text, about, content = notes, content_rowid = id, tokenize = 'porter unicode61')",
        # Each word is looked for in every piece of the index, so pieces are merged as early as can be.
        "INSERT INTO note_search (note_search, rank) VALUES ('crisismerge', 2)",
        f"CREATE TRIGGER note_added AFTER INSERT ON notes BEGIN {_ADD} END",
        f"CREATE TRIGGER note_changed AFTER UPDATE OF text, about ON notes BEGIN {_DROP} {_ADD} END",
    ],
    "postgresql": [
        # Without its punctuation, a path or a dotted name is found by each of its words.
        "ALTER TABLE notes ADD words tsvector GENERATED ALWAYS AS"
        " (to_tsvector('english', regexp_replace(text || ' ' || about, '[[:punct:]]', ' ', 'g'))) STORED",
        "CREATE INDEX note_search ON notes USING gin (words) WITH (fastupdate = off)",
    ],
}


def upgrade() -> None:
    op.add_column("effects", sa.Column("result", sa.Text))
    op.add_column("findings", sa.Column("is_inside_text", sa.Boolean))
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("repo_id", sa.BigInteger, sa.ForeignKey("repos.id"), nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("about", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("by_model", sa.Boolean, nullable=False),
        sa.Column("for_reviews", sa.Boolean, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("event_id", sa.Integer, sa.ForeignKey("events.id"), index=True),
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), index=True),
        sa.UniqueConstraint("key", name="one_note_per_key"),
    )
    op.create_table(
        "note_readings",
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
        sa.Column(
            "note_id",
            sa.Integer,
            sa.ForeignKey("notes.id"),
            primary_key=True,
            autoincrement=False,
            index=True,
        ),
    )
    for statement in _SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)
