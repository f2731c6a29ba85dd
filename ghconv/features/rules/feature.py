"""Declares the task that does a rule's work, and the rules' part in every verdict."""

from ghconv.features.feature import Feature, Services
from ghconv.features.rules import KIND
from ghconv.features.rules.handler import do_rule
from ghconv.features.rules.triggers import Triggers, wait_for_pushes
from ghconv.intake.verdicts.hooks import VerdictHooks


def _verdict_hooks(services: Services) -> VerdictHooks:
    triggers = Triggers(services.database, services.access)
    return VerdictHooks(put_off=wait_for_pushes, judge=triggers.judge, consider=triggers.consider)


RULES = Feature(tasks={KIND: do_rule}, verdict_hooks=_verdict_hooks)
