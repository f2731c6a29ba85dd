from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Table
from sqlalchemy.dialects.sqlite import Insert, insert


def upsert(
    table: Table, row: Mapping[str, Any], *changing: str, where: ColumnElement[bool] | None = None
) -> Insert:
    """Insert a row. If its primary key is taken, change only the named columns."""
    statement = insert(table).values(dict(row))
    if not changing:
        return statement.on_conflict_do_nothing()
    changes = {name: statement.excluded[name] for name in changing}
    return statement.on_conflict_do_update(list(table.primary_key), set_=changes, where=where)
