"""Writes what ghconv has run, and how it ended.

Cleaning takes the frame and the heading out of whatever the model writes. A heading can be imitated with
other letters, but GitHub draws the frame only for this very marker.
"""

import re

from ghconv.domain.runs import Proof, Run
from ghconv.markdown.unseen import escape_unseen

FRAME, HEADING = "[!IMPORTANT]", "Evidence from ghconv"


def check_text(check: Run | None, what: str) -> str:
    """`what` names the code, as in "this commit"."""
    if check is None:
        return _claim(f"nothing was run on {what}.")
    claim = _claim(f"on a clean copy of {what}, this {check.ending}.")
    return f"{claim}\n\n{_block(check.command, check.output)}"


def proof_text(proof: Proof) -> str:
    verdict = "reproduced" if proof.reproduced else "not reproduced"
    runs = ((f"head ({proof.head[:7]})", proof.at_head), (f"base ({proof.base[:7]})", proof.at_base))
    endings = (f"At the {where} it {run.ending}.\n\n{_block('', run.output)}".rstrip() for where, run in runs)
    claim = _claim(f"{verdict}. This ran on a clean copy of each side.")
    return "\n\n".join([claim, _block(proof.at_head.command, ""), *endings])


def within(evidence: str, room: int) -> str:
    """A claim is never shown without what it rests on, so one that does not fit is left out whole."""
    short = "The evidence is too long to show here."
    return evidence if len(evidence) <= room else short * (len(short) <= room)


def as_plain_text(evidence: str) -> str:
    lines = evidence.replace(_claim(""), f"{HEADING}: ").split("\n")
    return "\n".join(line for line in lines if not re.match("```|$", line))


def _claim(text: str) -> str:
    return f"> {FRAME}\n> **{HEADING}:** {text}"


def _block(command: str, output: str) -> str:
    """Each line has a prefix, so that none can end the block, pass for the command, or order another bot."""
    lines = [f"$ {line}" for line in command.split("\n") if command]
    lines += [f"│ {line}" for line in output.split("\n") if output]
    return "```text\n" + escape_unseen("\n".join(lines)) + "\n```" if lines else ""
