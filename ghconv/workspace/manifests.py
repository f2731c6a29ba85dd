"""Tells which of a tree's files decide what `sandbox.setup` installs."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from ghconv.event_loop import off_loop
from ghconv.git.trees import Change, GitEntry, Trees
from ghconv.settings.schema import SandboxSettings
from ghconv.text.marker import digest

_MANIFEST = re.compile(
    r"""[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/[^/]+
        | pyproject\.toml | setup\.(?:py|cfg) | tox\.ini | Pipfile | environment\.ya?ml | (?:uv|poetry)\.toml
        | package\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | deno\.jsonc?
        | \.npmrc | \.yarnrc(?:\.yml)? | \.pnpmfile\.cjs | patches/[^/]+\.patch
        | composer\.json | Cargo\.toml | rust-toolchain(?:\.toml)? | \.cargo/config(?:\.toml)?
        | go\.(?:mod|sum|work) | Gemfile | mix\.exs | pubspec\.yaml | Package\.(?:swift|resolved)
        | pom\.xml | libs\.versions\.toml | (?:gradle|gradle-wrapper|maven-wrapper)\.properties
        | [^/]+\.(?:gradle|gradle\.kts|sbt|cabal|gemspec|[cf]sproj)
        | [^/]+\.(?:lockb?|lockfile) | [^/]+[.-]lock\.(?:json|ya?ml) | \.[a-z]+-versions? | \.nvmrc""",
    re.VERBOSE,
)
_CODE = re.compile(r".*\.(?:[ch]|cc|[ch]pp|[cm]?[jt]s|py|go|rs|java)")
_CHECKERS = ("black", "coverage", "isort", "mypy", "pylint", "pyright", "pytest", "ruff")


def is_a_manifest(path: str) -> bool:
    """Says whether a package manager knows a file by this name."""
    *folders, name = path.rsplit("/", 2)
    return bool(_MANIFEST.fullmatch(name) or (folders and _MANIFEST.fullmatch(f"{folders[-1]}/{name}")))


def is_code(path: str) -> bool:
    return bool(_CODE.fullmatch(path))


def named_in(setup: str) -> set[str]:
    """Returns each word of the command that could be a file's path."""
    return {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}


def decides_what_is_installed(path: str, setup: str) -> bool:
    """Says whether it is a manifest or a file that `setup` names. Code that it names is built instead."""
    return is_a_manifest(path) or (path in named_in(setup) and not is_code(path))


async def with_other_dependencies(trees: Trees, changes: Sequence[Change], setup: str) -> list[str]:
    """Returns the paths of those changes after which `setup` could install something else."""
    paths = []
    for change in changes:
        if decides_what_is_installed(change.path, setup) and not await _is_for_checkers(trees, change, setup):
            paths.append(change.path)
    return paths


async def _is_for_checkers(trees: Trees, change: Change, setup: str) -> bool:
    """Says whether a pyproject.toml differs only in the settings of tools that check code."""
    old, new = change.old, change.new
    if change.path.rpartition("/")[2] != "pyproject.toml" or change.path in named_in(setup):
        return False
    if not (old and new and old.mode == new.mode):
        return False
    texts = await trees.contents([old, new])
    try:
        return await off_loop(lambda: _without_checkers(texts[old]) == _without_checkers(texts[new]))
    except (ValueError, RecursionError):
        return False


def _without_checkers(pyproject: bytes) -> dict[str, Any]:
    tables = tomllib.loads(pyproject.decode())
    if isinstance(tools := tables.get("tool", {}), dict):
        tables["tool"] = {name: table for name, table in tools.items() if name not in _CHECKERS}
    return tables


def setup_key(settings: SandboxSettings, files: Mapping[str, GitEntry]) -> str:
    """Returns what changes when `setup` must run again: its settings, a manifest, or a file that it names."""
    named = named_in(settings.setup)
    manifests = [
        f"{path} {entry.id}" for path, entry in files.items() if path in named or is_a_manifest(path)
    ]
    given = settings.model_dump_json(include={"setup", "env", "mounts", "image"})
    return digest("\n".join([given, *manifests]), 16)
