"""Runs the tool calls of one response, and shares the room that is left among their results."""

from collections.abc import Sequence
from datetime import datetime

from pydantic_ai.messages import ModelRequest, ToolCallPart, ToolReturnPart

from ghconv.agent.arguments import parsed
from ghconv.agent.gate import Gate
from ghconv.agent.tokens import size_of
from ghconv.agent.window import SHORTEST_RESULT
from ghconv.domain.clock import now

_NO_ROOM = "[Cut: this call was not run, since there is no room for more results at once. Make it again.]"
_NO_TIME = "[Cut: this call was not run, since the time is up.]"


async def run_calls(
    calls: Sequence[ToolCallPart],
    gate: Gate,
    *,
    usual: int,
    free: int,
    until: datetime,
) -> ModelRequest:
    """Runs them one at a time, so that a write is judged by all that was read before it.

    One result may take `usual` characters, and all of them together `free` bytes.
    """
    results = []
    for index, call in enumerate(calls):
        tool = gate.tools.get(call.tool_name)
        if tool is None:
            result = (
                f"Unknown tool name: {call.tool_name[:100]!r}. You have: {', '.join(gate.tools) or 'none'}."
            )
        elif now() >= until and not tool.lasting:
            result = _NO_TIME
        else:
            # A page is counted in rooms, so another room would skip or repeat text.
            room = usual if tool.paged else min(usual, max(free // (len(calls) - index), SHORTEST_RESULT))
            if index and room > free and not tool.lasting:
                result = _NO_ROOM
            else:
                gate.turn.room = room
                result = await gate.call(tool, parsed(call.args) or {})
        free -= size_of(result)
        results.append(ToolReturnPart(call.tool_name, result, call.tool_call_id))
    return ModelRequest(results)
