"""The places that settings come from, each read into the same nested dictionary."""

import io
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic_settings import EnvSettingsSource, SettingsError

from ghconv.domain.errors import UsageError
from ghconv.settings.files import read_text
from ghconv.settings.schema import SECRETS, Settings

PREFIX = "GHCONV_"
ALIASES = {
    "token": ("GITHUB_TOKEN", "GH_TOKEN"),
    "webhook_secret": ("GITHUB_WEBHOOK_SECRET",),
    "app_id": ("GITHUB_APP_ID",),
    "app_private_key": ("GITHUB_APP_PRIVATE_KEY",),
}
KEYS = (*Settings.model_fields, *(f"{secret}_file" for secret in SECRETS))


@dataclass(frozen=True)
class Source:
    name: str
    values: dict[str, Any]


def from_toml(path: Path) -> Source:
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f'{path} is not valid TOML: {error}. Each line is key = "value", with straight quotation marks.'
        ) from None
    return Source(str(path), _with_paths(_lower_keys(values, path), path.parent, str(path)))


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


def from_variables(variables: Mapping[str, str], name: str, folder: Path, *, strict: bool) -> Source:
    variables = {key.upper(): value.strip() for key, value in variables.items() if value.strip()}
    _check_names(variables, name, strict=strict)
    reader = EnvSettingsSource(Settings)
    reader.env_vars = {key.lower(): value for key, value in variables.items()}
    try:
        values = reader()
    except SettingsError as error:
        raise UsageError(f"In {name}: {error}. Write it as JSON, or in the settings file.") from None
    if "GITHUB_APP_ID" in variables:
        values.setdefault("app_id", variables["GITHUB_APP_ID"])
    for secret in SECRETS:
        for spelling in (PREFIX + secret.upper(), *ALIASES.get(secret, ())):
            forms = {secret: spelling, f"{secret}_file": f"{spelling}_FILE"}
            if found := {
                key: variables[variable] for key, variable in forms.items() if variable in variables
            }:
                values |= found
                break
    return Source(name, _with_paths(values, folder, name))


def _check_names(variables: Mapping[str, str], where: str, *, strict: bool) -> None:
    """Others set variables with our prefix too (Kubernetes does), so only near misses are refused there."""
    for variable in variables:
        key = variable.removeprefix(PREFIX).partition("__")[0].lower()
        if variable.startswith(PREFIX) and key not in (*KEYS, "config"):
            for nearest in get_close_matches(key, KEYS, n=1, cutoff=0 if strict else 0.75):
                raise UsageError(
                    f"In {where}: unknown setting {variable}. Did you mean {PREFIX}{nearest.upper()}?"
                )


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    lowered: dict[str, Any] = {}
    for key, item in value.items():
        if key.strip().lower() in lowered:
            raise UsageError(f"In {path}: {key} is set twice, in different letter case. Keep one.")
        lowered[key.strip().lower()] = _lower_keys(item, path)
    return lowered


def _with_paths(values: dict[str, Any], folder: Path, where: str) -> dict[str, Any]:
    """Turn `token_file` into a `token` that is a path. Paths start at the folder of the file they are in."""

    def path(text: object) -> Path:
        return folder / os.path.expanduser(str(text).strip())  # noqa: PTH111 (Path's raises on ~nobody)

    values = {key: _with_paths(v, folder, where) if isinstance(v, dict) else v for key, v in values.items()}
    for secret in SECRETS:
        if f"{secret}_file" in values:
            if secret in values:
                raise UsageError(f"In {where}: both {secret} and {secret}_file are set. Keep one.")
            values[secret] = path(values.pop(f"{secret}_file"))
    if "state_dir" in values:
        values["state_dir"] = path(values["state_dir"])
    return values
