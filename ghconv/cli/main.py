"""Starts the command line. Errors become messages and exit codes here, and nowhere else."""

import gc
import io
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Annotated

from typer import Exit, Option, Typer

from ghconv import __version__
from ghconv.cli.help import CommandGroup
from ghconv.cli.options import Config
from ghconv.cli.output import notice
from ghconv.domain.errors import GhconvError

# These are the headings of `--help`, and under each the commands with their modules. A module has a function
# of the command's name, or for a group the Typer `app`.
_SECTIONS = {
    "Get started": {"demo": "demo", "init": "init", "doctor": "doctor"},
    "Run the bot": {"serve": "serve", "sweep": "serve", "pause": "status", "resume": "status"},
    "Work with the agent": {
        "chat": "chat",
        "approvals": "approvals",
        "reviews": "reviews",
        "rules": "rules",
        "notes": "notes",
        "workspace": "workspace",
    },
    "See what happened": {"why": "why", "status": "status", "sessions": "sessions", "usage": "usage"},
    "Debug webhooks": {"deliveries": "deliveries", "replay": "replay", "verify-signature": "signature"},
    "Look after the store": {"backup": "backup", "restore": "backup", "store": "store"},
    "Use GitHub yourself": {"issues": "issues", "prs": "prs", "search": "search"},
}
_COMMANDS = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _ByPurpose(CommandGroup):
    def sections(self) -> Mapping[str, Iterable[str]]:
        return _SECTIONS


def build_app(names: Iterable[str] = _COMMANDS) -> Typer:
    app = Typer(
        name="ghconv",
        cls=_ByPurpose,
        callback=ghconv,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # They show local variables, and so secrets.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        module = import_module(f"ghconv.cli.{_COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, cls=CommandGroup)
        else:
            app.command(name)(getattr(module, name.replace("-", "_")))
    return app


def _needed(arguments: Sequence[str]) -> Iterable[str]:
    """Returns the commands to load, since loading them all takes longer than most of them run."""
    first = arguments[0] if arguments else ""
    return [first] if first in _COMMANDS else [] if first == "--version" else _COMMANDS


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ghconv {__version__}")
        raise Exit


def ghconv(
    config: Config = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Every GitHub issue and pull request as a lasting conversation with an agent.

    \b
    Examples:
      ghconv demo
      ghconv init
      ghconv sweep --loop
      ghconv why acme/widgets#12

    Exit codes: 0 done, 1 failed, 2 bad usage or settings, 4 not authenticated.
    """
    if config:
        os.environ["GHCONV_CONFIG"] = str(config)


def exit_code(error: GhconvError) -> int:
    if error.misconfigured:
        return 2
    return 4 if error.unauthenticated else 1


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(50_000)  # Imports make many objects and little garbage.
    # httpx loads its own command line, and with it rich and pygments, unless it finds that it cannot.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        for argument in arguments or sys.argv[1:]:
            argument.encode()
    except UnicodeEncodeError:
        notice("error: An argument is not UTF-8 text. Check the terminal's encoding.")
        sys.exit(2)
    try:
        build_app(_needed(arguments or sys.argv[1:]))(arguments, prog_name="ghconv")
    except GhconvError as error:
        notice(f"error: {error}")
        sys.exit(exit_code(error))
