"""Opens the store that the settings name: a SQLite file, or the PostgreSQL that several machines share."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from ghconv.db.database import Database
from ghconv.db.postgres import Postgres
from ghconv.db.sqlite import Sqlite
from ghconv.domain.errors import UsageError
from ghconv.domain.operations import EffectKinds
from ghconv.settings import Settings

FILE_NAME = "ghconv.db"


def open_database(settings: Settings, effect_kinds: EffectKinds) -> "closing[Database]":
    if is_shared(settings) and settings.database_url:
        make_private(settings.state_dir)  # The cache is still kept there.
        return closing(Postgres(settings.database_url.reveal(), effect_kinds))
    return open_file(settings.state_dir, effect_kinds)


def open_file(state_dir: Path, effect_kinds: EffectKinds) -> "closing[Database]":
    make_private(state_dir)
    return closing(Sqlite(state_dir / FILE_NAME, effect_kinds))


def has_store(settings: Settings) -> bool:
    return is_shared(settings) or (settings.state_dir / FILE_NAME).exists()


def is_shared(settings: Settings) -> bool:
    """Returns whether several machines act as one. Raises if that is only half set up."""
    given = {"database_url": settings.database_url, "temporal_address": settings.temporal_address}
    if not any(given.values()):
        return False
    if missing := [key for key, value in given.items() if not value]:
        remedy = "For several machines, set both database_url and temporal_address. For one, neither."
        raise UsageError(f"{missing[0]} is not set. {remedy}")
    require_cluster_extra()
    return True


def require_cluster_extra() -> None:
    if not (find_spec("psycopg") and find_spec("temporalio")):
        raise UsageError(
            "PostgreSQL and Temporal need the extra `cluster`. In ghconv's checkout: pip install '.[cluster]'"
        )


def make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that holds other things, such as /tmp, is not ours to close. Our files in it are private.
        if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
            folder.chmod(0o700)
    except OSError as error:
        remedy = "Set another state_dir."
        raise UsageError(f"Cannot use {folder} as the state folder: {error.strerror}. {remedy}") from None
