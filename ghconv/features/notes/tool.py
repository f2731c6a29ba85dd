"""The tool by which the agent keeps a note. It is a write like any other, so the gate may hold it."""

from ghconv.agent.tool import Tool, Write, tool
from ghconv.agent.turn import Turn
from ghconv.domain.operations import Remember
from ghconv.features.notes.note import note_text


@tool(writes=True)
async def remember(turn: Turn, text: str) -> Write:
    """Keep a short, lasting fact or rule for every later thread in this repository, if a member asks."""
    repo = await turn.repos.writable(None)
    note = Remember(repo=repo.name, text=note_text(text, turn.settings.secrets()))
    return Write(note, waits_because=_reason_to_wait(turn))


def _reason_to_wait(turn: Turn) -> str | None:
    """Every later turn follows a note, even one that an outsider sets off. So it waits more often."""
    if turn.confidential:
        return "this session has read private text from beyond this repository"
    return "an MCP server that is not trusted has described its tools" if turn.has_untrusted_tools else None


async def note_tools(turn: Turn) -> list[Tool]:
    return [remember] if turn.thread else []
