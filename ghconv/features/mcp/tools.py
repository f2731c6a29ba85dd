"""Offers the listed tools of each server to a member's turn, and says which of their calls must wait."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import Connection

from ghconv.access.permits import Permit, denial
from ghconv.access.provenance import PRIVATE_FROM_ELSEWHERE, Provenance
from ghconv.agent.tags import cut, tag
from ghconv.agent.tool import Classified, Result, Tool, Write
from ghconv.agent.turn import Turn, TurnState
from ghconv.db.problems import clear_problem, set_problem
from ghconv.domain.effects import effect_key
from ghconv.domain.errors import DeniedError
from ghconv.domain.people import Role
from ghconv.features.mcp.effects import McpCall
from ghconv.features.mcp.servers import Listed, McpError, Servers, log_failure
from ghconv.settings import Settings
from ghconv.settings.mcp import McpServer, tool_name
from ghconv.text.redaction import masked_strings, redact

_LONGEST_DESCRIPTION = 2000
_SHOWN_FOR = timedelta(days=1)  # Unless a turn has the tool again before that.


@dataclass(frozen=True)
class MissingTools(TurnState):
    """The tools that a turn goes without, so that its reply and `status` can say so."""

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


def permits_of(settings: Settings) -> list[Permit]:
    """Returns a permit for each tool in the settings, so that guardrails can be checked with no server."""
    tools = ((name, *each) for name, server in settings.mcp.items() for each in server.tools.items())
    return [Permit(tool_name(name, tool), writes=use != "read") for name, tool, use in tools]


@dataclass(frozen=True)
class McpTools:
    servers: Servers

    async def offer(self, turn: Turn) -> list[Tool]:
        """Returns a member's tools. A rule gets none, nor a visitor, who must not even start a server."""
        turn.keep(MissingTools())  # A chat keeps its states from one message to the next.
        role = turn.principal.role
        if not turn.settings.mcp or turn.principal.rule or not (role and role.trusted):
            return []
        is_private = await _is_private(turn)
        usable = {
            name: each for name, each in turn.settings.mcp.items() if not _why_closed(turn, each, is_private)
        }
        offers = await asyncio.gather(*(self._offer(turn, *each) for each in usable.items()))
        return [tool for tools in offers for tool in tools]

    async def _offer(self, turn: Turn, name: str, server: McpServer) -> Sequence[Tool]:
        missing = turn.state(MissingTools)
        wanted = {
            tool: use != "read" for tool, use in server.tools.items() if _may_use(turn, name, tool, use)
        }
        if not wanted:
            return []
        try:
            _, listed = await self.servers.reach(name, server)
        except McpError as error:
            log_failure("an MCP server's tools are left out", name, error, turn.settings)
            for tool in wanted:
                missing.add(tool_name(name, tool), f"the server {name} gave no answer")
            return []
        by_name, tools = {each.name.lower(): each for each in listed}, []
        for tool, writes in wanted.items():
            why = by_name[tool].flaw if tool in by_name else f"the server {name} has no such tool"
            if why:
                missing.add(tool_name(name, tool), why)
            else:
                tools.append(self._as_tool(turn, name, server, by_name[tool], writes))
        missing.offered.extend(tool.name for tool in tools)
        return tools

    def _as_tool(self, turn: Turn, name: str, server: McpServer, listed: Listed, writes: bool) -> Tool:
        secrets = turn.settings.secrets()
        return Tool(
            permit=Permit(tool_name(name, listed.name), writes),
            description=cut(redact(listed.description, secrets), _LONGEST_DESCRIPTION),
            build_schema=partial(_redacted, listed.schema, secrets),
            run=partial(self._run, name, listed.name),
            provenance=Provenance(untrusted_tools=not server.trusted),
            on_left_out=partial(turn.state(MissingTools).add, tool_name(name, listed.name)),
        )

    async def _run(self, name: str, tool: str, turn: Turn, arguments: dict[str, Any]) -> Result:
        """Makes or asks for one call. The settings and the repository can have changed during the turn."""
        server, is_private = turn.settings.mcp.get(name), await _is_private(turn)
        if server is None or not (use := server.tools.get(tool.lower())):
            raise DeniedError("the settings no longer list it")
        if why := _why_closed(turn, server, is_private):
            raise DeniedError(why)
        if not server.public:
            await turn.record(PRIVATE_FROM_ELSEWHERE)
        arguments = _redacted(arguments, turn.settings.secrets())
        could_carry_text_away = is_private and turn.provenance.outside and not server.trusted
        is_guarded = turn.settings.guardrails.get(tool_name(name, tool).lower()) == "ask"
        if use == "read" and not (could_carry_text_away or is_guarded):
            return await self._read(turn, name, server, tool, arguments)
        if turn.thread is None:
            raise DeniedError("it needs approval, which takes a chat about one thread")
        call = McpCall(
            repo=turn.thread.repo.name,
            server=name,
            tool=tool,
            arguments=json.dumps(arguments, ensure_ascii=False, indent=2, sort_keys=True),
            writes=use != "read",
            trusted=server.trusted,
        )
        if use == "ask":
            return Write(call, waits_because="its server's settings say so")
        return Write(call, waits_because=await _doubt(turn, call))

    async def _read(
        self, turn: Turn, name: str, server: McpServer, tool: str, arguments: dict[str, Any]
    ) -> Result:
        try:
            connection, _ = await self.servers.reach(name, server)
            response = await connection.call(tool, arguments)
        except McpError as error:
            log_failure("an MCP call failed", name, error, turn.settings)
            turn.state(MissingTools).add(tool_name(name, tool), f"the server {name} gave no answer")
            return Classified(f"Failed: the server {name} gave no answer. Go on without it.")
        text = f"Failed: {response.text}" if response.is_error else response.text
        if not server.trusted:
            return text
        return Classified(tag("result", turn.fit(text, turn.room), tool=tool_name(name, tool)))


def _may_use(turn: Turn, server: str, tool: str, use: str) -> bool:
    if turn.thread is None and use != "read":  # A write is stored under a repository.
        return False
    permit = Permit(tool_name(server, tool), writes=use != "read")
    return not denial(permit, turn.principal.rights or Role.UNKNOWN, turn.settings)


async def _is_private(turn: Turn) -> bool:
    """Says whether a turn's place is private, as a chat with no thread is: only the operator sees it."""
    return turn.thread is None or (await turn.github.repo(turn.thread.repo.name)).private


def _why_closed(turn: Turn, server: McpServer, is_private: bool) -> str | None:
    return server.why_closed(turn.thread.repo.name, is_private=is_private) if turn.thread else None


async def _doubt(turn: Turn, call: McpCall) -> str | None:
    """Keeps the model from repeating in other words a write that may have been made."""
    name, key = tool_name(call.server, call.tool), effect_key(turn.key, call)
    is_in_doubt = any(each.tool == name and each.key != key for each in await turn.effects.in_doubt(turn.key))
    return "an earlier call of it may have run" if is_in_doubt else None


def _redacted(value: Any, secrets: list[str]) -> Any:
    return masked_strings(value, partial(redact, known=secrets))
