"""The operator's own reviews: starting one, and publishing what was found."""

import uuid
from collections.abc import Sequence

from ghconv.app.once import work_off
from ghconv.app.wiring import open_app
from ghconv.domain.effects import Effect, Request
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.jobs import Scope, Stage
from ghconv.domain.messages import StoredMessage, review_request
from ghconv.domain.operations import Publication
from ghconv.domain.people import OPERATOR
from ghconv.domain.threads import ThreadRef
from ghconv.reviews.findings import Ledger
from ghconv.settings import Settings
from ghconv.verdicts.deciding import not_allowed


async def run_review(settings: Settings, ref: ThreadRef) -> StoredMessage:
    _check_allowed(settings, ref)
    async with open_app(settings) as app:
        github = app.crew.github
        issue = await github.issue(ref)
        if not issue.is_pull or issue.state != "open":
            raise GhconvError(f"{ref} is not an open pull request, so it cannot be reviewed.")
        request = review_request(issue.thread(await github.repo(ref.repo)), OPERATOR, str(uuid.uuid4()))
        await app.store.inbox.admit(request, "terminal")
        await work_off(app, Scope((await app.store.sessions.message(request.key)).thread_id))
        return await app.store.sessions.message(request.key)


async def publish(settings: Settings, ledger: Ledger, numbers: Sequence[int]) -> Effect:
    _check_allowed(settings, ref := ledger.thread.ref)
    async with open_app(settings, with_model=False, hearing=False) as app:
        request = Request(
            origin=f"terminal:{uuid.uuid4()}",
            thread=str(ref),
            asker=OPERATOR.login,
            tool="reviews publish",
            operation=Publication(repo=ref.repo, number=ref.number, findings=tuple(numbers)),
        )
        effect = await app.store.effects.enqueue(request, ledger.thread_id, None)
        await work_off(app, Scope(ledger.thread_id, stages=(Stage.WRITE,)))
        return await app.store.effects.get(effect.id) or effect


def _check_allowed(settings: Settings, ref: ThreadRef) -> None:
    if not settings.allows(ref.repo):
        raise UsageError(f"{not_allowed(ref.repo)}. Add it there first.")
