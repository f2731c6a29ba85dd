from pathlib import Path

import typer

from ghconv.cli.options import Config, Json, load, run
from ghconv.cli.output import print_json, print_table, progress, safe
from ghconv.domain.errors import UsageError
from ghconv.ops.doctor import Diagnosis


def doctor(as_json: Json = False, config: Config = None) -> None:
    """Check the settings, the store, the credential, each repository and its hook, the clock and the model.

    Each failure comes with its remedy. It makes one small call to the model, and changes nothing on GitHub:
    a fine-grained token's permissions are tried with requests that cannot succeed.

    \b
    Examples:
      ghconv doctor
    """
    code = 1
    try:
        with progress("Checking"):
            found = run(_examine(config), log_level="error")
    except UsageError as error:  # Nothing else can be checked without the settings.
        found, code = [Diagnosis("settings", error)], 2
    rows = [{"check": each.check, "result": each.result, "detail": safe(each.detail)} for each in found]
    if as_json:
        print_json(rows)
    else:
        print_table(("check", "result", "detail"), (list(row.values()) for row in rows))
    if any(each.failure for each in found):
        raise typer.Exit(code)


async def _examine(config: Path | None) -> list[Diagnosis]:
    settings = load(config)
    from ghconv.ops.doctor.checkup import examine

    return [diagnosis async for diagnosis in examine(settings)]
