"""Makes, checks and restores whole copies of a SQLite store."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from ghconv.db import schema
from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, UsageError


def copy_store(source: Path, target: Path) -> None:
    """Copies one moment of a store while others write. The target is private, and whole or unchanged."""
    try:
        with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial:
            with closing(sqlite3.connect(source, timeout=30)) as db:
                db.execute("VACUUM INTO ?", [partial.name])
            os.fsync(partial)
            Path(partial.name).replace(target)
            Path(partial.name).touch()  # For the cleaning up to find.
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "Check the folder, its rights and the free space."
        raise StoreError(f"Cannot copy {source} to {target}: {cause}. {remedy}") from None


def stage_backup(backup: Path, store: Path) -> Path:
    """Checks a backup, and returns a copy of it beside the store."""
    _check(backup)
    copy_store(backup, incoming := store.with_name(f"{store.name}.incoming"))
    return incoming


def swap_in(incoming: Path, store: Path) -> Path | None:
    """Nothing may have the store open. Returns where the one that was replaced is kept."""
    kept = store.with_name(f"{store.name}.replaced-{now():%Y%m%dT%H%M%S.%f}.bak")
    had_one = store.exists()
    for ending in ("-wal", "-shm", ""):  # Its log may hold commits, so that goes with it.
        with suppress(FileNotFoundError):
            Path(f"{store}{ending}").replace(f"{kept}{ending}")
    incoming.replace(store)
    return kept if had_one else None


def _check(backup: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{backup.absolute().as_uri()}?mode=ro", uri=True)) as db:
            (revision,) = db.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            db.execute("SELECT number FROM threads LIMIT 1")
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.Error as error:
        problem = f"{backup} is not a whole backup of ghconv ({error})"
        raise UsageError(f"{problem}, so nothing was changed.") from None
    schema.known(revision)
