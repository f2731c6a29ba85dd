"""Keeps the one comment current in which a rule's reviews of a pull request are told."""

from dataclasses import dataclass
from functools import partial

from ghconv.domain.effects import Effect
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.engine.kinds import SendContext
from ghconv.engine.posts import keep_comment
from ghconv.engine.upkeep import Upkeep
from ghconv.event_loop import off_loop
from ghconv.features.reviews import texts
from ghconv.features.reviews.ledger import find_ledger
from ghconv.text.marker import MARKER_LENGTH
from ghconv.text.safe_markdown import fit


def notice_key(pull: Thread) -> str:
    return f"review-notice:{pull.key}"


@dataclass(frozen=True, kw_only=True)
class ReviewNotice(Upkeep):
    """Writes the one comment that tells of a pull request's latest review by a rule."""

    KIND = "ReviewNotice"
    NOUN = "review's notice"

    async def send(self, effect: Effect, context: SendContext) -> str:
        assert effect.thread_id
        ledger = await context.database.read(partial(find_ledger, thread_id=effect.thread_id))
        settings = context.live.for_repo(self.repo)
        text = texts.notice_text(ledger, texts.where_to_read(ledger.thread, context.live.current))
        body = await off_loop(
            fit, text, settings.max_comment_length - MARKER_LENGTH, secrets=settings.secrets()
        )
        return await keep_comment(
            context.github, ThreadRef(self.repo, self.number), notice_key(ledger.thread), body
        )
