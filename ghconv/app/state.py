"""The stored state as a whole: opening it, copying it, and whether anyone works on it."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from filelock import Timeout

from ghconv.domain.errors import GhconvError, TemporalError, UsageError
from ghconv.domain.status import Workers
from ghconv.settings import Settings
from ghconv.store import Store, backups
from ghconv.store.sqlite import Sqlite
from ghconv.store.store import FILE_NAME, make_private
from ghconv.worker.lock import is_held, worker_lock


def is_shared(settings: Settings) -> bool:
    """Whether several machines act as one. Raises if that is only half set up."""
    given = {"database_url": settings.database_url, "temporal_address": settings.temporal_address}
    if not any(given.values()):
        return False
    for key in (key for key, value in given.items() if not value):
        raise UsageError(
            f"{key} is not set. For several machines, set both database_url and temporal_address. For "
            f"one, neither."
        )
    _require_extra()
    return True


def open_store(settings: Settings) -> "closing[Store]":
    if is_shared(settings) and settings.database_url:
        make_private(settings.state_dir)  # For the cache.
        return closing(Store.open_shared(settings.database_url.reveal()))
    return closing(Store.open(settings.state_dir))


def has_store(settings: Settings) -> bool:
    return is_shared(settings) or (settings.state_dir / FILE_NAME).exists()


async def workers(settings: Settings) -> Workers:
    if not is_shared(settings):
        return Workers(int(is_held(settings.state_dir)))
    from ghconv.worker.temporal.service import Service

    with open_store(settings) as store:
        try:
            return Workers(await (await Service.connect(settings, store)).workers())
        except TemporalError as error:
            return Workers(0, str(error))


async def copy_to(settings: Settings, url: str) -> dict[str, int]:
    _require_extra()
    if not (settings.state_dir / FILE_NAME).exists():
        raise GhconvError(f"There is no store in {settings.state_dir}, so there is nothing to copy.")
    with _no_worker(settings), closing(Store.open(settings.state_dir)) as store:
        return await store.copy_to(url)


def back_up(settings: Settings, target: Path) -> None:
    _require_sqlite(settings, "pg_dump")
    if not has_store(settings):
        raise GhconvError(f"There is no store in {settings.state_dir} yet, so there is nothing to back up.")
    if target.resolve().parent == settings.state_dir.resolve() and target.name.startswith(FILE_NAME):
        raise GhconvError(f"{target} is one of the store's own names. Choose another.")
    backups.copy_store(settings.state_dir / FILE_NAME, target)


async def restore(settings: Settings, backup: Path) -> Path | None:
    _require_sqlite(settings, "pg_restore")
    make_private(settings.state_dir)
    with _no_worker(settings):
        incoming = backups.stage_backup(backup, store := settings.state_dir / FILE_NAME)
        for thread_id in backups.forgotten_since(incoming, store):
            with closing(Store(Sqlite(incoming))) as staged:
                await staged.forgetting.forget(thread_id, await staged.sessions.thread(thread_id))
        kept = backups.swap_in(incoming, store)
        shutil.rmtree(settings.state_dir / "cache", ignore_errors=True)
        return kept


@contextmanager
def _no_worker(settings: Settings) -> Iterator[None]:
    try:
        with worker_lock(settings.state_dir):
            yield
    except Timeout:
        raise GhconvError("A worker is running on this state folder. Stop it first.") from None


def _require_sqlite(settings: Settings, instead: str) -> None:
    if is_shared(settings):
        raise UsageError(f"The store is in PostgreSQL. Use {instead}.")


def _require_extra() -> None:
    if not (find_spec("psycopg") and find_spec("temporalio")):
        raise UsageError(
            "PostgreSQL and Temporal need the extra `cluster`. In ghconv's checkout: pip install '.[cluster]'"
        )
