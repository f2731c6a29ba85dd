"""Declares notes: their tool, their commands and their write."""

from ghconv.features.feature import Feature
from ghconv.features.forgetting.notes import forget_notes
from ghconv.features.notes.commands import COMMANDS, notes_after_edit
from ghconv.features.notes.tool import Remember, note_tools, remember

FEATURE = Feature(
    tools=[remember],
    toolset=lambda services, turn: note_tools(turn),
    effects=[Remember],
    commands=COMMANDS,
    erasers=[forget_notes],
    notes_after_edit=notes_after_edit,
)
