"""Tells which of the files that `setup` has left were built from the project's own source.

Whatever is not known to be a dependency or a cache counts as built. Paths are a listing's, and so begin with
`files/` or `home/`.
"""

import csv
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping

from ghconv.domain.files import as_text
from ghconv.domain.names import folders_of
from ghconv.workspace.manifests import is_a_manifest

_CACHE = re.compile(
    r"""home/(?: \.cache | \.config | \.npm | \.yarn | \.pnpm-store | \.bun/install | \.nvm | \.rustup
            | \.cargo/(?!bin/).* | \.m2 | \.gradle | \.ivy2/cache | go/pkg | \.local/state
            | \.local/share/(?:pnpm|uv|virtualenv) | \.gem | \.bundle | \.composer | \.nuget )(?:/|$)
        | files/(?:.*/)?(?: \.(?:pytest|mypy|ruff)_cache | \.gradle | \.yarn | \.pnpm-store | \.husky/_
            | [^/]+\.egg-info | \.eggs | vendor/bundle )/""",
    re.VERBOSE,
)
_SAME_FOR_ANY_SOURCE = re.compile(r"_*(?:scm_)?version(?:_info)?_*\.py|\.pnp\..*js|.*\.log")
# Generators such as Prisma write to hidden folders among the packages.
_NODE_PACKAGE = re.compile(r".*/node_modules/(?!\.(?!bin/|pnpm/|store/)[^/]+/)")
_LEADS_TO_THE_SOURCE = re.compile(
    r".*(?:\.pth|\.egg-link|/_[^/]*editable[^/]*\.py|/_virtualenv\.py|\.dist-info/.*)"
)
_ADDED_PROGRAM = re.compile(r".*/bin/(?!(?:de)?activate|Activate|pydoc|pypy|[^/]*thon[\d.t]*$)[^/]+")
"""A file among a Python environment's programs with which it did not begin."""
_TOOL_FOLDERS = (
    ("Cargo.toml", "target", "cargo"),
    ("pom.xml", "target", "mvn"),
    ("build.gradle", "build", "gradle"),
    ("build.gradle.kts", "build", "gradle"),
)
# Cargo compares these with the source before it uses them. Compiling all dependencies anew would take long.
_CARGOS_OWN = re.compile(r".*/(?:deps|build|incremental|\.fingerprint)/")


def built_output(
    left: Mapping[str, float], tracked: Collection[str], read: Callable[[str], bytes]
) -> dict[str, float]:
    """Returns the outermost files and folders that hold only built output, each with its latest change.

    `left` has the time at which each file was last changed, and `read` gives a file's content.
    """
    own, of_others = _python_packages(left, read)
    own |= _installed_by_maven(left)
    environments = {posixpath.dirname(path) for path in left if path.endswith("/pyvenv.cfg")}
    of_tools = tool_folders(tracked)

    def is_built(path: str) -> bool:
        if path in own:
            return True
        if path in of_others or is_a_cache(path) or _NODE_PACKAGE.match(path):
            return False
        if "/site-packages/" in path:
            return not _LEADS_TO_THE_SOURCE.fullmatch(path)
        if not environments.isdisjoint(folders := folders_of(path)):
            return bool(_ADDED_PROGRAM.fullmatch(path))
        if folder := next((folder for folder in folders if folder in of_tools), None):
            return not (of_tools[folder] == "cargo" and _CARGOS_OWN.match(path.removeprefix(folder)))
        return not _is_incidental(path)

    return _outermost(left, tracked, is_built)


def installed_packages(
    left: Mapping[str, float], tracked: Collection[str], built: Collection[str]
) -> dict[str, float]:
    """Returns the outermost files and folders that hold the dependencies, each with its latest change.

    Caches are left out, since a package that is only there cannot be used.
    """
    environments = {posixpath.dirname(path) for path in left if path.endswith("/pyvenv.cfg")}
    others = {*built, *tool_folders(tracked)}

    def is_installed(path: str) -> bool:
        if not environments.isdisjoint(folders := folders_of(path)) or "/node_modules/" in path:
            return True
        return others.isdisjoint([*folders, path]) and not (is_a_cache(path) or _is_incidental(path))

    return _outermost(left, tracked, is_installed)


def compiled_beside(left: Collection[str], tracked: Collection[str]) -> set[str]:
    """Returns the folders in which Python has left compiled files of the project's own source."""
    folders = {f"{posixpath.dirname(path)}/__pycache__" for path in tracked if path.endswith(".py")}
    return folders.intersection(left).difference(map(posixpath.dirname, tracked))


def _is_incidental(path: str) -> bool:
    return is_a_manifest(path) or bool(_SAME_FOR_ANY_SOURCE.fullmatch(posixpath.basename(path)))


def _outermost(
    left: Mapping[str, float], tracked: Collection[str], is_wanted: Callable[[str], bool]
) -> dict[str, float]:
    """Returns the outermost files and folders that hold only wanted files, each with its latest change."""
    # A compiled file of Python's goes wherever the source beside it goes.
    files = [path for path in left if "/__pycache__/" not in path]
    wanted = set(filter(is_wanted, files))
    holders = {posixpath.dirname(path) for path in (*files, *tracked) if path not in wanted}
    mixed = {"files", "home", *(step for folder in holders for step in (*folders_of(folder), folder))}
    found: dict[str, float] = {}
    for path in wanted:
        outermost = next(step for step in (*folders_of(path), path) if step not in mixed)
        found[outermost] = max(found.get(outermost, 0), left[path])
    return found


def is_a_cache(path: str) -> bool:
    return bool(_CACHE.match(path))


def tool_folders(tracked: Collection[str]) -> dict[str, str]:
    """Returns the folders that a build tool fills anew whenever it is run, each with that tool's name."""
    return {
        f"{posixpath.dirname(path)}/{folder}": tool
        for manifest, folder, tool in _TOOL_FOLDERS
        for path in tracked
        if path.endswith(f"/{manifest}")
    }


def _python_packages(left: Collection[str], read: Callable[[str], bytes]) -> tuple[set[str], set[str]]:
    """Returns the installed files that were made from a local folder, and all the other installed files."""
    own: set[str] = set()
    others: set[str] = set()
    for record in (path for path in left if path.endswith(".dist-info/RECORD")):
        about = posixpath.dirname(record)
        files = set(_recorded(posixpath.dirname(about), read(record)))
        address = f"{about}/direct_url.json"
        is_local, is_editable = _how_installed(read(address) if address in left else b"")
        made = {path for path in files if not _LEADS_TO_THE_SOURCE.fullmatch(path)}
        if is_editable:  # Its commands only import it, and poetry and hatchling give them no other mark.
            made = {path for path in made if "/__pycache__/" not in path and not _is_a_launcher(path, read)}
        if is_local and made:
            own |= files
        else:
            others |= files
    return own, others


def _is_a_launcher(path: str, read: Callable[[str], bytes]) -> bool:
    return "/site-packages/" not in path and b"sys.exit(" in (text := read(path)) and len(text) < 1000


def _recorded(folder: str, record: bytes) -> Iterator[str]:
    for line in as_text(record).splitlines():
        try:
            row = next(csv.reader([line]), None)
        except csv.Error:
            continue
        if row:
            path = posixpath.normpath(posixpath.join(folder, row[0]))
            yield re.sub("^/sandbox/home/", "home/", re.sub("^/sandbox/work/", "files/", path))


def _how_installed(direct_url: bytes) -> tuple[bool, bool]:
    """Says whether a package came from a local path, and whether it is editable."""
    try:
        facts = json.loads(direct_url)
        return facts["url"].startswith("file:"), bool(facts.get("dir_info", {}).get("editable"))
    except (ValueError, LookupError, TypeError, AttributeError):
        return False, False


def _installed_by_maven(left: Collection[str]) -> set[str]:
    """Returns what `mvn install` has put among the downloaded packages."""
    folders = {posixpath.dirname(path) for path in left if path.endswith("/maven-metadata-local.xml")}
    if not folders:
        return set()
    return {path for path in left if not folders.isdisjoint(folders_of(path)[-2:])}
