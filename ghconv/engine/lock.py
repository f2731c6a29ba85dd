"""Takes the file lock that says which process on this machine does the work."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ghconv.domain.errors import StoreError


def worker_lock(state_dir: Path, name: str = "scheduler") -> FileLock:
    """Taking it raises `Timeout` at once if another process holds it."""
    path = state_dir / f"{name}.lock"
    try:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    except OSError as error:
        remedy = "Let this user write in the state folder, or set another state_dir."
        raise StoreError(f"Cannot write {path}: {error.strerror}. {remedy}") from None
    return FileLock(path, thread_local=False, blocking=False, mode=0o600)


def is_held(state_dir: Path) -> bool:
    if not state_dir.is_dir():
        return False
    with suppress(Timeout), worker_lock(state_dir):
        return False
    return True
