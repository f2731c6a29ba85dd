"""What every test would otherwise build anew is built once in each process.

All of it hooks into libraries, so nothing here knows how ghconv is laid out.
"""

import importlib.metadata
import os
import shutil
import ssl
import sys
from functools import cache
from pathlib import Path

import alembic.command
import certifi
from sqlalchemy import Engine, event

_MEMORY = Path("/dev/shm")
_ROOM = 2_000_000_000  # Bytes.
_upgrade = alembic.command.upgrade
_entry_points = importlib.metadata.entry_points
_migrated = {}
"""By revision, the statements that make an empty SQLite database what the migrations made of the first."""


def take_all():
    """Installs the shortcuts for migrations, compiled statements and entry points."""
    alembic.command.upgrade = _upgrade_or_copy
    event.listen(Engine, "engine_connect", _share_compiled_statements)
    for module in (importlib.metadata, *(m for name, m in sys.modules.items() if name.startswith("ghconv."))):
        if getattr(module, "entry_points", None) is _entry_points:
            module.entry_points = lambda **wanted: _entry_points_on(tuple(sys.path), **wanted)


def keep_temporary_files_in_memory():
    """Waiting for the disk proves nothing here, since a killed process loses nothing that it has written."""
    usable = os.access(_MEMORY, os.W_OK) and not os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC
    if usable and shutil.disk_usage(_MEMORY).free > _ROOM:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_MEMORY))


def keep_to_one_core(number):
    """A test's threads take turns, and waking one on another core costs more than the work that it does."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[number % len(cores)]})


def write_one_authority(path):
    """Each HTTP client loads all the authorities that it trusts, which takes longer than most tests."""
    authorities = ssl.create_default_context(cafile=certifi.where()).get_ca_certs(binary_form=True)
    path.write_text(ssl.DER_cert_to_PEM_cert(authorities[0]))
    return path


@cache
def _entry_points_on(path, **wanted):
    """A search reads a file of every installed package. A test that adds a package changes the path."""
    return _entry_points(**wanted)


def _upgrade_or_copy(config, revision, **options):
    """ghconv still creates each store itself, and one that holds anything gets the real migrations."""
    db = config.attributes.get("connection")
    if db is None or db.dialect.name != "sqlite" or db.exec_driver_sql("SELECT 1 FROM sqlite_master").all():
        _upgrade(config, revision, **options)
    elif revision in _migrated:
        for statement in _migrated[revision]:
            db.connection.dbapi_connection.execute(statement)
    else:
        _upgrade(config, revision, **options)
        _migrated[revision] = _dump(db.connection.dbapi_connection)


def _dump(db):
    """SQLite's own dump sorts the tables by name. This one keeps the order in which they were made.

    A full-text index makes and fills its own tables, so those are left out.
    """
    ours = "name NOT GLOB 'sqlite_*' AND name NOT GLOB 'note_search_*'"
    made = db.execute(f"SELECT sql FROM sqlite_master WHERE {ours} ORDER BY rowid")
    rows = (sql for sql in db.iterdump() if sql.startswith(("INSERT", "DELETE")) and "note_search" not in sql)
    return [*(sql for (sql,) in made), *rows]


class _CompiledStatements(dict):
    """SQLAlchemy begins each key with the engine's own dialect object, which is left out here."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


_compiled = _CompiledStatements()


def _share_compiled_statements(db):
    """A worker compiles each statement once in its life. A test opens the store anew for each step."""
    if db.dialect.name == "sqlite":
        db.execution_options(compiled_cache=_compiled)
