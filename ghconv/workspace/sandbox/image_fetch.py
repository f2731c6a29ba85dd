"""Fetches an image with skopeo and unpacks it with umoci. Both run outside the sandbox."""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import MEGABYTE, as_text
from ghconv.event_loop import off_loop
from ghconv.text.marker import digest
from ghconv.text.redaction import redact
from ghconv.workspace.disk import remove
from ghconv.workspace.programs import run_program
from ghconv.workspace.sandbox.folders import OWN_ETC
from ghconv.workspace.sandbox.image import Image

FETCHING, ROOT = "fetching", "root"
"""The names that a fetch makes in its folder. Only the second is left at the end."""

_REGISTRY = "docker://"
_LOOK_SECONDS, _FETCH_SECONDS = 60, 1800
_PACKAGES = {"skopeo": "skopeo", "umoci": "umoci", "setpriv": "util-linux"}
_SECRET_IN_A_URL = re.compile(r"(?<=://)[^/\s]*@|\?[^\s\"]+")
_LOG_LINE = re.compile(r'time=.*? msg="(.*)"')
_LOGIN_FAILED = re.compile("unauthorized|denied|authentication required|username/password")
_DAMAGED = re.compile("unexpected EOF|[Dd]igest did not match|invalid tar header|gzip: invalid")
_MAKE_IT_AGAIN = "The image is damaged or of another kind. Build, save or push it again"


@dataclass(frozen=True)
class Content:
    """Says what an image holds, under whatever name and in whatever format."""

    layers: tuple[str, ...]
    """The digest of each layer once it is decompressed. umoci checks the files against these."""
    variables: dict[str, str]

    @property
    def id(self) -> str:
        return digest(json.dumps([self.layers, self.variables]), 32)


def is_pinned(name: str) -> bool:
    """Says whether a name can only ever stand for one content."""
    return name.startswith(_REGISTRY) and "@" in name


async def look_up(name: str, folder: Path) -> Content:
    """Returns what a name stands for now. skopeo may unpack an archive into the folder to find out."""
    if missing := [package for program, package in _PACKAGES.items() if not shutil.which(program)]:
        raise WorkspaceError(
            f"sandbox.image needs {' and '.join(missing)} where ghconv runs. "
            f"On Debian or Ubuntu: apt install {' '.join(missing)}"
        )
    seconds = _LOOK_SECONDS if name.startswith(_REGISTRY) else _FETCH_SECONDS
    look = ("skopeo", "--tmpdir", folder, "inspect", "--config", name)
    configuration = json.loads(await _output_of(name, folder, *look, seconds=seconds))
    if not (layers := (configuration.get("rootfs") or {}).get("diff_ids")):
        raise WorkspaceError("sandbox.image names no layers. Build it again with a current Docker or buildah")
    pairs = (each.partition("=") for each in (configuration.get("config") or {}).get("Env") or ())
    return Content(tuple(layers), {key: value for key, _, value in pairs if key and "\0" not in key + value})


async def fetch(name: str, content: Content, folder: Path, lock: int, max_mb: int) -> Image:
    """Unpacks an image in a folder. Each program holds the `lock`, so nobody else works there meanwhile."""
    (folder / FETCHING).mkdir()
    run = partial(_output_of, name, folder, locks=[lock])
    # Both programs take a colon for the end of a path, so they get one that is relative to the folder.
    copy = f"{FETCHING}/copy:it"
    options = ("--quiet", "--remove-signatures", "--dest-compress-format", "gzip")  # umoci may lack zstd.
    await run("skopeo", "--tmpdir", folder / FETCHING, "copy", *options, name, f"oci:{copy}")
    if await look_up(f"oci:{copy}", folder) != content:
        raise WorkspaceError("sandbox.image was replaced while it was fetched. Try again")
    await run("umoci", "raw", "unpack", "--rootless", "--image", copy, ROOT)
    await off_loop(remove, folder / FETCHING)
    # The sandbox's user is to read all of it, whoever runs ghconv. No link is followed.
    await run("chmod", "-R", "a+rX,u+w,ug-s", ROOT)
    kilobytes = int((await run("du", "-sk", ROOT)).split()[0])
    if kilobytes * 1024 > max_mb * MEGABYTE:
        raise WorkspaceError(f"sandbox.image takes over {max_mb} MB. Raise workspace.max_total_mb")
    image = Image(content.id, folder / ROOT, content.variables)
    _add_own_etc(image)
    return image


def login_files() -> list[Path]:
    """Returns the files from which skopeo takes the credentials for a registry."""
    home, variable = Path(os.path.expanduser("~")), os.environ.get  # noqa: PTH111 (Path's raises with no home)
    return [
        Path(variable("REGISTRY_AUTH_FILE") or f"/run/containers/{os.getuid()}/auth.json"),
        Path(variable("XDG_RUNTIME_DIR") or "/run", "containers/auth.json"),
        Path(variable("XDG_CONFIG_HOME") or home / ".config", "containers/auth.json"),
        Path(variable("DOCKER_CONFIG") or home / ".docker", "config.json"),
        home / ".dockercfg",
    ]


def _add_own_etc(image: Image) -> None:
    """Puts the sandbox's user and host name before the image's own, since the first entry counts."""
    etc = image.on_disk(image.place_of(Path("/etc")))
    etc.mkdir(parents=True, exist_ok=True)
    etc.chmod(0o755)
    for name, own in OWN_ETC.items():
        theirs = b""
        with suppress(WorkspaceError):
            if (file := image.on_disk(image.place_of(Path("/etc", name)))).is_file():
                theirs = file.read_bytes()
        (etc / name).unlink(missing_ok=True)  # It may be a link.
        (etc / name).write_bytes(own.encode() + theirs)
        (etc / name).chmod(0o644)


async def _output_of(
    name: str,
    folder: Path,
    program: str,
    *arguments: str | Path,
    seconds: float = _FETCH_SECONDS,
    locks: Sequence[int] = (),
) -> bytes:
    """Runs a program that also ends if ghconv is killed. skopeo needs our variables for logins and proxy."""
    command = ["setpriv", "--pdeathsig", "KILL", program, *arguments]
    try:
        async with asyncio.timeout(seconds):
            ended = await run_program(folder, command, os.environ, locks=locks)
    except TimeoutError:
        raise WorkspaceError(
            f"sandbox.image cannot be had: {program} took over {seconds} s. {_remedy(name, '')}"
        ) from None
    if ended.returncode:
        said = last_words(as_text(ended.stderr))
        advice = _remedy(name, said) if program == "skopeo" else _MAKE_IT_AGAIN
        raise WorkspaceError(f"sandbox.image cannot be had. {program} says: {said}. {advice}")
    return ended.stdout


def last_words(complaints: str) -> str:
    """Returns the last line that a program has printed. A URL in it can hold a password or a signature."""
    said = complaints.strip().rpartition("\n")[2]
    if line := _LOG_LINE.match(said):
        said = line[1].replace('\\"', '"')
    return redact(_SECRET_IN_A_URL.sub("", said))[:400].strip(". ⨯")


def _remedy(name: str, said: str) -> str:
    """Returns what the operator can do about skopeo's complaint."""
    if _DAMAGED.search(said):
        return _MAKE_IT_AGAIN
    if not name.startswith(_REGISTRY):
        return "Check the name, and that the user that runs ghconv can read an image of that kind there"
    if _LOGIN_FAILED.search(said):
        return "Check the name, and run skopeo login as the user that runs ghconv"
    return "Check the name, and that this machine reaches the registry"
