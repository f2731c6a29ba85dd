"""Declares reviews: their task, their tools, their commands and their writes."""

from functools import partial

from ghconv.domain.threads import Thread
from ghconv.features.commands.invocation import CommandHooks
from ghconv.features.feature import Feature, Services, TurnHooks
from ghconv.features.reviews import KIND, inbox
from ghconv.features.reviews.commands import COMMANDS, findings_held_in
from ghconv.features.reviews.handler import review_pull
from ghconv.features.reviews.inbox.discussion import answer_in_the_inbox
from ghconv.features.reviews.inbox.issues import subject_of, venue_of
from ghconv.features.reviews.inbox.upkeep import InboxUpdate
from ghconv.features.reviews.notice import ReviewNotice
from ghconv.features.reviews.publication import Publication
from ghconv.features.reviews.requests import START_REVIEW, in_a_pull_request, judge_label
from ghconv.features.reviews.store import forget_findings
from ghconv.features.reviews.tools import mark_mended, report_finding
from ghconv.intake.verdicts.hooks import Venue, VerdictHooks, looking_up


def _verdict_hooks(services: Services) -> VerdictHooks:
    async def claim_thread(thread: Thread) -> Venue | None:
        with looking_up("the inbox"):
            return await venue_of(services, thread)

    return VerdictHooks(
        claim_thread=claim_thread, judge=partial(judge_label, services.database, services.access)
    )


REVIEWS = Feature(
    tools=[START_REVIEW, report_finding, mark_mended],
    effects=[Publication, ReviewNotice, InboxUpdate],
    tasks={KIND: review_pull, inbox.KIND: answer_in_the_inbox},
    commands=COMMANDS,
    command_hooks=CommandHooks(subject_of=subject_of, held_in=findings_held_in),
    verdict_hooks=_verdict_hooks,
    erasers=[forget_findings],
    turn_hooks=TurnHooks(
        offer=lambda services, turn: in_a_pull_request(turn), most_offered=lambda settings: [START_REVIEW]
    ),
)
