"""Answers members in an inbox's issue. The turn can read and start a review, but writes nothing."""

import hashlib
from dataclasses import dataclass, replace

from ghconv.access.access import Access
from ghconv.access.provenance import PRIVATE_AT_HOME, PRIVATE_FROM_ELSEWHERE, Provenance
from ghconv.agent.history import History
from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.features.commands.invocation import Subject
from ghconv.features.conversation.handler import Answerer, Framing
from ghconv.features.conversation.prompt import thread_tag
from ghconv.features.reviews.inbox.issues import IS_PUBLIC, InboxIssues
from ghconv.features.reviews.prompt import finding_tag
from ghconv.features.reviews.store import Findings
from ghconv.features.reviews.tools import in_a_pull_request, reading_tools

_WHERE = """\
You are in a private issue where members decide on the findings that your review of {pull} holds. Your tools \
default to that pull request, and write nothing. If the request is for a review, or is /review followed by \
what to look at, code has not started it, so call start_review. Check a finding against the code before you \
defend it, and say plainly if it is wrong. You cannot publish, dismiss or change one: a member comments \
`@{name} /publish ID` or `@{name} /dismiss ID`. {held}"""


@dataclass(frozen=True)
class InboxAnswerer:
    """Answers a question in an inbox's issue."""

    database: Database
    access: Access
    answerer: Answerer

    async def handle(self, claim: Claim) -> Done | RetryAt:
        task, settings, github = claim.task, self.access.live.current, self.access.github
        subject = await InboxIssues(self.database).subject_of(task.thread, settings, github)
        if subject is None:
            return await self.answerer.handle(claim)
        if not (await github.repo(task.thread.repo.name)).private:
            return Done(report="", detail=IS_PUBLIC)
        if subject.why_not_here:
            return Done(answer=subject.why_not_here, detail="the issue is not in its pull request's inbox")
        await History(self.database).add_provenance(task.thread_id, PRIVATE_FROM_ELSEWHERE)
        outcome = await self.answerer.handle(claim, lambda framing: self._about(subject, framing))
        if isinstance(outcome, Done):
            return replace(outcome, provenance=outcome.provenance | PRIVATE_AT_HOME)
        return outcome

    def _about(self, subject: Subject, framing: Framing) -> Framing:
        async def preface(turn: Turn, room: int) -> dict[str, str]:
            blocks = [await self._pull_tag(turn, room // 4), await self._findings(turn, subject, room)]
            return {f"inbox:{hashlib.sha256(block.encode()).hexdigest()[:16]}": block for block in blocks}

        return replace(
            framing, about=subject.thread, toolsets=[reading_tools, in_a_pull_request], preface=preface
        )

    async def _pull_tag(self, turn: Turn, room: int) -> str:
        repo = await turn.readable(None)
        return thread_tag(await turn.classify(repo, (await turn.repos.issue(repo, None)).opening(repo)), room)

    async def _findings(self, turn: Turn, subject: Subject, room: int) -> str:
        held = (await Findings(self.database).ledger(subject.thread_id)).held
        await turn.record(Provenance("held findings"))  # They can repeat a fork's words.
        now_held = (
            f"Held now are: {', '.join(str(finding.id) for finding in held)}."
            if held
            else "None is held now."
        )
        where = _WHERE.format(pull=subject.thread.ref, name=await self.access.bot.name(), held=now_held)
        return turn.fit("\n\n".join([tag("event", where), *map(finding_tag, held)]), room)
