"""Finds out whether this machine can start a sandbox, by starting one."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from ghconv.domain.errors import WorkspaceError
from ghconv.settings import Settings
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.disk import Disk
from ghconv.workspace.sandbox.folders import Layout, make_writable
from ghconv.workspace.sandbox.image import Image
from ghconv.workspace.sandbox.image_cache import ImageCache
from ghconv.workspace.sandbox.process import run_in

log = structlog.get_logger()

_working: set[str] = set()
"""The settings with which this process has started a sandbox. A failure is never remembered."""
_REMEDIES = {
    "Unknown option": "Install bubblewrap 0.8 or later",
    "cannot be watched": "Run ghconv as an ordinary user, or leave root the capability SYS_PTRACE",
    "did not start": (
        "It needs user namespaces. On Ubuntu, give bwrap its AppArmor profile; in Docker, turn off the "
        "seccomp and AppArmor profiles and unmask /proc. See docs/sandbox.md"
    ),
}


async def has_sandbox(settings: Settings) -> bool:
    """Says whether the sandbox is turned on and works. An image is left for the first command to fetch."""
    if not settings.sandbox.enabled:
        return False
    key = settings.sandbox.model_dump_json()
    if key not in _working:
        if why := await why_no_sandbox(settings.sandbox, settings.state_dir):
            log.warning("there is no sandbox, and so no run", error=why)
            return False
        _working.add(key)
    return True


async def why_nothing_runs(settings: Settings, *, look_now: bool = False) -> str | None:
    """Is `why_no_sandbox` in the image, if one is set. With `look_now`, its name is looked up anew."""
    disk, image = Disk(settings.state_dir), None
    with ExitStack() as using:
        if settings.sandbox.image:
            images = ImageCache(disk, partial(disk.use, until=using), settings.workspace.max_total_mb)
            try:
                image = await images.get(settings.sandbox.image, look_now=look_now)
            except (WorkspaceError, OSError) as error:
                return f"{error}."
        return await why_no_sandbox(settings.sandbox, settings.state_dir, image)


async def why_no_sandbox(
    settings: SandboxSettings, state_dir: Path | None = None, image: Image | None = None
) -> str | None:
    """Returns the cause and the remedy if no sandbox can start. It is tried on the disk of `state_dir`."""
    settings = settings.model_copy(update={"services": ""})  # They may need a repository's files.
    try:
        with TemporaryDirectory() as spare:
            async with Disk(state_dir or Path(spare)).scratch() as folder:
                make_writable(folder)
                run = await run_in(Layout(folder, image=image), settings, ": > file")
    except (WorkspaceError, OSError) as error:
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in str(error)), None)
        return f"{error}. {remedy}." if remedy else f"{error}."
    return None if run.passed else f"a command in the sandbox {run.ending}: {run.output.strip()[:300]}"
