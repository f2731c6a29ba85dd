"""Declares notes: their tool, their commands and their write."""

from ghconv.features.commands.invocation import CommandHooks
from ghconv.features.feature import Feature, TurnHooks
from ghconv.features.forgetting.notes import forget_notes
from ghconv.features.notes.commands import COMMANDS, notes_after_edit
from ghconv.features.notes.tool import REMEMBER, Remember, note_tools

NOTES = Feature(
    tools=[REMEMBER],
    effects=[Remember],
    commands=COMMANDS,
    erasers=[forget_notes],
    command_hooks=CommandHooks(texts_after_edit=notes_after_edit),
    turn_hooks=TurnHooks(offer=lambda services, turn: note_tools(turn)),
)
