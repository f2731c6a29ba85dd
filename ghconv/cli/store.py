from typing import Annotated

from typer import Argument, Typer

from ghconv.cli.options import Config, Json, load, read_text, run
from ghconv.cli.output import notice, print_json, print_table, progress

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
    print_json(sizes) if as_json else print_table(("table", "rows"), sizes.items())
    notice("Copied and verified. Now set database_url and temporal_address.")
