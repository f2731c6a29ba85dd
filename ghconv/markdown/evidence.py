"""Writes what ghconv has run, and how it ended. Only code may use this heading."""

from ghconv.domain.runs import Proof, Run
from ghconv.markdown.unseen import escape_unseen

HEADING = "Evidence from ghconv"
RESERVED = HEADING.replace(" ", "")
"""`conceal` takes these letters out of whatever the model writes, however they are spaced or marked up."""


def check_text(check: Run | None, what: str) -> str:
    """`what` names the code, as in "this commit"."""
    if check is None:
        return f"**{HEADING}:** nothing was run on {what}."
    claim = f"**{HEADING}:** on a clean copy of {what}, this {check.ending}."
    return f"{claim}\n\n{_block(check.command, check.output)}"


def proof_text(proof: Proof) -> str:
    verdict = "reproduced" if proof.reproduced else "not reproduced"
    runs = ((f"head ({proof.head[:7]})", proof.at_head), (f"base ({proof.base[:7]})", proof.at_base))
    endings = (f"At the {where} it {run.ending}.\n\n{_block('', run.output)}".rstrip() for where, run in runs)
    opening = f"**{HEADING}:** {verdict}. This ran on a clean copy of each side."
    return "\n\n".join([opening, _block(proof.at_head.command, ""), *endings])


def _block(command: str, output: str) -> str:
    """Each line has a prefix, so that none can end the block, pass for the command, or order another bot."""
    lines = [f"$ {line}" for line in command.split("\n") if command]
    lines += [f"│ {line}" for line in output.split("\n") if output]
    return "```text\n" + escape_unseen("\n".join(lines)) + "\n```" if lines else ""
