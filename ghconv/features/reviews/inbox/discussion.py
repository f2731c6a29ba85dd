"""Answers members in an inbox's issue. The turn can read and start a review, but writes nothing."""

from dataclasses import replace

from ghconv.access.provenance import PRIVATE_AT_HOME, PRIVATE_FROM_ELSEWHERE, Provenance
from ghconv.agent.history import History
from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.domain.sessions import LiveThread
from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.features.commands.invocation import Subject
from ghconv.features.conversation.briefing import TurnRequest
from ghconv.features.conversation.prompt import thread_tag
from ghconv.features.conversation.turns import ThreadTurn, answer_question, read_in_order
from ghconv.features.feature import Services
from ghconv.features.reviews.inbox.issues import IS_PUBLIC, subject_of
from ghconv.features.reviews.prompt import finding_tag
from ghconv.features.reviews.requests import in_a_pull_request
from ghconv.features.reviews.store import Findings
from ghconv.features.reviews.tools import reading_tools
from ghconv.text.marker import digest

_WHERE = """\
You are in a private issue where members decide on the findings that your review of {pull} holds. Your tools \
default to that pull request, and write nothing. If the request is for a review, or is /review followed by \
what to look at, code has not started it, so call start_review. Check a finding against the code before you \
defend it, and say plainly if it is wrong. You cannot publish, dismiss or change one: a member comments \
`@{name} /publish ID` or `@{name} /dismiss ID`. {held}"""


async def answer_in_the_inbox(services: Services, claim: Claim) -> Done | RetryAt:
    """Answers a question in an inbox's issue, in a turn that is about its pull request."""
    task, github = claim.task, services.github
    subject = await subject_of(services, task.thread)
    if subject is None:  # An upgrade gives this kind to questions in any issue that may be an inbox's.
        return await answer_question(services, claim)
    if not (await github.repo(task.thread.repo.name)).private:
        return Done(report="", detail=IS_PUBLIC)
    if subject.why_not_here:
        return Done(answer=subject.why_not_here, detail="the issue is not in its pull request's inbox")
    await History(services.database).add_provenance(task.thread_id, PRIVATE_FROM_ELSEWHERE)
    live = await read_in_order(services, claim)
    if not isinstance(live, LiveThread):
        return live
    begun = await ThreadTurn.begin(services, claim, live, TurnRequest.of(claim.task), about=subject.thread)
    turn, room = begun.turn, begun.preface_room
    blocks = [await _pull_tag(turn, room // 4), await _findings(turn, subject, room)]
    preface = {f"inbox:{digest(block, 16)}": block for block in blocks}
    done = await begun.run([reading_tools, in_a_pull_request], preface=preface)
    return replace(done, provenance=done.provenance | PRIVATE_AT_HOME)


async def _pull_tag(turn: Turn, room: int) -> str:
    repo = await turn.readable(None)
    pull = await turn.repos.issue(repo, None)
    return thread_tag(await turn.classify(repo, pull.opening(repo)), room)


async def _findings(turn: Turn, subject: Subject, room: int) -> str:
    held = (await Findings(turn.database).ledger(subject.thread_id)).held
    await turn.record(Provenance("held findings"))  # They can repeat a fork's words.
    ids = ", ".join(str(finding.id) for finding in held)
    now_held = f"Held now are: {ids}." if held else "None is held now."
    where = _WHERE.format(pull=subject.thread.ref, name=await turn.access.bot.name(), held=now_held)
    return turn.fit("\n\n".join([tag("event", where), *map(finding_tag, held)]), room)
