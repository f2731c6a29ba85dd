"""Declares reviews: their task, their tools, their commands and their writes."""

from ghconv.domain.operations import InboxUpdate, Publication, ReviewNotice
from ghconv.engine.outbox import Sender
from ghconv.features import conversation
from ghconv.features.conversation.handler import Answerer
from ghconv.features.feature import Feature, Services
from ghconv.features.reviews import KIND
from ghconv.features.reviews.handler import Reviewer
from ghconv.features.reviews.inbox.discussion import InboxAnswerer
from ghconv.features.reviews.inbox.issues import InboxIssues
from ghconv.features.reviews.inbox.sender import InboxSender
from ghconv.features.reviews.notice import NoticeSender
from ghconv.features.reviews.publishing import Publisher
from ghconv.features.reviews.store import Findings, forget_findings
from ghconv.features.reviews.tools import in_a_pull_request, mark_mended, report_finding, start_review


def _senders(services: Services) -> dict[str, Sender]:
    github, live, findings = services.github, services.live, Findings(services.database)
    inbox_issues = InboxIssues(services.database)
    return {
        Publication.KIND: Publisher(github, findings, live),
        ReviewNotice.KIND: NoticeSender(github, findings, live),
        InboxUpdate.KIND: InboxSender(github, services.access.bot, findings, inbox_issues, live),
    }


FEATURE = Feature(
    tools=[start_review, report_finding, mark_mended],
    toolset=lambda services, turn: in_a_pull_request(turn),
    most_tools=lambda settings: [start_review],
    senders=_senders,
    tasks={
        KIND: lambda services, claim: Reviewer.of(services).handle(claim),
        conversation.KIND: lambda services, claim: InboxAnswerer(
            services.database, services.access, Answerer.of(services)
        ).handle(claim),
    },
    erasers=[forget_findings],
)
