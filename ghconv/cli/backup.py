from pathlib import Path
from typing import Annotated

from typer import Argument

from ghconv.cli.options import Config, Yes, load, run
from ghconv.cli.output import can_ask, confirm, notice, progress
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

    path = path / f"ghconv-{now():%Y%m%dT%H%M%SZ}.db" if path.is_dir() else path
    if path.exists() and not yes and not can_ask():
        raise UsageError(f"{path} exists. To replace it, add --yes.")
    confirm(f"Replace {path}?", yes=yes or not path.exists())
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
