"""Whole copies of a SQLite store."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from ghconv.db import schema
from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, UsageError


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


def stage_backup(backup: Path, store: Path) -> Path:
    """Checks it, and returns a copy of it beside the store."""
    _check(backup)
    copy_store(backup, incoming := store.with_name(f"{store.name}.incoming"))
    _carry_decisions(store, incoming)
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


def _carry_decisions(old: Path, new: Path) -> None:
    """Going back to a backup must not undo a person's no: a pause, a denial or a dismissal."""
    with suppress(sqlite3.Error), closing(_open(old)) as db:
        paused = db.execute("SELECT name, value FROM facts WHERE name = 'paused'").fetchall()
        ended = db.execute(
            "SELECT state, decided_by, outcome, key FROM effects WHERE state = 'denied'"
        ).fetchall()
        dismissed = db.execute(
            "SELECT decided_by, decided_at, key FROM findings WHERE state = 'dismissed'"
        ).fetchall()
        with closing(sqlite3.connect(new)) as restored, restored:
            restored.executemany("REPLACE INTO facts (name, value) VALUES (?, ?)", paused)
            restored.executemany(
                "UPDATE effects SET state = ?, decided_by = ?, outcome = ?, due_at = NULL"
                " WHERE key = ? AND state IN ('waiting', 'ready')",
                ended,
            )
            restored.executemany(
                "UPDATE findings SET state = 'dismissed', decided_by = ?, decided_at = ?"
                " WHERE key = ? AND state = 'held'",
                dismissed,
            )


def forgotten_since(backup: Path, store: Path) -> list[int]:
    """The backup's ids of the threads that the store has forgotten since, if the store can still be read."""
    with suppress(sqlite3.Error), closing(_open(store)) as db:
        db.execute("ATTACH ? AS backup", [f"{backup.absolute().as_uri()}?mode=ro"])
        query = (
            "SELECT earlier.id FROM backup.threads AS earlier JOIN main.threads AS later"
            " USING (repo_id, number) WHERE later.forgotten_at > coalesce(earlier.forgotten_at, '')"
        )
        return [thread_id for (thread_id,) in db.execute(query)]
    return []


def _open(store: Path) -> sqlite3.Connection:
    """Without making it, if it is not there."""
    return sqlite3.connect(f"{store.absolute().as_uri()}?mode=rw", uri=True)


def _check(backup: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{backup.absolute().as_uri()}?mode=ro", uri=True)) as db:
            (revision,) = db.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            db.execute("SELECT number FROM threads LIMIT 1")
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.Error as error:
        raise UsageError(
            f"{backup} is not a whole backup of ghconv ({error}), so nothing was changed."
        ) from None
    schema.known(revision)
