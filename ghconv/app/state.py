"""The stored state as a whole: opening it, copying it, and whether anyone works on it."""

import shutil
from contextlib import closing
from pathlib import Path

from filelock import Timeout

from ghconv.domain.errors import GhconvError
from ghconv.settings import Settings
from ghconv.store import Store, backups
from ghconv.store.store import FILE_NAME, make_private
from ghconv.worker.lock import is_held, worker_lock


def open_store(settings: Settings) -> "closing[Store]":
    return closing(Store.open(settings.state_dir))


def has_store(settings: Settings) -> bool:
    return (settings.state_dir / FILE_NAME).exists()


async def workers(settings: Settings) -> int:
    return int(is_held(settings.state_dir))


def back_up(settings: Settings, target: Path) -> None:
    if not has_store(settings):
        raise GhconvError(f"There is no store in {settings.state_dir} yet, so there is nothing to back up.")
    if target.resolve().parent == settings.state_dir.resolve() and target.name.startswith(FILE_NAME):
        raise GhconvError(f"{target} is one of the store's own names. Choose another.")
    backups.copy_store(settings.state_dir / FILE_NAME, target)


def restore(settings: Settings, backup: Path) -> Path | None:
    make_private(settings.state_dir)
    try:
        with worker_lock(settings.state_dir):
            kept = backups.restore_store(backup, settings.state_dir / FILE_NAME)
            shutil.rmtree(settings.state_dir / "cache", ignore_errors=True)
            return kept
    except Timeout:
        raise GhconvError("A worker is running on this state folder. Stop it first.") from None
