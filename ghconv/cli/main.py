"""The entry point. Errors become messages and exit codes here, and nowhere else."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ghconv import __version__
from ghconv.cli import (
    approvals,
    chat,
    deliveries,
    demo,
    issues,
    pausing,
    prs,
    replay,
    reviews,
    search,
    serve,
    sessions,
    signature,
    usage,
)
from ghconv.cli.options import Config
from ghconv.cli.output import notice
from ghconv.domain.errors import GhconvError

app = typer.Typer(
    name="ghconv",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They show local variables, and so secrets.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(serve.sweep)
app.command()(chat.chat)
app.command()(usage.usage)
app.command()(pausing.pause)
app.command()(pausing.resume)
app.command()(replay.replay)
app.command()(signature.verify_signature)
app.add_typer(issues.app, name="issues")
app.add_typer(prs.app, name="prs")
app.command()(search.search)
app.add_typer(approvals.app, name="approvals")
app.add_typer(reviews.app, name="reviews")
app.add_typer(sessions.app, name="sessions")
app.add_typer(deliveries.app, name="deliveries")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ghconv {__version__}")
        raise typer.Exit


@app.callback()
def ghconv(
    config: Config = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Every GitHub issue and pull request as a lasting conversation with an agent.

    \b
    Examples:
      ghconv demo
      ghconv sweep --loop
      ghconv sessions show acme/widgets#12

    Exit codes: 0 done, 1 failed, 2 bad usage or settings, 4 not authenticated.
    """
    if config:
        os.environ["GHCONV_CONFIG"] = str(config)


def exit_code(error: GhconvError) -> int:
    if error.misconfigured:
        return 2
    return 4 if error.unauthenticated else 1


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        for argument in arguments or sys.argv[1:]:
            argument.encode()
    except UnicodeEncodeError:
        notice("error: An argument is not UTF-8 text. Check the terminal's encoding.")
        sys.exit(2)
    try:
        app(arguments, prog_name="ghconv")
    except GhconvError as error:
        notice(f"error: {error}")
        sys.exit(exit_code(error))
