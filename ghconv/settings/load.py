"""Loads the settings from their file and from variables, and says where a wrong one is."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from ghconv.domain.errors import UsageError
from ghconv.settings.mcp import McpServer
from ghconv.settings.rules import Rule
from ghconv.settings.schema import (
    Budget,
    JobSettings,
    Member,
    ModelPrice,
    Policy,
    SandboxSettings,
    Settings,
    WorkspaceSettings,
)
from ghconv.settings.sources import (
    ALIASES,
    PREFIX,
    SECRETS,
    SettingsSource,
    from_toml,
    is_wanted,
    read_dotenv,
    secrets_in,
    settings_path,
    tidy,
    with_paths,
)

KEYS = (*Settings.model_fields, *(f"{secret}_file" for secret in SECRETS))
_TABLES: dict[str, type[BaseModel]] = {
    "budget": Budget,
    "model_price": ModelPrice,
    "jobs": JobSettings,
    "sandbox": SandboxSettings,
    "workspace": WorkspaceSettings,
}


def load_settings(named: Path | None = None, **options: object) -> Settings:
    """Loads the settings. Options outrank the environment, then `.env` beside the file, then the file."""
    path = settings_path(named)
    sources = [from_toml(path)] if is_wanted(named) else []
    sources += variable_sources(path)
    if (dotenv := path.with_name(".env")).is_file():
        _export_others(read_dotenv(dotenv))
    sources.append(SettingsSource("the options", {key: v for key, v in options.items() if v is not None}))
    return settings_from(sources)


def variable_sources(path: Path) -> list[SettingsSource]:
    """Returns the sources that outrank the file at `path`: `.env` beside it, and then the environment."""
    sources = []
    if (dotenv := path.with_name(".env")).is_file():
        sources.append(_from_variables(read_dotenv(dotenv), str(dotenv), path.parent, strict=True))
    return [*sources, _from_variables(os.environ, "the environment", Path.cwd(), strict=False)]


def settings_from(sources: Sequence[SettingsSource]) -> Settings:
    """Merges and validates the sources, which are given from lowest to highest."""
    values = reduce(_merged, (source.values for source in sources))
    try:
        return Settings(**values)
    except ValidationError as error:
        raise UsageError("\n".join(_explain(problem, sources) for problem in error.errors())) from None


def _export_others(variables: dict[str, str]) -> None:
    """Exports the variables that are not ours, since vendors' libraries look there for their keys."""
    ours = (PREFIX, *(alias for aliases in ALIASES.values() for alias in aliases))
    for name, value in variables.items():
        if not name.startswith(ours) and not os.environ.get(name):
            os.environ[name] = value.strip()


def _merged(lower: dict[str, Any], higher: dict[str, Any]) -> dict[str, Any]:
    merged = lower | higher
    for key, value in higher.items():
        if isinstance(value, dict) and isinstance(lower.get(key), dict):
            merged[key] = _merged(lower[key], value)
    return merged


def _explain(problem: ErrorDetails, sources: Sequence[SettingsSource]) -> str:
    """Words a validation error, never with the value that was given, which could be a secret."""
    place = [part for part in problem["loc"] if part != "[key]"]
    where = next((source.name for source in reversed(sources) if place[0] in source.values), "the settings")
    key = ".".join(str(part) for part in place if isinstance(part, str))
    if place[0] == "on" and len(place) > 1:
        where = f"{where}, in [[on]] number {int(place[1]) + 1}"
    if place == ["on"] and problem["type"] == "tuple_type":
        return f"In {where}: begin each rule with [[on]], in double brackets."
    if place[0] == "on" and problem["type"] == "missing":
        return f'In {where}: a rule needs event and do, as in event = "issue_opened" and do = "Triage it."'
    if place[0] == "mcp" and problem["type"] in ("dict_type", "model_type") and len(place) <= 2:
        return f"In {where}: begin each server with [mcp.NAME]."
    if place[0] == "mcp" and problem["type"] == "dict_type" and place[2:] == ["tools"]:
        return f'In {where}: {key}: give each tool its use, as in tools = {{ search = "read" }}.'
    if problem["type"] == "extra_forbidden":
        return f"In {where}: unknown setting {key}. {_suggest(place)}"
    message = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list").rstrip(".")
    return f"In {where}: {key}: {message}."


def _suggest(place: list[int | str]) -> str:
    """Returns the remedy for an unknown key, given the path of keys and indexes that leads to it."""
    key = str(place[-1])
    if place in (["rule"], ["rules"]):
        return "Begin each rule with [[on]]."
    lacks_a_name = place[:2] in (["mcp", "tools"], ["mcp", "env"], ["mcp", "headers"])
    if place in (["mcpservers"], ["mcp_servers"]) or (key == "mcp" and len(place) > 1) or lacks_a_name:
        return "Begin each server with [mcp.NAME], and choose its repositories with repos."
    if place[0] == "mcp" and key == "args":
        return 'Put the arguments in command, as in command = ["uvx", "some-server"].'
    if len(place) == 1:
        known = list(KEYS)
    elif place[0] == "mcp" and (key not in KEYS or key == "repo"):
        known = list(McpServer.model_fields)
    elif place[-2] in _TABLES and key not in KEYS:
        known = list(_TABLES[str(place[-2])].model_fields)
    elif key in KEYS and (place[0], key) != ("on", "repo"):
        return "It belongs at the top of the file, above every [table]."
    elif place[0] == "on":
        known = list(Rule.model_fields)
    elif isinstance(place[-2], int):
        known = list(Member.model_fields)
    else:
        known = list(Policy.model_fields)
    return f"Did you mean {get_close_matches(key, known, n=1, cutoff=0)[0]}?"


def _from_variables(variables: Mapping[str, str], name: str, folder: Path, *, strict: bool) -> SettingsSource:
    variables = tidy(variables)
    _check_names(variables, name, strict=strict)
    ours = {key.lower(): value for key, value in variables.items() if key.startswith(PREFIX)}
    ours.pop(f"{PREFIX}config".lower(), None)
    values = _parsed(ours, name) if ours else {}  # The library goes through every field, which is slow.
    servers = values["mcp"].values() if isinstance(values.get("mcp"), dict) else ()
    for table in (values.get("sandbox"), *servers):
        if isinstance(table, dict) and isinstance(table.get("env"), dict):
            table["env"] = {key.upper(): value for key, value in table["env"].items()}
    if "GITHUB_APP_ID" in variables:
        values.setdefault("app_id", variables["GITHUB_APP_ID"])
    return SettingsSource(name, with_paths(values, folder, name) | secrets_in(variables, name, folder).values)


def _parsed(variables: dict[str, str], where: str) -> dict[str, Any]:
    reader = EnvSettingsSource(Settings)
    reader.env_vars = variables
    try:
        return reader()
    except SettingsError as error:
        raise UsageError(f"In {where}: {error}. Write it as JSON, or in the settings file.") from None


def _check_names(variables: Mapping[str, str], where: str, *, strict: bool) -> None:
    """Refuses unknown names. Unless strict it refuses only near misses, since Kubernetes uses our prefix."""
    for variable in variables:
        key = variable.removeprefix(PREFIX).partition("__")[0].lower()
        if not variable.startswith(PREFIX) or key in (*KEYS, "config"):
            continue
        if nearest := get_close_matches(key, KEYS, n=1, cutoff=0 if strict else 0.75):
            raise UsageError(
                f"In {where}: unknown setting {variable}. Did you mean {PREFIX}{nearest[0].upper()}?"
            )
