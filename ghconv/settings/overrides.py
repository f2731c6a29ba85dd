"""Finds the variables that would outrank what `init` is about to write into the settings file."""

import os
from collections.abc import Mapping
from pathlib import Path

from ghconv.domain.errors import UsageError
from ghconv.settings.load import settings_from
from ghconv.settings.schema import Settings
from ghconv.settings.secret import Secret
from ghconv.settings.sources import ALIASES, PREFIX, Source, read_dotenv
from ghconv.settings.variables import from_variables


def settings_with(answers: Mapping[str, object], path: Path) -> Settings:
    """The settings that every command will have once these answers are in the file at `path`.

    Raises if a variable would change one of the answers.
    """
    given, above = Source("your answer", dict(answers)), _sources_above(path)
    meant, in_force = settings_from([*above, given]), settings_from([given, *above])
    for key in answers:
        if _plain(getattr(meant, key)) != _plain(getattr(in_force, key)):
            refuse_if_set(key, path)
    return in_force


def refuse_if_set(key: str, path: Path, *, instead_of: str | None = None) -> None:
    """`instead_of` names the answer that the variable would spoil, if that has another key."""
    for source in reversed(_sources_above(path)):
        if key in source.values:
            names = " or ".join([*ALIASES.get(key, ()), PREFIX + key.upper()])
            also = ", or its _FILE form," if isinstance(source.values[key], Path) else ""
            raise UsageError(
                f"{names}{also} is set in {source.name}, and would override the {instead_of or key} that "
                "init writes. Unset it first."
            )


def _sources_above(path: Path) -> list[Source]:
    """From lowest to highest."""
    environment = from_variables(os.environ, "the environment", Path.cwd(), strict=False)
    if not (dotenv := path.with_name(".env")).is_file():
        return [environment]
    return [from_variables(read_dotenv(dotenv), str(dotenv), path.parent, strict=True), environment]


def _plain(value: object) -> object:
    return value.reveal() if isinstance(value, Secret) else value
