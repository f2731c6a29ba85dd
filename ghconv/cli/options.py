"""The arguments that several commands share, and how they are read."""

import csv
import sys
from collections.abc import Coroutine
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from ghconv.cli import output
from ghconv.domain.errors import UsageError

if TYPE_CHECKING:
    from ghconv.settings import Settings
    from ghconv.store import Store

T = TypeVar("T")

MAX_FILE = 26 * 1024 * 1024  # GitHub's largest payload, and room for a delivery around it.

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="The settings file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Limit = Annotated[int, typer.Option("--limit", "-L", min=1, metavar="N", help="The most rows to print.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
ThreadArg = Annotated[str, typer.Argument(metavar="THREAD", help="owner/repo#N, or its URL.")]
RepoArg = Annotated[str, typer.Argument(metavar="REPO", help="owner/name.")]


def load(config: Path | None, **options: object) -> "Settings":
    from ghconv.settings import load_settings

    settings = load_settings(config, **options)
    output.keep_secret(settings.secrets)
    return settings


def open_store(settings: "Settings") -> "closing[Store]":
    from ghconv.store import Store

    return closing(Store.open(settings.state_dir))


def run(work: Coroutine[Any, Any, T], *, log_level: str = "warning") -> T:
    import asyncio

    from ghconv.cli.logs import log_to_stderr

    log_to_stderr(log_level)
    return asyncio.run(work)


def read_bytes(name: str) -> bytes:
    """A file, or standard input for `-`."""
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file:
            content = file.read(MAX_FILE + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}. Check the path and its rights.") from None
    if len(content) > MAX_FILE:
        raise UsageError(f"{name} is over 26 MiB, which is more than GitHub sends or takes.")
    return content


def read_text(name: str) -> str:
    try:
        return read_bytes(name).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def split_names(values: list[str] | None) -> list[str]:
    """As gh does: commas separate names, and double quotes keep a name whole."""
    rows = csv.reader((" ".join(value.splitlines()) for value in values or ()), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def confirm(question: str, *, yes: bool) -> None:
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        typer.confirm(output.inert(question), abort=True, err=True)
