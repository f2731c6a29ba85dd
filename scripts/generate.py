"""Writes man/ and completions/ from the commands themselves."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import typer
from click_man.man import ManPage
from typer.completion import get_completion_script

from ghconv import __version__
from ghconv.cli.main import build_app

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    files = {
        ROOT / "man" / f"{name}.1": page
        for name, page in _pages(typer.main.get_command(build_app()), ["ghconv"])
    }
    for shell, name in (("bash", "ghconv.bash"), ("zsh", "_ghconv"), ("fish", "ghconv.fish")):
        script = get_completion_script(prog_name="ghconv", complete_var="_GHCONV_COMPLETE", shell=shell)
        # Loaded from fpath, the file is the body of the completion function, and has to complete at once.
        files[ROOT / "completions" / name] = script + (
            '\n_ghconv_completion "$@"\n' if shell == "zsh" else "\n"
        )
    return files


def _pages(command, words: list[str]) -> Iterator[tuple[str, str]]:
    """click-man's own walk drops every option, because typer has its own copy of click."""
    context = typer.Context(command, info_name=" ".join(words))
    children = {name: child for name, child in getattr(command, "commands", {}).items() if not child.hidden}
    description, _, rest = inspect.cleandoc(command.help).partition("\b\nExamples:\n")
    examples, _, closing = rest.partition("\n\n")

    page = ManPage(" ".join(words))
    page.version, page.date = __version__, ""
    page.short_help = command.get_short_help_str(200)
    page.description = f"{description}{closing}".strip()
    page.synopsis = " ".join(command.collect_usage_pieces(context))
    page.options = [record for param in command.params if (record := param.get_help_record(context))]
    page.commands = [(name, child.get_short_help_str(200)) for name, child in children.items()]
    lines = [line.strip().replace("-", r"\-") for line in examples.splitlines()]
    yield (
        "-".join(words),
        "\n".join([str(page).rstrip(), *([".SH EXAMPLES", ".nf", *lines, ".fi"] if lines else []), ""]),
    )

    for name, child in children.items():
        yield from _pages(child, [*words, name])


if __name__ == "__main__":
    for stale in (ROOT / "man").glob("*.1"):
        stale.unlink()
    for path, text in generated().items():
        path.write_text(text)
