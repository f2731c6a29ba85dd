from functools import cache

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import sqlite

from ghconv.db.rows import Condition


def upsert(db: Connection, table: Table, *changing: str, where: Condition | None = None) -> Insert:
    """Inserts a row. If its primary key is taken, changes only the named columns."""
    return _build(db.dialect.name, table, changing, where)


@cache  # Building one costs more than running it, so `where` must be a constant.
def _build(dialect: str, table: Table, changing: tuple[str, ...], where: Condition | None) -> Insert:
    from sqlalchemy.dialects import postgresql  # Slow to import, and only commands that write need it.

    statement = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if not changing:
        return statement.on_conflict_do_nothing()
    changes = {name: statement.excluded[name] for name in changing}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes, where=where)
