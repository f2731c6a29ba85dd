"""Columns for what could only be told from the wording of a text, and a kind of task for inboxes."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    _add_doubt()
    _add_grounds()
    _add_stops()
    _mark_questions_in_inboxes()


def _add_doubt() -> None:
    op.add_column("effects", sa.Column("in_doubt", sa.Boolean, nullable=False, server_default=sa.false()))
    effects = sa.table("effects", sa.column("outcome", sa.Text), sa.column("in_doubt", sa.Boolean))
    said_so = effects.c.outcome.endswith("It may have been written all the same.")
    op.execute(effects.update().where(said_so).values(in_doubt=True))


def _add_grounds() -> None:
    op.add_column("events", sa.Column("ground", sa.Text))
    op.add_column("events", sa.Column("was_declined", sa.Boolean, nullable=False, server_default=sa.false()))
    events = sa.table("events", *map(sa.column, ("action", "reason", "ground", "was_declined")))
    for words, column, value in (
        ("written by ghconv itself", "ground", "own text"),
        (" is not in allowed_repos", "ground", "not allowed"),
        (" is not set off, since ", "was_declined", True),
    ):
        said_so = events.c.reason.contains(words, autoescape=True)
        op.execute(events.update().where(events.c.action != "answer", said_so).values({column: value}))


def _add_stops() -> None:
    op.add_column("tasks", sa.Column("stopped_in", sa.Text))
    op.execute(
        "UPDATE tasks SET stopped_in = (SELECT max(events.key) FROM steps, events "
        "WHERE steps.task_id = tasks.id AND events.thread_id = tasks.thread_id "
        "AND steps.detail = 'stopped by ' || events.author_login || ' in ' || events.key) "
        "WHERE state = 'stopped'"
    )


def _mark_questions_in_inboxes() -> None:
    """Gives the kind `inbox` to each question in an issue that may stand for a pull request.

    As an ordinary turn, it could carry held findings away. Every issue with a marker counts, since one may
    lack its row. The inbox's handler answers as usual in those that prove to stand for none.
    """
    op.execute(
        "UPDATE tasks SET kind = 'inbox' WHERE kind = 'turn' AND thread_id IN ("
        "SELECT id FROM threads WHERE NOT is_pull AND (opening LIKE '%<!-- ghconv%' OR EXISTS ("
        "SELECT 1 FROM inbox_issues AS i WHERE i.repo_id = threads.repo_id AND i.number = threads.number)))"
    )
