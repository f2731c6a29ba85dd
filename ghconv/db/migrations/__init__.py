"""Brings a store up to this release's tables."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from ghconv.domain.errors import UsageError

_MIGRATIONS = Path(__file__).parent
REVISIONS = sorted(script.name[:4] for script in _MIGRATIONS.glob("versions/[0-9]*.py"))
FORMER_TABLES = ("messages", "posts", "deliveries", "spool")  # A new store has them while it is migrated.


def revision(db: Connection) -> str | None:
    """Returns the store's format, or `None` for a store that is still empty."""
    if not inspect(db).has_table("alembic_version"):
        return None
    return known(db.scalar(text("SELECT version_num FROM alembic_version")))


def known(revision: str | None) -> str | None:
    if revision not in (None, *REVISIONS):
        raise UsageError("The store was written by a newer ghconv, and is left untouched. Upgrade ghconv.")
    return revision


def migrate(db: Connection) -> None:
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command, config

    setup = config.Config(attributes={"connection": db})
    setup.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(setup, "head")
