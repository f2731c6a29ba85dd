"""Merges in work trees, and one shape for every commit that was asked for: a series."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_OF_THE_SERIES = ("repo", "branch", "start", "exists", "diff_from", "unsigned")


def upgrade() -> None:
    for name in ("merge", "brought", "conflicts"):
        op.add_column("work_trees", sa.Column(name, sa.JSON(none_as_null=True)))
    effects = sa.table("effects", sa.column("position"), sa.column("kind"), sa.column("arguments", sa.JSON))
    db, is_a_commit = op.get_bind(), effects.c.kind.in_(["TreeCommit", "NewCommit"])
    for position in db.scalars(sa.select(effects.c.position).where(is_a_commit)).all():
        is_it = effects.c.position == position
        series = _as_series(db.execute(sa.select(effects.c.arguments).where(is_it)).scalar_one())
        db.execute(effects.update().where(is_it).values(kind="Series", arguments=series))


def _as_series(old: dict[str, Any]) -> dict[str, Any]:
    """Returns a series of one commit. Its key stays, so the commit is still found by its trailer."""
    commit = {
        "message": old["message"],
        "co_author": old["co_author"],
        "tree": old.get("tree", ""),
        "patch": old.get("patch", ""),
        "files": old.get("files", []),
        "diff": old.get("diff", ""),
        "check": {"run": old["check"]} if old.get("check") else None,
        "was_tried": old.get("was_tried", False),
        "edits": old.get("changes", []),
    }
    return {name: old[name] for name in _OF_THE_SERIES if name in old} | {"commits": [commit]}
