"""Finds out whether this machine can start a sandbox, by starting one."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ghconv.domain.errors import WorkspaceError
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.command import Layout, make_writable
from ghconv.workspace.sandbox.process import run_in

_REMEDIES = {
    "Unknown option": "Install bubblewrap 0.8 or later, and for sandbox.setup 0.11 or later",
    "overlay": "sandbox.setup needs Linux 5.11 or later, and state_dir on a local disk that is no overlay",
    "did not start": (
        "It needs user namespaces. On Ubuntu, give bwrap its AppArmor profile; in Docker, turn off the "
        "seccomp and AppArmor profiles and unmask /proc. See docs/sandbox.md"
    ),
}


async def why_no_sandbox(settings: SandboxSettings, parent: Path | None = None) -> str | None:
    """Returns the cause and the remedy, if there can be none. It is tried in a new folder in `parent`."""
    with TemporaryDirectory(dir=parent, prefix="sandbox-") as name:
        checkout, installed = Path(name, "checkout"), Path(name, "installed")
        make_writable(checkout)
        make_writable(installed)
        try:
            run = await run_in(
                Layout(checkout, installed if settings.setup else None), settings, "touch file"
            )
        except WorkspaceError as error:
            remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in str(error)), None)
            return f"{error}. {remedy}." if remedy else f"{error}."
    return None if run.passed else f"a command in the sandbox {run.ending}: {run.output.strip()[:300]}"
