"""Builds bubblewrap's command line, which decides all that a command in the sandbox can see."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from ghconv.domain.errors import WorkspaceError
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.folders import HISTORY, HOME, NOBODY, OWN_ETC, WORK, Layout
from ghconv.workspace.sandbox.image import Image
from ghconv.workspace.sandbox.limits import caps_for
from ghconv.workspace.sandbox.scripts import first_process

NOT_INSTALLED = "bubblewrap is not installed. It needs Linux. On Debian or Ubuntu: apt install bubblewrap"

_ISOLATION = shlex.split(
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox "
    "--die-with-parent --new-session --as-pid-1"
)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc can hold credentials, such as that of a package index.
_FROM_ETC = (
    *("alternatives", "ld.so.cache", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust"),
    *("pki/tls/certs", "ca-certificates", "java*", "mime.types", "protocols", "services", "os-release"),
)
_OWN_PATH = f"{WORK}/.venv/bin:{WORK}/node_modules/.bin:{HOME}/.local/bin"
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
DEFAULT_PATH = f"{_OWN_PATH}:{_SYSTEM_PATH}"
_VARIABLES = {
    "PATH": _SYSTEM_PATH,
    "LANG": "C.UTF-8",
    "CI": "true",
    # Python would take a file that is edited twice in one second, and keeps its length, for unchanged.
    "PYTHONDONTWRITEBYTECODE": "1",
}


def command_line(
    settings: SandboxSettings, layout: Layout, *shell_arguments: str, reports: bool = False
) -> list[str]:
    """Returns what starts a shell in a sandbox. `scripts.py` describes what it does if it `reports`."""
    if not (bwrap := shutil.which("bwrap")):
        raise WorkspaceError(NOT_INSTALLED)
    sources, caps = _Sources(), caps_for(settings, layout.checkout)
    if layout.image:
        root = layout.image.mounts(sources.reach(layout.image.root), settings.mounts)
    else:
        root = [*_system(), *_own_etc(layout.checkout, sources)]
    variables = _variables(layout.image) | settings.env
    inner = [
        *(sources.reach(Path(bwrap)), *_ISOLATION),
        *root,
        *_from_the_kernel(caps.folder_size),
        *_mounts(settings.mounts, layout, sources),
        *_checkout(sources.reach(layout.checkout)),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK),
        *(part for name, value in variables.items() for part in ("--setenv", name, value)),
        "--",
        *first_process(
            shell_arguments,
            services=settings.services,
            file_size=caps.file_size,
            processes=caps.processes,
            reports=reports,
        ),
    ]
    return sources.leaving_root(bwrap) + inner


def is_always_mounted(path: Path) -> bool:
    """Says whether a path of this machine is there without `mounts`, unless there is an image."""
    patterns = (*_SYSTEM, *(f"/etc/{name}" for name in _FROM_ETC))
    return any(folder.match(pattern) for folder in (path, *path.parents) for pattern in patterns)


def _variables(image: Image | None) -> dict[str, str]:
    """An image's variables go before ours, but for those that say who the user is."""
    variables = _VARIABLES | dict(image.variables if image else {})
    return variables | {"PATH": f"{_OWN_PATH}:{variables['PATH']}", "HOME": HOME, "USER": "sandbox"}


class _Sources:
    """Names the sources of mounts. For root, an outer bwrap first puts each where the user nobody can go."""

    def __init__(self) -> None:
        self._staged: dict[Path, str] = {}

    def reach(self, path: Path) -> str:
        if os.geteuid() != 0:
            return str(path)
        return self._staged.setdefault(path, f"/tmp/{len(self._staged)}")

    def leaving_root(self, bwrap: str) -> list[str]:
        """Returns the start of the command line, which stages the sources and becomes the user nobody."""
        if not self._staged:
            return []
        binds = (part for path, staged in self._staged.items() for part in ("--bind", str(path), staged))
        user = (f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
        # The signal that ends a child with its parent does not reach another user, so the outer one has its
        # own processes too. The inner one can mount /proc only while it sees another that is whole.
        ending = ("--die-with-parent", "--unshare-pid")
        view = ("--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", "/proc", "/tmp/proc")
        return [bwrap, *ending, *view, *binds, "/usr/bin/setpriv", *user]


def _checkout(source: str) -> list[str]:
    """Mounts a checkout. Nothing is mounted beneath its folders, as a link could lead it astray."""
    return [
        *("--bind", f"{source}/files", WORK),
        *("--bind", f"{source}/home", HOME),
        *("--ro-bind", f"{source}/history", HISTORY),
    ]


def _own_etc(checkout: Path, sources: _Sources) -> list[str]:
    arguments = []
    for name, text in OWN_ETC.items():
        (checkout / name).write_text(text)
        (checkout / name).chmod(0o644)
        arguments += ["--ro-bind", f"{sources.reach(checkout)}/{name}", f"/etc/{name}"]
    return arguments


def _system() -> list[str]:
    arguments = []
    for path in (*map(Path, _SYSTEM), *(path for name in _FROM_ETC for path in Path("/etc").glob(name))):
        if path.is_symlink():
            arguments += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            arguments += ["--ro-bind", str(path), str(path)]
    return arguments


def _from_the_kernel(folder_size: int) -> list[str]:
    in_memory = ("--size", str(folder_size), "--tmpfs")
    kernel = ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
    return [*kernel, *in_memory, "/dev/shm", *in_memory, "/tmp"]


def _mounts(mounts: Sequence[Path], layout: Layout, sources: _Sources) -> list[str]:
    """Mounts the operator's folders to be read, and covers each private path that would show."""
    arguments, private = [], layout.private
    places = {mount: layout.image.place_of(mount) if layout.image else mount for mount in mounts}
    for mount in mounts:
        if not mount.exists():
            raise WorkspaceError(f"{mount} in sandbox.mounts does not exist. Check the path")
        if any(mount.resolve().is_relative_to(path.resolve()) for path in private):
            raise WorkspaceError(f"{mount} in sandbox.mounts is among ghconv's own files. Take it out")
        arguments += ["--ro-bind", sources.reach(mount), str(places[mount])]
    if not layout.image:
        places[Path("/usr")] = Path("/usr")
    # Unlike Path's, this `exists` takes a folder that cannot be entered for an answer.
    hidden = [path.resolve() for path in private if os.path.exists(path)]  # noqa: PTH110
    for mount, place in places.items():
        for path in hidden:
            if path.is_relative_to(mount.resolve()):
                inside = str(place / path.relative_to(mount.resolve()))
                empty_folder = ["--tmpfs", inside, "--remount-ro", inside]
                arguments += empty_folder if path.is_dir() else ["--ro-bind", os.devnull, inside]
    return arguments
