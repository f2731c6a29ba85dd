"""Writes what ghconv has run, and how it ended.

Cleaning takes the frame and the heading out of whatever the model writes. A heading can be imitated with
other letters, but GitHub draws the frame only for this very marker.
"""

import re
from collections.abc import Sequence

from ghconv.domain.runs import Check, Proof, Run, Trail
from ghconv.text.unseen import escape_unseen

FRAME, HEADING = "[!IMPORTANT]", "Evidence from ghconv"
MOST_COMMAND_ROWS = 20
"""A longer command cannot be taken in at a glance."""

_WIDTH = 78  # GitHub does not wrap code, so the end of a wider line is out of sight.
_MOST_PATHS = 3
_ODD_IN_A_PATH = re.compile(r"[^\w./~@+-]")
_PADDING = re.compile(" {40,}")
_EMPTY_LINES = re.compile(r"\n(?:[ \t]*\n){3,}")


def check_text(check: Check | None, what: str, *, was_tried: bool = False) -> str:
    """Says how a commit's check has ended. `what` names the code, as in "this commit".

    `was_tried` says that the agent has run something on that code in its own copy, which is no check.
    """
    if check is None:
        return _claim(
            f"nothing was run on a clean copy of {what}." if was_tried else f"nothing was run on {what}."
        )
    run, on_parent = check.run, check.on_parent
    claim = [
        f"on a clean copy of {what}, this {run.ending}.",
        doubts_text(run),
        comparison(check),
        _basis(run),
    ]
    parts = [_claim(" ".join(filter(None, claim))), _block(run.command, run.output)]
    if run.installed_by:
        parts += ["This is what `run_online` ran.", _block(run.installed_by, "")]
    if on_parent:
        laid_over = f", with only {paths_text(check.tests)} laid over it," if check.tests else ""
        ending = f"On the parent{laid_over} it {on_parent.ending}. {doubts_text(on_parent)}"
        parts += [ending.rstrip(), _block("", on_parent.output)]
    return "\n\n".join(filter(None, parts))


def comparison(check: Check) -> str:
    """Says what the run on the parent has shown, if there was to be one."""
    run, on_parent = check.run, check.on_parent
    if on_parent is None:
        return "It was not run on the parent." if check.tests or run.status else ""
    if on_parent.stopped or on_parent.doubts:
        return "Its run on the parent shows nothing."
    if run.plainly_passed and on_parent.passed:
        return "It passes without this change too, so it does not show that the change mends anything."
    if run.plainly_passed:
        return "It fails without this change, and passes with it."
    if on_parent.passed:
        return "It passes on the parent."
    return "It fails on the parent." if run.passed else "It fails on the parent too."


def doubts_text(run: Run) -> str:
    return f"A fresh clone may end otherwise: {'; '.join(run.doubts)}." if run.doubts else ""


def _basis(run: Run) -> str:
    """Says what a run stood on, besides the files."""
    if run.installed_by:
        again = " `setup` ran again offline on these files." if run.was_built_again else ""
        return f"Its dependencies come from `run_online`, for this work tree alone.{again}"
    if not run.setup_on:
        return ""
    again = ", which ran again offline on these files" if run.was_built_again else ""
    return f"Its dependencies come from `setup` on commit {run.setup_on[:7]}{again}."


def paths_text(paths: Sequence[str]) -> str:
    """Names the first few paths, each as code. Anyone can choose a name, so odd characters are left out."""
    plain = (_ODD_IN_A_PATH.sub("?", path) for path in paths[:_MOST_PATHS])
    named = ", ".join(f"`…{path[-_WIDTH:]}`" if len(path) > _WIDTH else f"`{path}`" for path in plain)
    return f"{named} and {len(paths) - _MOST_PATHS} more" if len(paths) > _MOST_PATHS else named


def runs_text(trail: Trail) -> str:
    """Says what the agent has run in its work tree since it last changed the files there."""
    if trail.runs:
        claim = "this ran last on the files as they now are, in the agent's own copy and not a clean one."
        return "\n\n".join([_claim(claim), *map(_run_text, trail.runs)])
    claim = "nothing was run on the files since they were last changed."
    if trail.changed_by:
        return f"{_claim(claim)} That change was made by this command.\n\n{_run_text(trail.changed_by)}"
    return _claim(claim)


def _run_text(run: Run) -> str:
    # After a pipe the status is that of its last part, so it is not called a pass or a failure.
    ending = run.ending if run.stopped else f"ended with exit status {run.status}"
    if len(command_rows(run.command)) > MOST_COMMAND_ROWS:
        return f"A command that is too long to show here {ending}."
    return f"{_block(run.command, run.output)}\n\nIt {ending}."


def proof_text(proof: Proof) -> str:
    """Says whether a finding was reproduced, with what its command did at the head and at the base."""
    verdict = "reproduced" if proof.reproduced else "not reproduced"
    runs = ((f"head ({proof.head[:7]})", proof.at_head), (f"base ({proof.base[:7]})", proof.at_base))
    parts = [_claim(f"{verdict}. This ran on a clean copy of each side."), _block(proof.at_head.command, "")]
    for where, run in runs:
        ending = [f"At the {where} it {run.ending}.", doubts_text(run), _basis(run)]
        parts += [" ".join(filter(None, ending)), _block("", run.output)]
    return "\n\n".join(filter(None, parts))


def within(evidence: str, room: int) -> str:
    """Returns the evidence if it fits. It is never cut, since a claim needs all that it rests on."""
    for text in (evidence, "The evidence is too long to show here."):
        if len(text) <= room:
            return text
    return ""


def as_plain_text(evidence: str) -> str:
    lines = evidence.replace(_claim(""), f"{HEADING}: ").split("\n")
    return "\n".join(line for line in lines if not re.match("```|$", line))


def _claim(text: str) -> str:
    return f"> {FRAME}\n> **{HEADING}:** {text}"


def _block(command: str, output: str) -> str:
    """Shows a command and its output as code.

    Each line has a prefix, so that none can end the block, pass for the command, or order another bot.
    """
    lines = command_rows(command)
    if output:
        lines += [f"│ {escape_unseen(line)}" for line in output.split("\n")]
    return "```text\n" + "\n".join(lines) + "\n```" if lines else ""


def command_rows(command: str) -> list[str]:
    """Lays a command out so that no padding can push a part of it, such as `|| true`, out of sight."""
    if not command:
        return []
    text = _EMPTY_LINES.sub(lambda gap: f"\n[{gap[0].count(chr(10)) - 1} empty lines]\n", command)
    text = _PADDING.sub(lambda gap: f" [{len(gap[0])} blanks] ", text.expandtabs())
    rows = []
    for line in escape_unseen(text).split("\n"):
        first, *others = _wrapped(line)
        rows += [f"$ {first}", *(f"↪ {row}" for row in others)]
    return rows


def _wrapped(line: str) -> list[str]:
    rows, width = [""], 0
    for character in line:
        columns = 1 if character.isascii() else 2
        if width + columns > _WIDTH:
            rows.append("")
            width = 0
        rows[-1] += character
        width += columns
    return rows
