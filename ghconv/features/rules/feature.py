"""Declares the task that does a rule's work."""

from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done
from ghconv.features.conversation.handler import Answerer
from ghconv.features.feature import Feature, Services
from ghconv.features.reviews.handler import Reviewer
from ghconv.features.rules import KIND
from ghconv.features.rules.handler import RuleWorker
from ghconv.features.rules.triggers import Triggers, wait_for_pushes
from ghconv.intake.verdicts.hooks import VerdictHooks


async def _work(services: Services, claim: Claim) -> Done:
    answerer, reviewer = Answerer.of(services), Reviewer.of(services)
    worker = RuleWorker(services.database, services.access, services.reviser, answerer, reviewer)
    return await worker.handle(claim)


def _verdict_hooks(services: Services) -> VerdictHooks:
    triggers = Triggers(services.database, services.access)
    return VerdictHooks(put_off=wait_for_pushes, judge=triggers.judge, consider=triggers.consider)


RULES = Feature(tasks={KIND: _work}, verdict_hooks=_verdict_hooks)
