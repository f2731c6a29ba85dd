"""Declares the task that runs slash commands, and the commands that belong to no other feature."""

from ghconv.features.commands import KIND
from ghconv.features.commands.edited_notes import notes_after_edit
from ghconv.features.commands.handler import Commands
from ghconv.features.feature import Feature

FEATURE = Feature(
    tasks={KIND: lambda s, claim: Commands(s.database, s.access, s.reviser, s.forgetting).handle(claim)},
    notes_after_edit=lambda services, edited: notes_after_edit(services.database, services.access, edited),
)
