"""Defines `backup`, `restore` and `store`, which copy the store."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from ghconv.cli.options import Config, Json, Yes, load, read_text, run
from ghconv.cli.output import can_ask, confirm, notice, print_json, print_table, progress
from ghconv.domain.clock import now
from ghconv.domain.errors import UsageError


def backup(
    path: Annotated[Path, Argument(help="The file to write, or a folder for one named by the time.")],
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Copy the store, while ghconv keeps running. The copy holds comment text, and no credential.

    \b
    Examples:
      ghconv backup /var/backups/ghconv.db --yes
    """
    settings = load(config)
    from ghconv.ops import backups

    if path.is_dir():
        path /= f"ghconv-{now():%Y%m%dT%H%M%SZ}.db"
    if path.exists() and not yes:
        if not can_ask():
            raise UsageError(f"{path} exists. To replace it, add --yes.")
        confirm(f"Replace {path}?", yes=False)
    with progress("Copying the store"):
        backups.back_up(settings, path)
    print(path)


def restore(
    path: Annotated[Path, Argument(help="A file that `backup` wrote.")],
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Replace the store with a backup. What was answered since is not answered again.

    \b
    Examples:
      ghconv restore /var/backups/ghconv.db
    """
    settings = load(config)
    from ghconv.ops import backups

    confirm(f"Replace the store in {settings.state_dir} with {path}?", yes=yes)
    with progress("Checking and copying the backup"):
        kept, not_carried = run(backups.restore(settings, path))
    for what in not_carried:
        notice(f"From the store that was replaced, ghconv could not carry over {what}")
    replaced = f" The store that it replaced is {kept}." if kept else ""
    notice(f"Restored. The next sweep catches up.{replaced}")


app = Typer(rich_markup_mode=None, no_args_is_help=True, help="Move the store.")


@app.command()
def copy(
    url: Annotated[str, Argument(metavar="URL|-", help="Of an empty PostgreSQL database.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Copy the SQLite store into PostgreSQL, whole, and verify it. The original stays.

    \b
    Examples:
      ghconv store copy postgresql://ghconv@db.internal/ghconv
    """
    settings = load(config)
    from ghconv.ops import backups

    with progress("Copying and verifying"):
        sizes = run(backups.copy_to(settings, (read_text("-") if url == "-" else url).strip()))
    if as_json:
        print_json(sizes)
    else:
        print_table(("table", "rows"), sizes.items())
    notice("Copied and verified. Now set database_url and temporal_address.")
