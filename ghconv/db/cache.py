"""Caches the seen-set, roles and ETags. ghconv can work them out again, so deleting it costs only time."""

import hashlib
import json
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import diskcache
import structlog

from ghconv.domain.people import Role, Standing

log = structlog.get_logger()

_DEFINITE_SECONDS = 30 * 60
_FAILURE_SECONDS = 60
_SEEN_SECONDS = 30 * 24 * 3600
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN)


class _TextOnly(diskcache.Disk):  # type: ignore[misc]
    """Refuses pickles, with which whoever could write to the cache could run code."""

    def get(self, key: Any, raw: bool) -> Any:
        return key

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            return None
        return super().fetch(mode, filename, value, read)


class Cache:
    """A cache that never fails: when it cannot be used, it knows nothing. Any damage discards all of it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._disk: diskcache.Cache | None = None

    def seen(self, key: str) -> bool:
        return self._get(f"seen:{key}") is not None

    def mark_seen(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._set(f"seen:{key}", "", _SEEN_SECONDS)

    def standing(self, question: str, since: datetime | None = None) -> Standing | None:
        """Returns a role that was looked up lately, or with `since` after that moment."""
        saved = self._get(f"standing:{question}")
        if saved is None:
            return None
        role, reason, wall, monotonic = json.loads(saved)
        if since and wall <= since.timestamp():
            return None
        standing = Standing(Role(role), reason)
        # Neither clock is enough alone. One can be set back, and the other starts again with the machine.
        ages = time.time() - wall, time.monotonic() - monotonic
        return standing if all(0 <= age < _lifetime(standing) for age in ages) else None

    def keep_standing(self, question: str, standing: Standing) -> None:
        saved = json.dumps([standing.role, standing.reason, time.time(), time.monotonic()])
        self._set(f"standing:{question}", saved, _lifetime(standing))

    def etag(self, name: str) -> str | None:
        return self._get(f"etag:{name}")

    def keep_etag(self, name: str, value: str) -> None:
        self._set(f"etag:{name}", value)

    def watermark(self) -> str | None:
        """Returns the store's newest message as of when the cache last recorded anything about messages."""
        return self._get("watermark")

    def keep_watermark(self, watermark: str) -> None:
        self._set("watermark", watermark)

    def discard(self) -> None:
        with self._opened() as disk:
            if disk is not None:
                disk.clear(retry=True)

    def close(self) -> None:
        if self._disk is not None:
            self._disk.close()
            self._disk = None

    def _get(self, key: str) -> str | None:
        with self._opened() as disk:
            if disk is not None and (sealed := disk.get(key)) is not None:
                return _verified(key, sealed)
        return None

    def _set(self, key: str, value: str, seconds: int | None = None) -> None:
        with self._opened() as disk:
            if disk is not None:
                disk.set(key, _with_checksum(key, value, seconds), expire=seconds)

    @contextmanager
    def _opened(self) -> Iterator[diskcache.Cache | None]:
        if self._disk is None or not (self._folder / diskcache.core.DBNAME).exists():
            self.close()
            with self._ignoring_errors():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                self._disk = diskcache.Cache(str(self._folder), timeout=1, disk=_TextOnly)
                _check_deletion(self._disk)
        with self._ignoring_errors():
            yield self._disk

    @contextmanager
    def _ignoring_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # diskcache trusts its own tables, so damage to them can raise anything.
            if _is_damage(error):
                self._start_afresh(error)
            else:
                log.debug("the cache cannot be used", error=str(error))

    def _start_afresh(self, error: Exception) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        if not self._folder.exists():
            log.warning("the cache is damaged, and is discarded", error=type(error).__name__)


def _lifetime(standing: Standing) -> int:
    return _FAILURE_SECONDS if standing.role is Role.UNKNOWN else _DEFINITE_SECONDS


def _check_deletion(disk: diskcache.Cache) -> None:
    """Raises if deleting does nothing, which one changed byte in a table's definition can silently cause."""
    disk.set(key := f"trial:{uuid.uuid4()}", "", expire=_FAILURE_SECONDS)
    disk.delete(key)
    if key in disk:
        raise ValueError("An entry cannot be deleted.")


def _is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NOT_DAMAGE
    return not isinstance(error, OSError | diskcache.Timeout)


def _with_checksum(key: str, value: str, seconds: int | None) -> str:
    """Adds the entry's expiry and a checksum of key, expiry and value, since SQLite has no checksums."""
    content = f"{time.time() + seconds if seconds else 'inf'} {value}"
    return f"{_checksum(key, content)} {content}"


def _verified(key: str, sealed: str) -> str | None:
    checksum, _, content = sealed.partition(" ")
    if checksum != _checksum(key, content):
        raise ValueError("An entry does not match its checksum.")
    until, _, value = content.partition(" ")
    return value if time.time() < float(until) else None


def _checksum(key: str, content: str) -> str:
    return hashlib.sha256(f"{key}\0{content}".encode()).hexdigest()[:16]
