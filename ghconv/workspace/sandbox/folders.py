"""Lays out the host's folders that a command in the sandbox is given."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ghconv.workspace.sandbox.image import Image

WORK, HOME, HISTORY = "/sandbox/work", "/sandbox/home", "/sandbox/history"
WRITABLE = ("files", "home")
"""The names in a checkout's folder that belong to the sandbox."""
NOBODY = 65534
"""For root the kernel enforces no limit on processes, so root's sandbox runs as the user nobody."""
OWN_ETC = {
    "passwd": f"sandbox:x:1000:1000::{HOME}:/bin/sh\n",
    "group": "sandbox:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}


@dataclass(frozen=True)
class Layout:
    """Names the host's folders that a sandbox is made of."""

    checkout: Path
    """The folder that holds `files` and `home`, and git's objects in `history`, which can only be read."""
    private: Sequence[Path] = ()
    """The paths that stay hidden even if they are in a folder that is mounted."""
    installed_bytes: int = 0
    """The size of what `setup` has left in the checkout, which does not count against a command."""
    image: Image | None = None
    """The root to use in place of the machine's own programs."""


def make_writable(checkout: Path) -> None:
    """Makes the empty folders that a sandbox is given."""
    checkout.mkdir(exist_ok=True)
    checkout.chmod(0o711)
    for name in (*WRITABLE, "history"):
        (checkout / name).mkdir()
        (checkout / name).chmod(0o755)
    hand_over(checkout / name for name in WRITABLE)


def hand_over(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Gives files to the user that the sandbox runs as, if that is not the one who made them."""
    if os.geteuid() == 0:
        for path in paths:
            if os.lstat(path).st_uid != NOBODY:  # A file that was touched would count as changed.
                os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
