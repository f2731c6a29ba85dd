"""Tells which of a tree's files decide what `sandbox.setup` installs."""

import re
from collections.abc import Mapping

from ghconv.git.trees import GitEntry
from ghconv.settings.schema import SandboxSettings
from ghconv.text.marker import digest

_MANIFEST = re.compile(
    r"""(?:^|/)(?: [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/[^/]+
        | pyproject\.toml | setup\.(?:py|cfg) | tox\.ini | Pipfile | environment\.ya?ml
        | package\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | deno\.jsonc?
        | composer\.json | Cargo\.toml | go\.(?:mod|sum|work) | Gemfile | mix\.exs | pubspec\.yaml
        | Package\.(?:swift|resolved) | pom\.xml | libs\.versions\.toml
        | [^/]+\.(?:gradle|gradle\.kts|sbt|cabal|gemspec|[cf]sproj)
        | [^/]+\.(?:lockb?|lockfile) | [^/]+[.-]lock\.(?:json|ya?ml) | \.[a-z]+-versions? | \.nvmrc )$""",
    re.VERBOSE,
)


def setup_key(settings: SandboxSettings, files: Mapping[str, GitEntry]) -> str:
    """Returns what changes when `setup` must run again: its settings, a manifest, or a file that it names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", settings.setup)}
    manifests = [
        f"{path} {entry.id}" for path, entry in files.items() if path in named or _MANIFEST.search(path)
    ]
    given = settings.model_dump_json(include={"setup", "env", "mounts"})
    return digest("\n".join([given, *manifests]), 16)
