"""Starts the operator's own reviews, and edits, dismisses and publishes what they found."""

import uuid
from collections.abc import Sequence

from ghconv.app import open_app
from ghconv.domain.effects import Effect, NewEffect, effect_key
from ghconv.domain.errors import GhconvError
from ghconv.domain.people import AT_THE_TERMINAL, OPERATOR
from ghconv.domain.tasks import Scope, Stage, Work
from ghconv.domain.threads import ThreadRef
from ghconv.engine.effects import Effects
from ghconv.engine.tasks import Tasks
from ghconv.features import reviews
from ghconv.features.notes.note import Note
from ghconv.features.notes.store import Notes
from ghconv.features.reviews.commands import as_a_reason
from ghconv.features.reviews.findings import Finding, Ledger
from ghconv.features.reviews.publication import Publication
from ghconv.features.reviews.store import Findings
from ghconv.ops.notes import typed_note
from ghconv.ops.reports import Entry
from ghconv.ops.sessions import Sessions
from ghconv.preflight import require_allowed
from ghconv.settings import Settings
from ghconv.store import open_store


async def run_review(settings: Settings, ref: ThreadRef) -> Entry:
    require_allowed(settings, ref)
    async with open_app(settings) as app:
        issue = await app.github.issue(ref)
        if not issue.is_pull or issue.state != "open":
            raise GhconvError(f"{ref} is not an open pull request, so it cannot be reviewed.")
        key, thread = f"request:{uuid.uuid4()}", issue.thread(await app.github.repo(ref.repo))
        work = Work(kind=reviews.KIND)
        task = await Tasks(app.database).request(key, work, thread, AT_THE_TERMINAL, "terminal")
        await app.drain(Scope(task.thread_id))
        return (await Sessions(app.database).entries([key]))[0]


async def edit(settings: Settings, ledger: Ledger, edited: Finding) -> None:
    with open_store(settings) as database:
        if not await Findings(database).edit(ledger.thread_id, edited.id, edited.body, edited.suggestion):
            raise GhconvError(
                f"Finding {edited.id} is no longer held, so it is unchanged. Your text:\n{edited.body}"
            )


async def dismiss(
    settings: Settings, ledger: Ledger, numbers: Sequence[int], reason: str = ""
) -> Note | None:
    """Dismisses held findings. A reason is kept as a note, which is returned."""
    new = typed_note(settings, reason) if reason else None
    with open_store(settings) as database:
        if await Findings(database).dismiss(ledger.thread_id, numbers, OPERATOR.login) < len(set(numbers)):
            raise GhconvError("Not all of them were still held. See `ghconv reviews show`.")
        if new is None:
            return None
        dismissed = [finding for finding in ledger.findings if finding.id in numbers]
        return await Notes(database).add(ledger.thread.repo, as_a_reason(new, dismissed), None)


async def publish(settings: Settings, ledger: Ledger, numbers: Sequence[int]) -> Effect:
    ref = ledger.thread.ref
    require_allowed(settings, ref)
    async with open_app(settings, with_model=False, needs_handle=False) as app:
        publication = Publication(repo=ref.repo, number=ref.number, findings=tuple(numbers))
        key, tool = effect_key(f"terminal:{uuid.uuid4()}", publication), "reviews publish"
        new = NewEffect(key=key, thread=str(ref), asker=OPERATOR.login, tool=tool, operation=publication)
        effects = Effects(app.database)
        effect = await effects.enqueue(new, ledger.thread_id, None)
        await app.drain(Scope(ledger.thread_id, stages=(Stage.WRITE,)))
        return await effects.get(effect.id) or effect
