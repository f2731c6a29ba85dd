"""Keeps the one comment current in which a rule's reviews of a pull request are told."""

from dataclasses import dataclass

from ghconv.domain.effects import Effect
from ghconv.domain.operations import ReviewNotice
from ghconv.domain.threads import ThreadRef
from ghconv.engine.posts import UpkeepSender, keep_comment
from ghconv.features.reviews import texts
from ghconv.features.reviews.store import Findings, notice_key
from ghconv.github import GitHub
from ghconv.offloading import off_loop
from ghconv.settings import LiveSettings
from ghconv.text.cleaning import fit
from ghconv.text.marker import MARKER_LENGTH


@dataclass(frozen=True)
class NoticeSender(UpkeepSender):
    github: GitHub
    findings: Findings
    live: LiveSettings

    async def write(self, effect: Effect, asked: ReviewNotice) -> str:
        assert effect.thread_id
        ledger, settings = await self.findings.ledger(effect.thread_id), self.live.for_repo(asked.repo)
        text = texts.notice_text(ledger, texts.where_to_read(ledger.thread, self.live.current))
        room, secrets = settings.max_comment_length - MARKER_LENGTH, settings.secrets()
        body = await off_loop(fit, text, room, secrets=secrets)
        return await keep_comment(
            self.github, ThreadRef(asked.repo, asked.number), notice_key(ledger.thread), body
        )
