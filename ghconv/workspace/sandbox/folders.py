"""Lays out the host's folders to which a command in the sandbox can write."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

WORK, HOME = "/sandbox/work", "/sandbox/home"
WRITABLE = ("files", "home", "files.overlay", "home.overlay")
"""The names in a checkout's folder that belong to the sandbox. Each overlay needs an empty folder."""
NOBODY = 65534
"""For root the kernel enforces no limit on processes, so root's sandbox runs as the user nobody."""


@dataclass(frozen=True)
class Layout:
    """Names the host's folders that a sandbox is made of."""

    checkout: Path
    installed: Path | None = None
    """The folder that `setup` has left. It lies under the checkout, which takes every write."""
    private: Sequence[Path] = ()
    """The paths that stay hidden even if they are in a folder that is mounted."""


def make_writable(checkout: Path) -> None:
    """Makes the empty folders that a sandbox writes to."""
    checkout.mkdir(exist_ok=True)
    checkout.chmod(0o711)
    for name in WRITABLE:
        (checkout / name).mkdir()
    hand_over(checkout / name for name in WRITABLE)


def hand_over(paths: Iterable[os.PathLike[str]]) -> None:
    """Gives files to the user that the sandbox runs as, if that is not the one who made them."""
    if os.geteuid() == 0:
        for path in paths:
            if os.lstat(path).st_uid != NOBODY:  # To git, a file that was touched is one to read again.
                os.chown(path, NOBODY, NOBODY, follow_symlinks=False)


def writable_mounts(layout: Layout, reach: Callable[[Path], str]) -> list[str]:
    """Mounts the two writable folders. Nothing is mounted beneath them, as a link could lead it astray."""
    own, arguments = reach(layout.checkout), []
    for name, inside in (("files", WORK), ("home", HOME)):
        if layout.installed:
            arguments += ["--overlay-src", f"{reach(layout.installed)}/{name}"]
            arguments += ["--overlay", f"{own}/{name}", f"{own}/{name}.overlay", inside]
        else:
            arguments += ["--bind", f"{own}/{name}", inside]
    return arguments
