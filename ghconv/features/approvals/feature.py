"""Declares the commands that decide on waiting writes."""

from ghconv.features.approvals.commands import COMMANDS
from ghconv.features.feature import Feature

FEATURE = Feature(commands=COMMANDS)
