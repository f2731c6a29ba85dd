"""Declares the command that forgets a thread."""

from ghconv.features.feature import Feature
from ghconv.intake.verdicts.hooks import VerdictHooks

FEATURE = Feature(verdict_hooks=lambda services: VerdictHooks(judge=services.reviser.judge))
