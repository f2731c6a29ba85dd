"""How one finding is shown, and edited."""

import os
import shlex
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ghconv.cli.options import read_text
from ghconv.cli.output import on_terminal, print_code, print_heading, safe, when
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.markdown.unseen import visible
from ghconv.reviews.findings import Finding


def finding_json(finding: Finding) -> dict[str, Any]:
    anchor = finding.anchor
    facts = {
        name: value for name, value in vars(finding).items() if name not in ("key", "anchor", "body_digest")
    }
    start = anchor.first_line if len(anchor.code) > 1 else None
    return facts | {"line": anchor.last_line, "start_line": start, "code": safe("\n".join(anchor.code))}


def print_finding(finding: Finding) -> None:
    from ghconv.reviews.texts import as_text

    decided = f" by {finding.decided_by}, {when(finding.decided_at)}" if finding.decided_at else ""
    repeat = f" · possibly a repeat of {finding.repeats}" if finding.repeats else ""
    print()
    print_heading(f"{finding.id}. {finding.place}", f"{finding.severity} · {finding.state}{decided}{repeat}")
    if (anchor := finding.anchor).blind:
        return print("Its text was forgotten.")
    lines = [safe(visible(line)) for line in (*anchor.before[-3:], *anchor.code, *anchor.after[:2])]
    first, marked = (
        anchor.first_line - len(anchor.before[-3:]),
        range(anchor.first_line, anchor.last_line + 1),
    )
    if on_terminal():
        from ghconv.cli.terminal import draw_code

        draw_code("\n".join(lines), f"./{finding.path}", first_line=first, marked=marked)
    else:
        for number, line in enumerate(lines, first):
            print(f"{'>' if number in marked else ' '} {number:>4} {line}".rstrip())
    print()
    return print_code(visible(as_text(finding)), "markdown")  # Rendering would hide some of what is posted.


def edited(finding: Finding) -> tuple[str, str | None]:
    """Its body and suggestion, after the user's editor."""
    from ghconv.reviews.texts import as_text, from_text

    editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
    with TemporaryDirectory(prefix="ghconv-") as folder:
        path = Path(folder) / f"finding-{finding.id}.md"
        path.write_text(as_text(finding) + "\n", encoding="utf-8")
        try:
            ending = subprocess.run([*shlex.split(editor), path]).returncode
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot start the editor {editor} ({error}). Set EDITOR to another.") from None
        body, suggestion = from_text(read_text(str(path)))
    if ending or not body:
        raise GhconvError(
            "The editor failed or left no text, so the finding is unchanged. To drop it, dismiss it."
        )
    return body, suggestion
