"""Declares the task that runs slash commands, and the commands that belong to no other feature."""

from ghconv.features.commands import KIND
from ghconv.features.commands.edited_notes import notes_after_edit
from ghconv.features.commands.handler import Commands
from ghconv.features.commands.planning import read_comment
from ghconv.features.feature import Feature
from ghconv.intake.verdicts.hooks import VerdictHooks

FEATURE = Feature(
    tasks={KIND: lambda s, claim: Commands(s.database, s.access, s.reviser, s.forgetting).handle(claim)},
    verdict_hooks=lambda services: VerdictHooks(read_comment=read_comment),
    notes_after_edit=lambda services, edited: notes_after_edit(services.database, services.access, edited),
)
