"""Keeps each `sandbox.image` unpacked in a folder of the workspace, and follows its name.

One small folder for each name says which content the name last stood for. Each content has a folder of its
own, which never changes once it is ready, so a command keeps its root while a tag moves on.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from ghconv.domain.errors import WorkspaceError
from ghconv.event_loop import off_loop
from ghconv.text.marker import digest
from ghconv.workspace.disk import Disk, remove, will_grow, within_room
from ghconv.workspace.locks import alone
from ghconv.workspace.records import load_record, save_record
from ghconv.workspace.sandbox.image import Image
from ghconv.workspace.sandbox.image_fetch import FETCHING, ROOT, Content, fetch, is_pinned, look_up

log = structlog.get_logger()

_FRESH_SECONDS, _FAILURE_SECONDS = 3600, 60
_READY = "ready.json"
"""The file that is made last. Without it, a folder holds only the remains of an attempt."""


@dataclass(frozen=True)
class ImageCache:
    disk: Disk
    folder: Callable[[str], Path]
    """Gives a folder of the disk that is not removed while the caller uses the image."""
    max_mb: int

    async def get(self, name: str, *, look_now: bool = False) -> Image:
        """Returns an image. Its name is looked up once an hour, and if that fails the last content serves."""
        folder = self.folder(f"image-name-{digest(name, 32)}")
        found, failed = folder / "found.json", folder / "failed.json"
        if not look_now and (image := self._fresh(name, found)):
            return image
        async with alone(folder / "lock"):
            if not look_now and (image := self._fresh(name, found)):
                return image
            # Those who have waited behind a fetch that failed are not each to wait for one of their own.
            if not look_now and _is_within(_FAILURE_SECONDS, failed):
                raise WorkspaceError(load_record(failed)["error"])
            try:
                image = await self._current(name)
            except WorkspaceError as error:
                image = self._last(found)
                if not image:
                    save_record(failed, {"at": time.time(), "error": str(error)})
                if look_now or not image:
                    raise
                log.warning("sandbox.image stays as it was", error=str(error))
            failed.unlink(missing_ok=True)
            save_record(found, {"at": time.time(), "id": image.id})
            return image

    def _fresh(self, name: str, found: Path) -> Image | None:
        return self._last(found) if is_pinned(name) or _is_within(_FRESH_SECONDS, found) else None

    def _last(self, found: Path) -> Image | None:
        content_id = load_record(found).get("id")
        return self._unpacked(content_id) if content_id else None

    def _unpacked(self, content_id: str) -> Image | None:
        folder = self.folder(f"image-{content_id}")
        ready, root = load_record(folder / _READY), folder / ROOT
        return Image(content_id, root, ready["variables"]) if ready and root.is_dir() else None

    async def _current(self, name: str) -> Image:
        async with self.disk.scratch() as scratch:
            content = await within_room(scratch, partial(look_up, name, scratch))
        folder = self.folder(f"image-{content.id}")
        async with alone(folder / "lock") as lock:
            return self._unpacked(content.id) or await self._fetch(name, content, folder, lock)

    async def _fetch(self, name: str, content: Content, folder: Path, lock: int) -> Image:
        log.info("fetching sandbox.image", image=name)

        async def clear() -> None:
            await off_loop(remove, folder / FETCHING, folder / ROOT)

        (folder / _READY).unlink(missing_ok=True)
        try:
            await clear()
            image = await self.disk.grow(partial(fetch, name, content, folder, lock, self.max_mb), clear)
            save_record(folder / _READY, {"variables": content.variables})
        except OSError as error:
            raise WorkspaceError(f"sandbox.image cannot be unpacked: {error.strerror}") from None
        finally:
            if not (folder / _READY).exists():
                await clear()
            will_grow(folder)
        return image


def _is_within(seconds: float, record: Path) -> bool:
    age: float = time.time() - load_record(record).get("at", 0)
    return 0 <= age < seconds
