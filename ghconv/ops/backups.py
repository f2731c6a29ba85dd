"""Backs the store up, restores it, and moves it to PostgreSQL."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout
from sqlalchemy import Connection

from ghconv.app import FEATURES
from ghconv.db import backups
from ghconv.db.backups import CARRIED, Carrier
from ghconv.db.postgres import Postgres, copy_all
from ghconv.db.rows import update_rows
from ghconv.db.sqlite import Sqlite
from ghconv.db.stores import FILE_NAME, has_store, is_shared, make_private, open_file, require_cluster_extra
from ghconv.db.tables import tasks
from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError, StoreError, UsageError
from ghconv.domain.tasks import TaskState
from ghconv.engine.scheduler import worker_lock
from ghconv.features.feature import forgetting_for
from ghconv.features.forgetting.restore import erase_again, tell_of_lost_work
from ghconv.features.jobs.restore import stop_outdated_jobs
from ghconv.settings import Settings
from ghconv.store import effect_kinds


class Restored(NamedTuple):
    replaced: Path | None
    """Where the store that was replaced is kept."""
    not_carried: list[str]
    """What could not be carried over from that, each with the cause."""


async def copy_to(settings: Settings, url: str) -> dict[str, int]:
    """Copies the SQLite store into PostgreSQL, and returns the number of rows in each table."""
    require_cluster_extra()
    if not (settings.state_dir / FILE_NAME).exists():
        raise GhconvError(f"There is no store in {settings.state_dir}, so there is nothing to copy.")
    with (
        _no_worker(settings),
        open_file(settings.state_dir, effect_kinds) as source,
        closing(Postgres(url, effect_kinds)) as target,
    ):
        sizes = await copy_all(source, target)
    return {"messages": sizes.pop("events"), **sizes}  # That is what the terminal calls them.


def back_up(settings: Settings, target: Path) -> None:
    _require_sqlite(settings, "pg_dump")
    if not has_store(settings):
        raise GhconvError(f"There is no store in {settings.state_dir} yet, so there is nothing to back up.")
    if target.resolve().parent == settings.state_dir.resolve() and target.name.startswith(FILE_NAME):
        raise GhconvError(f"{target} is one of the store's own names. Choose another.")
    backups.copy_store(settings.state_dir / FILE_NAME, target)


async def restore(settings: Settings, backup: Path) -> Restored:
    _require_sqlite(settings, "pg_restore")
    make_private(settings.state_dir)
    with _no_worker(settings):
        store = settings.state_dir / FILE_NAME
        incoming = backups.stage_backup(backup, store)
        with closing(Sqlite(incoming, effect_kinds)) as staged:
            lost = await _carry_over(store, staged, settings) if store.exists() else []
            await staged.write(_end_the_waits)
            await staged.scrub(may_block=True)
            await forgetting_for(FEATURES, staged, settings).remove_work_trees()
        kept = backups.swap_in(incoming, store)
        shutil.rmtree(settings.state_dir / "cache", ignore_errors=True)
        return Restored(kept, lost)


def _end_the_waits(db: Connection) -> None:
    """Has each waiting task look, since the news that came after the backup is lost to it.

    This only brings their time forward. So a crowd of them may spread their looks, as they do after a stop.
    """
    update_rows(db, tasks, tasks.c.state == TaskState.WAITING, tasks.c.due_at > now(), due_at=now())


async def _carry_over(store: Path, staged: Sqlite, settings: Settings) -> list[str]:
    """Brings into a backup what must outlive a restore, such as erasures and a pause.

    It returns what it could not carry, each with the cause: a damaged store must not stop its own restore.
    """
    try:
        replaced = Sqlite(store, effect_kinds)
    except GhconvError as error:
        return [f"anything: {error}"]
    lost = []
    with closing(replaced):
        steps = {
            "what was erased": partial(
                erase_again, replaced, staged, forgetting_for(FEATURES, staged, settings)
            )
        }
        of_features = {"word of lost work": tell_of_lost_work, "the ends of jobs": stop_outdated_jobs}
        for name, step in {**CARRIED, **of_features}.items():
            steps[name] = partial(_carry, step, replaced, staged)
        for name, run in steps.items():
            try:
                await run()
            except StoreError as error:
                lost.append(f"{name}: {error}")
    return lost


async def _carry(step: Callable[[Carrier], None], replaced: Sqlite, staged: Sqlite) -> None:
    with replaced.snapshot() as old:
        await staged.write(lambda new: step(Carrier(old, new)))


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
