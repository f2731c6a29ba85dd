"""The file lock that says which process on this machine does the work."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


def worker_lock(state_dir: Path) -> FileLock:
    return FileLock(state_dir / "scheduler.lock", thread_local=False, blocking=False, mode=0o600)


def is_held(state_dir: Path) -> bool:
    if not state_dir.is_dir():
        return False
    with suppress(Timeout), worker_lock(state_dir):
        return False
    return True
