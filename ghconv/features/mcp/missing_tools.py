"""Keeps track of the MCP tools that a turn goes without, so that its reply and `status` can say so."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import Connection

from ghconv.agent.turn import Turn, TurnState
from ghconv.db.problems import clear_problem, set_problem

_SHOWN_FOR = timedelta(days=1)  # Unless a turn has the tool again before that.


@dataclass(frozen=True)
class MissingTools(TurnState):
    offered: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """Says for each missing tool, by name, why it is missing. The words are ours, so they can be posted."""

    def add(self, tool: str, why: str) -> None:
        self.reasons[tool] = why

    async def after_answer(self, turn: Turn) -> str:
        if self.offered or self.reasons:
            await turn.database.write(self._record_for_status)
        names_by_reason = defaultdict[str, list[str]](list)
        for name, why in self.reasons.items():
            names_by_reason[why].append(f"`{name}`")
        return " ".join(
            f"I answered without {', '.join(names)}, since {why}." for why, names in names_by_reason.items()
        )

    def _record_for_status(self, db: Connection) -> None:
        for name in self.offered:
            clear_problem(db, f"mcp:{name.lower()}")
        for name, why in self.reasons.items():
            detail = f"The agent went without it, since {why}. See `ghconv doctor` and the log."
            set_problem(db, f"mcp:{name.lower()}", f"MCP tool {name}", detail, _SHOWN_FOR)
