"""Defines `workspace`, which shows a thread's work tree and opens a shell in a copy of it."""

from typing import Annotated

from typer import Exit, Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, ThreadArg
from ghconv.text.unseen import escape_unseen

app = Typer(rich_markup_mode=None, no_args_is_help=True, help="See and try what the agent has changed.")

OtherRepo = Annotated[
    str | None, Option("--repo", metavar="OWNER/NAME", help="One in shares. By default, the thread's own.")
]


@app.command()
def diff(thread: ThreadArg, repo: OtherRepo = None, as_json: Json = False, config: Config = None) -> None:
    """Show the changes in a thread's work tree that are not committed.

    \b
    Examples:
      ghconv workspace diff acme/widgets#12
    """
    settings = options.load(config)
    ref = options.thread_ref(thread, settings)
    from ghconv.ops import workspace

    found = options.run(workspace.changes(settings, ref, repo), log_level="error")
    if as_json:
        output.print_json({"thread": str(ref), **vars(found)})
        return
    if found.merging:
        output.notice(
            f"Commit {found.merging[:10]} is being merged. Files that only it has changed are left out."
        )
    if found.diff:
        output.print_code(escape_unseen(found.diff.removesuffix("\n")), "diff")
    elif not found.merging:
        output.notice(f"The work tree of {ref} has no changes.")


@app.command()
def shell(thread: ThreadArg, repo: OtherRepo = None, config: Config = None) -> None:
    """Open a shell in the sandbox, on a copy of a thread's work tree.

    \b
    Examples:
      ghconv workspace shell acme/widgets#12
      echo 'pytest -q' | ghconv workspace shell acme/widgets#12
    """
    settings = options.load(config)
    ref = options.thread_ref(thread, settings)
    from ghconv.ops import workspace

    output.notice("This is a copy of the work tree. What you change in it is not kept.")
    raise Exit(options.run(workspace.shell(settings, ref, repo), log_level="error"))
