"""Defines the arguments that several commands share, and how they are read."""

import csv
import os
import re
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from urllib.parse import urlsplit

from typer import Argument, Context, Option

from ghconv.cli import output
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.threads import ThreadRef, parse_repo

if TYPE_CHECKING:
    import asyncio

    from ghconv.db.database import Database
    from ghconv.github import GitHub
    from ghconv.settings import Settings

T = TypeVar("T")

MAX_FILE = 26 * 1024 * 1024  # GitHub's largest payload, and room for a delivery around it.


def known_threads(incomplete: str) -> list[str]:
    """Lists threads for the shell to complete. It makes no store, and says nothing of an error."""
    from ghconv.db.stores import has_store
    from ghconv.ops.sessions import Sessions

    with suppress(GhconvError):
        if has_store(settings := load(None)):
            sessions = read(settings, lambda store: Sessions(store).recent(500, everything=True))
            return [name for session in sessions if (name := str(session.thread.ref)).startswith(incomplete)]
    return []


def thread_argument(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help, autocompletion=known_threads)


Config = Annotated[Path | None, Option("--config", metavar="FILE", help="The settings file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Limit = Annotated[int, Option("--limit", "-L", min=1, metavar="N", help="The most rows to print.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Body = Annotated[str | None, Option("--body", "-b", help="The text.")]
BodyFile = Annotated[
    str | None, Option("--body-file", "-F", metavar="FILE|-", help="Read the text from here.")
]
ThreadArg = Annotated[str, thread_argument("THREAD", "owner/repo#N, or its URL.")]
RepoArg = Annotated[str, Argument(metavar="REPO", help="owner/name.")]


def load(config: Path | None, **options: object) -> "Settings":
    """Loads the settings, and keeps their secrets out of all later output."""
    from ghconv.settings import load_settings

    if config:  # So that whatever reads the settings again reads this file.
        os.environ["GHCONV_CONFIG"] = str(config)
    settings = load_settings(None, **options)
    output.redact_with(settings.secrets)
    return settings


def _check_host(name: str, settings: "Settings") -> None:
    """Refuses another host's URL, which could close the issue of the same name on our server."""
    named, ours = urlsplit(name.strip()).hostname, urlsplit(settings.api_url).hostname or ""
    if named and named.removeprefix("www.") not in (ours, ours.removeprefix("api.")):
        remedy = "Write owner/repo#N, or change api_url."
        raise UsageError(f"That URL is on {named}, but api_url names {ours}. {remedy}")


def thread_ref(name: str, settings: "Settings") -> ThreadRef:
    ref = ThreadRef.parse(name)
    _check_host(name, settings)
    return ref


def repo_name(name: str, settings: "Settings") -> str:
    _check_host(name, settings)
    return parse_repo(name)


def call_github(config: Path | None, name: str, operation: "Callable[[GitHub], Awaitable[T]]") -> T:
    """Runs one of the operator's own calls to GitHub, on the thread or repository that they named."""
    settings = load(config)
    _check_host(name, settings)
    import asyncio

    from ghconv.github import connect

    async def connected() -> T:
        async with connect(settings, patience=5) as github:
            return await operation(github)

    return asyncio.run(connected())  # The runtime logs nothing, so logging is not set up.


def body_text(body: str | None, body_file: str | None) -> str | None:
    if body is not None and body_file is not None:
        raise UsageError("Give --body or --body-file, not both.")
    return body if body_file is None else read_text(body_file)


def filled(option: str, text: str | None) -> str:
    """Returns an option's text, or raises if it is missing or blank."""
    if not text or not text.strip():
        raise UsageError(f"Give some text with {option}.")
    return text


def choice(option: str, value: str, *choices: str) -> str:
    """Returns the choice that the value means, in any letter case and with `_`, `-` or a space."""
    spellings = {re.sub(r"[\s_-]+", " ", each): each for each in choices}
    if (chosen := re.sub(r"[\s_-]+", " ", value.strip().lower())) not in spellings:
        listed = ", ".join(choices).replace("_", " ")
        raise UsageError(f"{option} cannot be {value!r}. Choose from: {listed}.")
    return spellings[chosen]


def has_no_subcommand(context: Context, as_json: bool, config: Path | None) -> bool:
    """Says whether a group was called bare. Otherwise it refuses the group's options, which would be lost."""
    if context.invoked_subcommand and (as_json or config):
        raise UsageError(f"Put the options after `{context.invoked_subcommand}`.")
    return context.invoked_subcommand is None


def read(settings: "Settings", query: "Callable[[Database], Coroutine[Any, Any, T]]") -> T:
    """Runs one query on the store, which refuses to write. Every change goes through `ops`."""
    from ghconv.store import open_store

    with open_store(settings) as database:
        database.is_read_only = True
        return run(query(database))


def running(log_level: str = "warning", *, serving: bool = False) -> "asyncio.Runner":
    """Sets up logging, and returns an event loop's runner. A server gets uvloop, which is quicker."""
    import asyncio

    from ghconv.cli.logs import log_to_stderr

    log_to_stderr(log_level)
    if not serving:
        return asyncio.Runner()
    import uvloop

    return asyncio.Runner(loop_factory=uvloop.new_event_loop)


def run(work: Coroutine[Any, Any, T], *, log_level: str = "warning") -> T:
    with running(log_level) as loop:
        return loop.run(work)


def read_bytes(name: str) -> bytes:
    """Reads a file, or standard input for `-`."""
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
    """Splits names as gh does: commas separate them, and double quotes keep a name whole."""
    rows = csv.reader((" ".join(value.splitlines()) for value in values or ()), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]
