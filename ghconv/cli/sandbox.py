"""Defines `sandbox setup`, which makes a repository's tests run in the sandbox."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Exit, Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, RepoArg

if TYPE_CHECKING:
    from ghconv.ops.sandbox_setup.outcome import Outcome

_LAST_LINES = 10

app = Typer(rich_markup_mode=None, no_args_is_help=True, help="Make a repository's tests run in the sandbox.")


@app.command()
def setup(
    repo: RepoArg,
    test: Annotated[str, Option(metavar="COMMAND", help="Run the tests with this.")] = "",
    install: Annotated[str, Option("--setup", metavar="COMMAND", help="Install with this.")] = "",
    hosts: Annotated[
        list[str] | None,
        Option("--host", metavar="HOST", help="A private host that setup may reach. Can be repeated."),
    ] = None,
    skipped: Annotated[
        list[str] | None, Option("--skip", metavar="LANGUAGE|FOLDER", help="Leave it out. Can be repeated.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", "--yes", "-y", help="Replace values that the table has.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the table.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Work out a repository's sandbox table, prove it by running the tests, and write it to the settings.

    It knows uv, pip, poetry, npm, pnpm, yarn, cargo, Go and Maven, and uses this machine's toolchains and
    package mirrors. Nothing of the repository runs outside the sandbox.

    \b
    Examples:
      ghconv sandbox setup acme/widgets
      ghconv sandbox setup acme/widgets --test 'pytest tests/unit' --skip node
    """
    found = set_up(
        config,
        repo,
        setup=install,
        test=test,
        hosts=options.split_names(hosts),
        skipped=options.split_names(skipped),
        may_replace=replace,
        is_a_dry_run=dry_run,
    )
    if as_json:
        output.print_json(vars(found))
    else:
        show(found)
    if found.has_failed:
        raise Exit(1)


def set_up(config: Path | None, repo: str, **wishes: Any) -> "Outcome":
    settings = options.load(config)
    name = options.repo_name(repo, settings)
    from ghconv.ops.sandbox_setup.machine import Machine
    from ghconv.ops.sandbox_setup.steps import SandboxSetup, Wishes
    from ghconv.settings.sources import settings_path

    # A version manager's shim needs the person's variables, and none of ghconv's secrets.
    variables = {key: value for key, value in os.environ.items() if value not in settings.secrets()}
    with options.running("error") as loop:
        machine, path = Machine(variables), settings_path()
        return SandboxSetup(settings, path, name, Wishes(**wishes), machine, _Terminal(), loop).run()


def show(found: "Outcome") -> None:
    if found.has_failed:
        output.notice(f"\n{found.output}\n")
    elif found.output:  # Its end shows how many tests there were, which may be none.
        output.notice("\n" + "\n".join(found.output.splitlines()[-_LAST_LINES:]) + "\n")
    output.print_code(output.safe(found.toml), "toml")
    if found.written:
        output.notice(f"Wrote this to {found.file}.")
    elif found.result in ("passed", "no tests"):
        output.notice(f"{found.file} has this already.")
    output.notice(f"error: {found.advice}" if found.has_failed else found.advice)


class _Terminal:
    def tell(self, text: str) -> None:
        output.notice(text)

    def waits_for(self, doing: str) -> AbstractContextManager[object]:
        return output.progress(doing)

    def agrees(self, question: str) -> bool:
        return output.can_ask() and typer.confirm(output.safe(question), err=True)

    def answers(self, question: str) -> str:
        if not output.can_ask():
            return ""
        return str(typer.prompt(output.safe(question), "", show_default=False, err=True)).strip()
