"""Declares notes: their tool, their commands and their write."""

from ghconv.domain.operations import Remember
from ghconv.features.feature import Feature
from ghconv.features.forgetting.notes import forget_notes
from ghconv.features.notes.sender import NoteSender
from ghconv.features.notes.tool import note_tools, remember

FEATURE = Feature(
    tools=[remember],
    toolset=lambda services, turn: note_tools(turn),
    senders=lambda services: {Remember.KIND: NoteSender(services.github, services.database)},
    erasers=[forget_notes],
)
