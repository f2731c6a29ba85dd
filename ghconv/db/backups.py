"""Makes, checks and restores whole copies of a SQLite store."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from ghconv.db import schema
from ghconv.domain.clock import now
from ghconv.domain.effects import MAY_EXIST
from ghconv.domain.errors import StoreError, UsageError

_OF_A_CALL = """id, key, thread, asker, tool, kind, arguments, at_home, admins_only, shown, queued, retell,
    created_at, sent_at, moved_at, version, failures"""
# Each pair finds a person's decisions in one store, and makes them again in another.
_DECISIONS = (
    ("SELECT name, value FROM facts WHERE name = 'paused'", "REPLACE INTO facts (name, value) VALUES (?, ?)"),
    (
        "SELECT state, decided_by, outcome, key FROM effects WHERE state = 'denied'",
        "UPDATE effects SET state = ?, decided_by = ?, outcome = ?, due_at = NULL"
        " WHERE key = ? AND state IN ('waiting', 'ready')",
    ),
    (
        "SELECT decided_by, decided_at, key FROM findings WHERE state = 'dismissed'",
        "UPDATE findings SET state = 'dismissed', decided_by = ?, decided_at = ?"
        " WHERE key = ? AND state = 'held'",
    ),
    # No server can be asked whether a write has come, so only the store keeps it from being sent again.
    (
        "SELECT state, decided_by, outcome, result, sent_at, due_at, key FROM effects"
        " WHERE kind = 'McpCall' AND sent_at IS NOT NULL",
        "UPDATE effects SET state = ?, decided_by = ?, outcome = ?, result = ?, sent_at = ?, due_at = ?,"
        " queued = TRUE WHERE key = ? AND state IN ('waiting', 'ready')",
    ),
    (
        f"SELECT {_OF_A_CALL} FROM effects WHERE kind = 'McpCall' AND sent_at IS NOT NULL",
        f"INSERT OR IGNORE INTO effects ({_OF_A_CALL}, state, outcome)"
        f" VALUES ({'?, ' * len(_OF_A_CALL.split())} 'failed', 'It was sent before a restore. {MAY_EXIST}')",
    ),
    # A note that the backup lacks would be kept again when its comment is heard again.
    (
        "SELECT * FROM repos WHERE id IN (SELECT repo_id FROM notes WHERE text = '')",
        "INSERT OR IGNORE INTO repos VALUES (?, ?, ?, ?, ?)",
    ),
    (
        "SELECT key, repo_id, created_at FROM notes WHERE text = ''",
        "INSERT INTO notes"
        " (key, repo_id, created_at, text, about, author, source, by_model, for_reviews, private)"
        " VALUES (?, ?, ?, '', '', '', '', FALSE, FALSE, FALSE)"
        " ON CONFLICT (key) DO UPDATE SET text = '', about = ''",
    ),
)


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
    """Going back to a backup must not undo a person's no: a pause, a denial, a dismissal or a removal."""
    for find, redo in _DECISIONS:
        # The store may be damaged, and a backup from an earlier release may lack a table.
        with suppress(sqlite3.Error), closing(_open(old)) as db, closing(_open(new)) as restored, restored:
            restored.executemany(redo, db.execute(find).fetchall())


def forgotten_since(backup: Path, store: Path) -> list[int]:
    """Returns the backup's ids of the threads forgotten since, if the store can still be read."""
    with suppress(sqlite3.Error), closing(_open(store)) as db:
        db.execute("ATTACH ? AS backup", [f"{backup.absolute().as_uri()}?mode=ro"])
        query = (
            "SELECT earlier.id FROM backup.threads AS earlier JOIN main.threads AS later"
            " USING (repo_id, number) WHERE later.forgotten_at > coalesce(earlier.forgotten_at, '')"
        )
        return [thread_id for (thread_id,) in db.execute(query)]
    return []


def _open(store: Path) -> sqlite3.Connection:
    """Opens a store, but does not create one that is missing."""
    return sqlite3.connect(f"{store.absolute().as_uri()}?mode=rw", uri=True)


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
