"""Declares the conversation."""

from ghconv.features.conversation.prompt import instructions
from ghconv.features.feature import Feature

FEATURE = Feature(instructions=lambda settings: instructions("", settings))
