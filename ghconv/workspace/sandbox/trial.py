"""Finds out whether this machine can start a sandbox, by starting one."""

from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.runs import Run
from ghconv.settings import Settings
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.disk import Disk
from ghconv.workspace.sandbox.folders import Layout, make_writable
from ghconv.workspace.sandbox.process import run_in

log = structlog.get_logger()

_working: set[str] = set()
"""The settings with which this process has started a sandbox. A failure is never remembered."""
_REMEDIES = {
    "Unknown option": "Install bubblewrap 0.8 or later",
    "did not start": (
        "It needs user namespaces. On Ubuntu, give bwrap its AppArmor profile; in Docker, turn off the "
        "seccomp and AppArmor profiles and unmask /proc. See docs/sandbox.md"
    ),
}


async def has_sandbox(settings: Settings) -> bool:
    """Says whether the sandbox is turned on and works."""
    if not settings.sandbox.enabled:
        return False
    key = settings.sandbox.model_dump_json()
    if key not in _working:
        if why := await why_no_sandbox(settings.sandbox, settings.state_dir):
            log.warning("there is no sandbox, and so no run", error=why)
            return False
        _working.add(key)
    return True


async def why_no_sandbox(settings: SandboxSettings, state_dir: Path | None = None) -> str | None:
    """Returns the cause and the remedy if no sandbox can start. It is tried on the disk of `state_dir`."""
    try:
        with TemporaryDirectory() as spare:
            async with Disk(state_dir or Path(spare)).scratch() as folder:
                run = await _try_in(folder, settings)
    except (WorkspaceError, OSError) as error:
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in str(error)), None)
        return f"{error}. {remedy}." if remedy else f"{error}."
    return None if run.passed else f"a command in the sandbox {run.ending}: {run.output.strip()[:300]}"


async def _try_in(folder: Path, settings: SandboxSettings) -> Run:
    settings = settings.model_copy(update={"services": ""})  # They may need a repository's files.
    make_writable(folder)
    return await run_in(Layout(folder), settings, "touch file")
