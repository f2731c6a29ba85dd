"""Settings from environment variables, or from `.env`."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from pydantic_settings import EnvSettingsSource, SettingsError

from ghconv.domain.errors import UsageError
from ghconv.settings.schema import Settings
from ghconv.settings.sources import PREFIX, SECRETS, Source, secrets_in, tidy, with_paths

KEYS = (*Settings.model_fields, *(f"{secret}_file" for secret in SECRETS))


def from_variables(variables: Mapping[str, str], name: str, folder: Path, *, strict: bool) -> Source:
    variables = tidy(variables)
    _check_names(variables, name, strict=strict)
    reader = EnvSettingsSource(Settings)
    reader.env_vars = {key.lower(): value for key, value in variables.items()}
    try:
        values = reader()
    except SettingsError as error:
        raise UsageError(f"In {name}: {error}. Write it as JSON, or in the settings file.") from None
    if "GITHUB_APP_ID" in variables:
        values.setdefault("app_id", variables["GITHUB_APP_ID"])
    return Source(name, with_paths(values, folder, name) | secrets_in(variables, name, folder).values)


def _check_names(variables: Mapping[str, str], where: str, *, strict: bool) -> None:
    """Others set variables with our prefix too (Kubernetes does), so only near misses are refused there."""
    for variable in variables:
        key = variable.removeprefix(PREFIX).partition("__")[0].lower()
        if variable.startswith(PREFIX) and key not in (*KEYS, "config"):
            for nearest in get_close_matches(key, KEYS, n=1, cutoff=0 if strict else 0.75):
                raise UsageError(
                    f"In {where}: unknown setting {variable}. Did you mean {PREFIX}{nearest.upper()}?"
                )
