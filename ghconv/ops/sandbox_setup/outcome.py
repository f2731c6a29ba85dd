"""Decides whether a table is written after its trial, and what the person should do next."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ghconv.domain.runs import Run
from ghconv.ops.sandbox_setup.table import Change
from ghconv.ops.sandbox_setup.toml_edits import as_toml
from ghconv.workspace.excerpts import clean_lines, end_of, excerpt
from ghconv.workspace.sandbox.with_proxy import refused_hosts

Result = Literal["passed", "no tests", "tests failed", "setup failed", "not tried"]

_ROOM = 3000
_WANTS_A_LOGIN = re.compile(r"\bE?401\b|Unauthori[sz]ed|^User for \S+:", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    repo: str
    result: Result
    file: str
    written: bool
    table: dict[str, Any]
    """The repository's table as it was tried."""
    kept: list[str]
    """The keys whose values a person has written, and for which others were worked out."""
    notes: list[str]
    output: str
    advice: str

    @property
    def has_failed(self) -> bool:
        return self.result in ("tests failed", "setup failed")

    @property
    def toml(self) -> str:
        return as_toml(self.table, ("repo", self.repo, "sandbox"))


def shown_output(run: Run) -> str:
    return end_of(run.output) if run.passed else excerpt(clean_lines(run.output.rstrip()), _ROOM)


def verdict(
    result: Result, run: Run | None, output: str, changes: Sequence[Change], kept: Sequence[str]
) -> tuple[bool, str]:
    """Says whether to write the changes, and what to tell the person.

    With a `setup` that fails the agent could run nothing, so that is never written. Where only the tests
    fail, it can still run those that work, unless the new values might be worse than those they replace.
    """
    yours = f" To try the values that it worked out for {', '.join(kept)}, add --replace." if kept else ""
    if result == "not tried":
        return False, "Nothing was run or written."
    if result == "setup failed":
        return False, f"setup failed, so nothing was written.{yours} {_remedy_for_setup(output)}"
    if result == "no tests":
        return (
            True,
            "No tests were found, so none were run. To name them, run this again with --test 'COMMAND'.",
        )
    if result == "passed":
        return True, "The tests pass in the sandbox."
    remedy = (
        "Tests that need the network cannot pass there, and those that need a server need `services`. "
        "Run this again with --test 'COMMAND' for those that can."
    )
    if run and run.stopped:
        remedy = "Raise that limit in the table, or run this again with --test 'COMMAND' for fewer tests."
    if any(change.replaces for change in changes):
        return False, f"The tests do not pass, so your table is left as it was. {remedy}"
    return (
        True,
        f"The tests do not pass, so that command is not written. The agent can run others.{yours} {remedy}",
    )


def _remedy_for_setup(output: str) -> str:
    if hosts := refused_hosts(output):
        options = shlex.join(part for host in hosts for part in ("--host", host))
        return f"If it may reach what it was refused, run this again with {options}"
    if _WANTS_A_LOGIN.search(output):
        return (
            "A registry seems to want a credential, and the sandbox is given none. "
            "Put a proxy that adds it in front, and name the proxy in your tool's settings."
        )
    return "Install what it lacks on this machine, or give your own command with --setup 'COMMAND'."
