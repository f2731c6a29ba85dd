"""The tool by which the agent keeps a note. It is a write like any other, so the gate may hold it."""

from ghconv.access.provenance import why_note_waits
from ghconv.agent.tool import Tool, Write, tool
from ghconv.agent.turn import Turn
from ghconv.domain.operations import Remember
from ghconv.features.notes.note import note_text


@tool(writes=True)
async def remember(turn: Turn, text: str) -> Write:
    """Keep a short, lasting fact or rule for every later thread in this repository, if a member asks."""
    repo = await turn.repos.writable(None)
    note = Remember(repo=repo.name, text=note_text(text, turn.settings.secrets()))
    return Write(note, waits_because=why_note_waits(turn.provenance))


async def note_tools(turn: Turn) -> list[Tool]:
    return [remember] if turn.thread else []
