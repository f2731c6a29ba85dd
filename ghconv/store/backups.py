"""Whole copies of a SQLite store."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, UsageError
from ghconv.store import schema


def copy_store(source: Path, target: Path) -> None:
    """One moment of it, while others go on writing.

    The target is private, and is whole or is left as it was.
    """
    try:
        with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial:
            with closing(sqlite3.connect(source, timeout=30)) as db:
                db.execute("VACUUM INTO ?", [partial.name])
            os.fsync(partial)
            Path(partial.name).replace(target)
            Path(partial.name).touch()  # For the cleaning up to find.
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise StoreError(
            f"Cannot copy {source} to {target}: {cause}. Check the folder, its rights and the free space."
        ) from None


def restore_store(backup: Path, store: Path) -> Path | None:
    """Nothing may have the store open. Returns where the one that was replaced is kept."""
    _check(backup)
    incoming = store.with_name(f"{store.name}.incoming")
    kept = store.with_name(f"{store.name}.replaced-{now():%Y%m%dT%H%M%S.%f}.bak")
    copy_store(backup, incoming)
    _carry_pause(store, incoming)
    had_one = store.exists()
    for ending in ("-wal", "-shm", ""):  # Its log may hold commits, so that goes with it.
        with suppress(FileNotFoundError):
            Path(f"{store}{ending}").replace(f"{kept}{ending}")
    incoming.replace(store)
    return kept if had_one else None


def _carry_pause(old: Path, new: Path) -> None:
    """Whoever pauses and then restores has not asked to go on."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{old.absolute().as_uri()}?mode=rw", uri=True)) as db,
    ):
        paused = db.execute("SELECT name, value FROM facts WHERE name = 'paused'").fetchall()
        with closing(sqlite3.connect(new)) as restored, restored:
            restored.executemany("REPLACE INTO facts (name, value) VALUES (?, ?)", paused)


def _check(backup: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{backup.absolute().as_uri()}?mode=ro", uri=True)) as db:
            (revision,) = db.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            db.execute("SELECT key FROM messages LIMIT 1")
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.Error as error:
        raise UsageError(
            f"{backup} is not a whole backup of ghconv ({error}), so nothing was changed."
        ) from None
    schema.known(revision)
