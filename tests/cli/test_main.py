"""`--help` lists the commands by purpose, man pages and completions follow it, and commands start quickly."""

import inspect
import os
import re
import runpy
import subprocess

import pytest
import typer

from ghconv.cli.main import build_app
from ghconv.practice.processes import GHCONV, shown_on_a_terminal
from tests.support import ROOT
from tests.support.team import modules_loaded_by

GHCONV_GROUP = typer.main.get_command(build_app())
GROUPS = [name for name, command in GHCONV_GROUP.commands.items() if hasattr(command, "commands")]


def listed(shown):
    """Returns each command of a help text with its description, under the heading that it has there."""
    sections = {}
    for heading, rows in re.findall(r"^(\w[\w ]+):\n((?:  .*\n?)+)", shown, re.MULTILINE):
        if heading != "Options":
            entries = re.findall(r"^  (\S+) +(.*(?:\n   +.*)*)", rows, re.MULTILINE)
            sections[heading] = {name: " ".join(description.split()) for name, description in entries}
    return sections


def first_sentences(group):
    return {
        name: re.split(r"(?<=\.) ", " ".join(inspect.cleandoc(command.help).split()))[0]
        for name, command in group.commands.items()
        if not command.hidden
    }


def in_a_pipe(command, environment):
    environment.pop("COLUMNS")
    return subprocess.check_output(command, env=environment, text=True)


@pytest.mark.parametrize("show", [in_a_pipe, shown_on_a_terminal])
def test_every_command_is_listed_once_by_purpose_with_its_whole_description(show):
    shown = show([*GHCONV, "--help"], os.environ | {"COLUMNS": "80"})
    sections = listed(shown)
    rows = [row for section in sections.values() for row in section.items()]
    assert sorted(rows) == sorted(first_sentences(GHCONV_GROUP).items())
    assert list(sections["Get started"]) == ["demo", "init", "sandbox", "doctor"]
    assert "replay" in sections["Debug webhooks"]
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("name", GROUPS)
def test_a_group_lists_its_commands_with_their_whole_descriptions(name, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert listed(cli(name, "--help").out) == {"Commands": first_sentences(GHCONV_GROUP.commands[name])}


@pytest.mark.parametrize(
    ("arguments", "own"), [(["--version"], set()), (["verify-signature", "--help"], {"signature"})]
)
def test_the_quick_commands_load_no_other_command_and_no_large_library(arguments, own):
    loaded = modules_loaded_by(*arguments)
    ours = {name.removeprefix("ghconv.cli.") for name in loaded if name.startswith("ghconv.cli.")}
    assert ours - own == {"main", "options", "output"}
    assert loaded & {"rich", "markdown_it", "pydantic", "httpx", "sqlalchemy"} == set()


def test_man_pages_and_completions_are_current():
    expected = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["generated"]()
    found = {
        path: path.read_text() for folder in ("man", "completions") for path in (ROOT / folder).iterdir()
    }
    assert found == expected, "Run `make generate`."
