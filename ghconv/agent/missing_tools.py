"""Keeps track of the MCP tools that a turn goes without, so that its reply and `status` can say so."""

from collections import defaultdict
from datetime import timedelta

import structlog
from sqlalchemy import Connection

from ghconv.agent.gate import Gate
from ghconv.agent.turn import Turn
from ghconv.db.problems import clear_problem, set_problem

log = structlog.get_logger()

_SHOWN_FOR = timedelta(days=1)  # Unless a turn has the tool again before that.


def leave_out(gate: Gate, name: str, why: str) -> None:
    del gate.tools[name]
    gate.turn.missing_tools[name] = why


def leave_out_the_largest(gate: Gate, characters: int) -> None:
    """Leaves out MCP tools until the rest fit in so many characters."""
    sizes = {name: len(tool.as_text) for name, tool in gate.tools.items() if tool.is_foreign}
    while sum(sizes.values()) > characters:
        largest = max(sizes, key=sizes.__getitem__)
        log.warning("an MCP tool is left out, since the model's window has no room", tool=largest)
        leave_out(gate, largest, "the model's window has no room for it")
        del sizes[largest]


def missing_tools_line(turn: Turn) -> str:
    """Returns what a reply says of them, which is nothing if none was missing."""
    names_by_reason = defaultdict[str, list[str]](list)
    for name, why in turn.missing_tools.items():
        names_by_reason[why].append(f"`{name}`")
    return " ".join(
        f"I answered without {', '.join(names)}, since {why}." for why, names in names_by_reason.items()
    )


async def record_for_status(gate: Gate) -> None:
    missing = gate.turn.missing_tools
    present = [name for name, tool in gate.tools.items() if tool.is_foreign]

    def record(db: Connection) -> None:
        for name in present:
            clear_problem(db, f"mcp:{name.lower()}")
        for name, why in missing.items():
            detail = f"The agent went without it, since {why}. See `ghconv doctor` and the log."
            set_problem(db, f"mcp:{name.lower()}", f"MCP tool {name}", detail, _SHOWN_FOR)

    if missing or present:
        await gate.turn.database.write(record)
