"""Reads each place that settings come from into the same nested dictionary."""

import io
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from dotenv.parser import parse_stream

from ghconv.domain.errors import UsageError

PREFIX = "GHCONV_"
ALIASES = {
    "token": ("GITHUB_TOKEN", "GH_TOKEN"),
    "webhook_secret": ("GITHUB_WEBHOOK_SECRET",),
    "app_id": ("GITHUB_APP_ID",),
    "app_private_key": ("GITHUB_APP_PRIVATE_KEY",),
}
SECRETS = ("token", "app_private_key", "webhook_secret", "model_key", "database_url", "temporal_api_key")


@dataclass(frozen=True)
class SettingsSource:
    """Holds the values from one place, and what an error message calls that place."""

    name: str
    values: dict[str, Any]


def settings_path(named: Path | None = None) -> Path:
    """Finds the file, never in the working directory: a cloned repository could send the token elsewhere."""
    chosen = named or os.environ.get("GHCONV_CONFIG", "").strip()
    return Path(chosen or platformdirs.user_config_path("ghconv") / "ghconv.toml").expanduser().absolute()


def is_wanted(named: Path | None) -> bool:
    """Says whether to read the file, which need not exist unless it is named."""
    return bool(named or os.environ.get("GHCONV_CONFIG", "").strip() or settings_path().exists())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its rights.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def from_toml(path: Path) -> SettingsSource:
    return from_toml_text(read_text(path), path)


def from_toml_text(text: str, path: Path) -> SettingsSource:
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {_explain_toml(str(error), text)}") from None
    return SettingsSource(str(path), with_paths(_lower_keys(values, path), path.parent, str(path)))


def _explain_toml(error: str, text: str) -> str:
    """Names the slips that people often make. It never repeats a value, which could be a secret."""
    lines = text.split("\n")
    at = re.search(r"at line (\d+)", error)
    number = int(at[1]) if at else len(lines)
    if error.startswith(("Cannot declare", "Cannot overwrite", "Cannot redefine", "Cannot mutate")):
        if table := re.match(r"\s*(\[.+?\]+)\s*(#|$)", lines[number - 1]):
            return f"the table {table[1]} is given twice, again in line {number}. Put its keys in one table."
        if key := re.match(r"\s*([\w.-]+)\s*=", lines[number - 1]):
            return f"the key {key[1]} is given twice, again in line {number}. Keep one."
        return f"the key whose value ends in line {number} is given twice. Keep one."
    if unquoted := re.match(r"\s*\[repo\.([\w.-]+/[\w*-]+)", lines[number - 1]):
        return f'in line {number}, the name needs quotation marks, as in [repo."{unquoted[1]}"].'
    return f'{error}. Each line is key = "value", with straight quotation marks.'


def read_dotenv(path: Path) -> dict[str, str]:
    variables = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error or (binding.key and binding.value is None):
            text = binding.original.string
            line = binding.original.line + text.count("\n", 0, len(text) - len(text.lstrip()))
            raise UsageError(f"{path}, line {line}: write NAME=value.")
        if binding.key and binding.value:
            variables[binding.key.upper()] = binding.value
    return variables


def secrets_in(variables: Mapping[str, str], name: str, folder: Path) -> SettingsSource:
    """Finds the secrets among tidy variables, by any of their names, and from files too."""
    values: dict[str, Any] = {}
    for secret in SECRETS:
        for spelling in (PREFIX + secret.upper(), *ALIASES.get(secret, ())):
            forms = {secret: spelling, f"{secret}_file": f"{spelling}_FILE"}
            if found := {key: variables[form] for key, form in forms.items() if form in variables}:
                values |= found
                break
    return SettingsSource(name, with_paths(values, folder, name))


def tidy(variables: Mapping[str, str]) -> dict[str, str]:
    """Puts names in upper case, trims values, and leaves out blank variables."""
    return {key.upper(): value.strip() for key, value in variables.items() if value.strip()}


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    lowered: dict[str, Any] = {}
    for key, item in value.items():
        if key.strip().lower() in lowered:
            raise UsageError(f"In {path}: {key} is set twice, in different letter case. Keep one.")
        # The names of variables keep their letter case.
        lowered[key.strip().lower()] = item if key.strip().lower() == "env" else _lower_keys(item, path)
    return lowered


def with_paths(values: dict[str, Any], folder: Path, where: str) -> dict[str, Any]:
    """Turns `token_file` into a `token` that is a path. Paths start at the folder of the file they are in."""

    def path(text: object) -> Path:
        return folder / os.path.expanduser(str(text).strip())  # noqa: PTH111 (Path.expanduser raises on ~nobody)

    tables = {key: v for key, v in values.items() if isinstance(v, dict) and key != "env"}
    values = values | {key: with_paths(table, folder, where) for key, table in tables.items()}
    for secret in SECRETS:
        if f"{secret}_file" in values:
            if secret in values:
                raise UsageError(f"In {where}: both {secret} and {secret}_file are set. Keep one.")
            values[secret] = path(values.pop(f"{secret}_file"))
    paths = ("state_dir", "temporal_tls_ca", "temporal_tls_cert", "temporal_tls_key")
    return values | {key: path(values[key]) for key in paths if key in values}
