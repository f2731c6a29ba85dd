"""Declares the task that does a rule's work."""

from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done
from ghconv.features.conversation.handler import Answerer
from ghconv.features.feature import Feature, Services
from ghconv.features.reviews.handler import Reviewer
from ghconv.features.rules import KIND
from ghconv.features.rules.handler import RuleWorker


async def _work(services: Services, claim: Claim) -> Done:
    answerer, reviewer = Answerer.of(services), Reviewer.of(services)
    worker = RuleWorker(services.database, services.access, services.reviser, answerer, reviewer)
    return await worker.handle(claim)


FEATURE = Feature(tasks={KIND: _work})
