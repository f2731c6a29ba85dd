"""Prints data to stdout and notices to stderr. Control characters in others' text are always escaped."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime

import typer

from ghconv.domain.clock import stamp
from ghconv.text.redaction import redact
from ghconv.text.unseen import escape_unseen

# Control characters, and those that reorder text or break a line unseen.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_secrets: Callable[[], Iterable[str]] = tuple


def redact_with(secrets: Callable[[], Iterable[str]]) -> None:
    global _secrets
    _secrets = secrets


def inert(text: str) -> str:
    """Escapes the characters that a terminal would act on."""
    return _ACTIVE.sub(lambda char: ascii(char[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return re.sub(r"[\t\n]+", " ", inert(text))


def safe(text: str) -> str:
    """Makes a text inert, and takes secrets out of it."""
    return inert(redact(text, _secrets()))


def on_terminal() -> bool:
    return sys.stdout.isatty()


def notice(text: str) -> None:
    print(safe(text), file=sys.stderr)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, yes: bool) -> None:
    """Ends the command if the person says no. With --yes, or with nobody to ask, it goes on."""
    if not yes and can_ask():
        typer.confirm(inert(question), abort=True, err=True)


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=stamp)
    print(escape_unseen(text, json.dumps))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, if_empty: str = "") -> None:
    """Prints a table on a terminal, and in a pipe tab-separated lines with no heading."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        notice(if_empty)
    elif on_terminal():
        from ghconv.cli.terminal import draw_table

        draw_table(headings, cells)
    else:
        print("\n".join("\t".join(row) for row in cells))


def print_heading(title: str, detail: str = "") -> None:
    if on_terminal():
        from ghconv.cli.terminal import draw_heading

        draw_heading(one_line(title), one_line(detail))
    else:
        print(f"{one_line(title)}  {one_line(detail)}".strip())


def print_markdown(text: str) -> None:
    if on_terminal():
        from ghconv.cli.terminal import draw_markdown

        draw_markdown(inert(text))
    else:
        print(inert(text))


def print_code(text: str, language: str) -> None:
    if on_terminal():
        from ghconv.cli.terminal import draw_code

        draw_code(inert(text), language)
    else:
        print(inert(text))


def print_facts(facts: Mapping[str, object]) -> None:
    """Prints the facts that have a value, one to a line."""
    print_table(("field", "value"), (fact for fact in facts.items() if fact[1] not in (None, "")))


def progress(doing: str) -> AbstractContextManager[object]:
    """Shows a spinner while long work runs, if a person is watching."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True, soft_wrap=True).status(Text(one_line(doing)))


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M") if on_terminal() else stamp(moment)


def _cell(value: object) -> str:
    if value is None:
        return ""
    return when(value) if isinstance(value, datetime) else one_line(str(value))
