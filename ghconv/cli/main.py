"""Starts the command line. Errors become messages and exit codes here, and nowhere else."""

import gc
import io
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from ghconv import __version__
from ghconv.cli.options import Config
from ghconv.cli.output import notice
from ghconv.domain.errors import GhconvError

# These are the headings of `--help`. Under each are its commands, with the module and the name of the
# function or, for a group, of the Typer.
_SECTIONS = {
    "Get started": {
        "demo": "demo:demo",
        "init": "setup:init",
        "sandbox": "sandbox:app",
        "doctor": "setup:doctor",
    },
    "Run the bot": {
        "serve": "serve:serve",
        "sweep": "serve:sweep",
        "pause": "status:pause",
        "resume": "status:resume",
    },
    "Work with the agent": {
        "chat": "chat:chat",
        "approvals": "approvals:app",
        "jobs": "jobs:app",
        "reviews": "reviews:app",
        "rules": "rules:app",
        "notes": "notes:app",
        "workspace": "workspace:app",
    },
    "See what happened": {
        "why": "sessions:why",
        "status": "status:status",
        "sessions": "sessions:app",
        "usage": "status:usage",
    },
    "Debug webhooks": {
        "deliveries": "deliveries:app",
        "replay": "deliveries:replay",
        "verify-signature": "signature:verify_signature",
    },
    "Look after the store": {"backup": "store:backup", "restore": "store:restore", "store": "store:app"},
    "Use GitHub yourself": {"issues": "issues:app", "prs": "prs:app", "search": "search:search"},
}
_COMMANDS = {name: place for section in _SECTIONS.values() for name, place in section.items()}


class _CommandGroup(TyperGroup):
    """Lists each command with the whole first sentence of its help, where Typer would cut it short."""

    def sections(self) -> Mapping[str, Iterable[str]]:
        """Returns the names of the commands under each heading."""
        return {"Commands": self.commands}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        shown = {name: command for name, command in self.commands.items() if not command.hidden}
        width = max(map(len, shown), default=0)  # All sections share it, so that their columns line up.
        for heading, names in self.sections().items():
            rows = [(n.ljust(width), shown[n].get_short_help_str(sys.maxsize)) for n in names if n in shown]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


class _ByPurpose(_CommandGroup):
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
        module, _, attribute = _COMMANDS[name].partition(":")
        command = getattr(import_module(f"ghconv.cli.{module}"), attribute)
        if isinstance(command, Typer):
            app.add_typer(command, name=name, cls=_CommandGroup)
        else:
            app.command(name)(command)
    return app


def _needed(arguments: Sequence[str]) -> Iterable[str]:
    """Returns the commands to load, since loading them all takes longer than most of them run."""
    first = arguments[0] if arguments else ""
    if first == "--version":
        return []
    return [first] if first in _COMMANDS else _COMMANDS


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
