"""Runs one turn of a job. It posts a comment only if a person must read or decide something."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection

from ghconv.access.provenance import Provenance, link_host
from ghconv.agent.assignment import Answer, Assignment, Goal, Journal
from ghconv.agent.history import checkpoint
from ghconv.agent.mandate import Mandate
from ghconv.agent.tool import Classified, Tool, Toolset, tool
from ghconv.agent.turn import Turn
from ghconv.agent.what_was_done import without_what_was_done
from ghconv.db.rows import update_rows
from ghconv.db.tables import effects
from ghconv.domain.effects import Effect, EffectState, Purpose
from ghconv.domain.errors import OverBudgetError
from ghconv.domain.messages import Message
from ghconv.domain.people import Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done
from ghconv.engine.transitions import check_version
from ghconv.event_loop import off_loop
from ghconv.features.coding.pulls import NewPull
from ghconv.features.coding.series import Series
from ghconv.features.conversation.briefing import TurnRequest
from ghconv.features.conversation.prompt import says_nothing
from ghconv.features.conversation.turns import SessionJournal, ThreadTurn
from ghconv.features.feature import Services
from ghconv.features.jobs import prompt
from ghconv.features.jobs.comments import is_a_request, is_answered_in_its_lane
from ghconv.features.jobs.handler import reason_to_end
from ghconv.features.jobs.job import Job, Round, carries_the_work, spent_in
from ghconv.features.jobs.mandate import JobMandate, is_handed_over, seen_by_members, standing_writes
from ghconv.features.jobs.session import JobBriefer, JobSession
from ghconv.features.jobs.status import queue_status
from ghconv.features.jobs.store import Jobs, change_job, change_round
from ghconv.features.jobs.wording import dollars
from ghconv.text.redaction import conceal
from ghconv.text.safe_markdown import fit

_LONGEST_PLAN = _LONGEST_SUMMARY = 2000
_FOR_A_WORD = "The job waits for a member. Mention me in a reply, and it goes on."


@tool(records=True)
async def say_plan(turn: Turn, plan: str, wait: bool = False) -> Classified:
    """Show people your plan, in a few lines. Set `wait` if you were asked to let them see it first."""
    session, task, text = turn.session, turn.task, await _as_posted(turn, plan, _LONGEST_PLAN)
    assert isinstance(session, JobSession)
    assert task

    def store(db: Connection) -> None:
        check_version(db, task)
        change_job(db, session.job, plan=text)
        queue_status(db, session.job)
        if wait:
            change_round(db, task, waits_for_a_word=True)

    await turn.database.write(store)
    told = "Shown. Now give the plan as your answer, and a member will reply." if wait else "Shown."
    return Classified(told, is_as_asked=True)


async def _as_posted(turn: Turn, text: str, room: int) -> str:
    """Cleans the model's words for the job's comment, which pings nobody."""
    hidden = [effect.id for effect in await turn.effects.waiting()]
    host = link_host(turn.provenance, turn.thread, turn.forge.site)
    return await off_loop(
        lambda: fit(conceal(text, hidden), room, secrets=turn.settings.secrets(), only_host=host)
    )


@dataclass(kw_only=True)
class _RoundJournal(SessionJournal):
    """Brings a round what members write to it, and stores which of that its transcript holds."""

    job: Job
    turn: Turn
    live: LiveThread
    order: Message | None
    """The comment with the `/finish`, if this round is the first to answer that."""
    told: set[str]
    comments: dict[str, tuple[Message, bool]] = field(default_factory=dict)
    """The comments that it has been told, by key, each with whether it addresses the bot."""

    async def unread(self) -> list[Message]:
        waiting = []
        for comment in await Jobs(self.turn.database).comments_for(self.job):
            assert comment.event
            waiting.append(comment.event.message)
            if comment.event.key in self.told:
                self.comments[comment.event.key] = (comment.event.message, is_a_request(comment))
        return [message for message in waiting if message.key not in self.told]

    async def has_unread(self) -> bool:
        return bool(await self.unread())

    async def news(self) -> str:
        order = [self.order] if self.order and self.order.key not in self.told else []
        return "\n\n".join(filter(None, [await self._tell(order), await self._tell(await self.unread())]))

    async def _tell(self, comments: Sequence[Message]) -> str:
        if not comments:
            return ""
        turn, code_outside = self.turn, None
        # They can be from either of the job's threads, so each is classified by itself.
        said = [(await turn.classify_all(each.thread.repo, [each], self.live.texts))[0] for each in comments]
        if with_code := next((each for each in comments if each.hunk), None):
            pull = await turn.github.pull(with_code.thread.ref)
            code_outside = await turn.trust(with_code.thread.repo).classify_code(pull)
            await turn.record(Provenance(code_outside))
        self.told.update(each.key for each in comments)
        hidden = [effect.id for effect in await turn.effects.waiting()]
        return conceal(
            prompt.comments_tag(said, code_outside, is_the_order=comments[0] is self.order), hidden
        )

    async def checkpoint(self, transcript: str) -> None:
        def save(db: Connection) -> None:
            checkpoint(db, self.claim.task, transcript, self.heard)
            change_round(db, self.claim.task, told=sorted(self.told))

        await self.turn.database.write(save)

    async def summarise(self, transcript: str) -> None:
        """Keeps the summary for this turn alone. The one that the store has is the thread's own."""
        await Journal.summarise(self, transcript)


async def run_round(services: Services, claim: Claim) -> Done:
    job = await Jobs(services.database).get(claim.task.work.arguments["job"])
    (turn,) = (each for each in job.rounds if each.task.id == claim.task.id)
    if job.is_over or reason_to_end(job, services.live.for_repo(job.thread.repo.name).jobs):
        return Done(detail="its job has ended")
    if isinstance(live := await services.reviser.read_for(claim), Done):
        return live
    if await _has_lost_its_comments(services, job, turn):
        still_waits = len(job.rounds) > 1 and job.rounds[-2].waits_for_a_word
        return Done(
            detail="what it was to answer was deleted",
            save=lambda db: change_round(db, claim.task, waits_for_a_word=still_waits),
        )
    claim.shows_progress = False
    pull = await services.github.pull(job.pull.ref) if job.pull else None
    seen = await seen_by_members(services.database, job, pull)
    request = TurnRequest(
        text=prompt.request_for(turn, job),
        author=claim.task.principal.account,
        role=Role.MEMBER,
        at=services.github.now() + timedelta(seconds=1),
    )
    take_over = partial(JobBriefer.in_place_of, job=job, turn=turn, seen=seen)
    begun = await ThreadTurn.begin(services, claim, live, request, take_over=take_over)
    await begun.turn.record(Provenance(seen.unseen))
    running = _RunningRound(services, job, turn, begun, pull)
    assignment, journal = await running.assignment()
    begun.turn.states[Mandate] = JobMandate(
        job=job,
        is_handed_over=await is_handed_over(services.access, job, pull),
        seen=seen,
        has_unread_comments=journal.has_unread,
    )
    return await running.answer(assignment, journal)


async def _has_lost_its_comments(services: Services, job: Job, turn: Round) -> bool:
    """Says whether a round has nothing left to answer. A go-ahead that is deleted lets nothing go ahead."""
    if not turn.cause.has_comments or turn.cause.is_the_order or turn.cause.is_a_failure or turn.writes:
        return False
    return not await Jobs(services.database).comments_for(job)


@dataclass(frozen=True)
class _RunningRound:
    services: Services
    job: Job
    turn: Round
    begun: ThreadTurn
    pull: PullRequest | None

    async def assignment(self) -> tuple[Assignment, _RoundJournal]:
        job, turn, begun = self.job, self.turn, self.begun
        usual = await begun.assignment(self._toolsets(), preface=await self._preface())
        is_ordered_in_words = turn.cause.is_the_order and job.order.has_words and job.ordered_by.kind.is_text
        # It is read anew, since until the turn began an earlier attempt could still add to it.
        told = set((await Jobs(self.services.database).get(job.id)).rounds[-1].told)
        if not usual.journal.unfinished:
            told = {each.key for each in job.untold_decisions(job.rounds)}
        journal = _RoundJournal(
            **vars(usual.journal),
            job=job,
            turn=begun.turn,
            live=begun.live,
            order=job.ordered_by if is_ordered_in_words else None,
            told=told,
        )
        earlier = [each for each in job.rounds_since_the_order if each is not turn]
        most_usd = begun.turn.settings.jobs.usd - (spent_in(earlier).usd or 0) - turn.written_off
        goal = Goal(left_to_do=partial(self._left_to_do, journal))
        return replace(usual, journal=journal, goal=goal, most_usd=most_usd), journal

    async def _preface(self) -> dict[str, str]:
        """Returns what the model is told before the request. A session is told each key's text once."""
        job, turn, begun, preface = self.job, self.turn, self.begun, {}
        if turn.is_in_a_pull and "change" not in begun.memory.heard:
            preface["change"] = await prompt.about_the_change(
                self.services, begun.turn, job, begun.preface_room
            )
        wrong = await prompt.what_is_wrong(begun.turn, turn, self.pull, begun.preface_room // 2)
        preface["job"] = prompt.about_the_job(turn, job, begun.turn.provenance)
        preface[turn.task.key] = wrong
        return {key: text for key, text in preface.items() if text}

    def _toolsets(self) -> list[Toolset]:
        async def for_members(toolset: Toolset, turn: Turn) -> Sequence[Tool]:
            """Leaves out the admins' tools, since any member can steer a job."""
            return [each for each in await toolset(turn) if not each.permit.admins_only]

        async def own(turn: Turn) -> Sequence[Tool]:
            return [say_plan] if self.job.pull is None or self.job.order.has_words else []

        return [own, *(partial(for_members, toolset) for toolset in self.services.toolsets)]

    async def _left_to_do(self, journal: _RoundJournal) -> str:
        job = await Jobs(self.services.database).get(self.job.id)
        kinds, writes = {type(each) for each in standing_writes(job)}, job.rounds[-1].writes
        if any(each.operation.CONTINUES_ITS_TURN and not each.state.settled for each in writes):
            return ""
        if Series in kinds and not (job.pull or NewPull in kinds):
            return prompt.NO_PULL
        await journal.unread()
        unanswered = (
            each for each, _ in journal.comments.values() if not is_answered_in_its_lane(each, writes)
        )
        lanes = dict.fromkeys(str(each.lane) for each in unanswered if each.lane)
        if lanes and job.rounds[-1].has_committed and self.turn.is_in_a_pull:
            return prompt.NO_REPLY.format(lanes=", ".join(lanes))
        return ""

    async def answer(self, assignment: Assignment, journal: _RoundJournal) -> Done:
        begun, task = self.begun, self.begun.claim.task
        try:
            answer = await self.services.agent.answer(begun.turn, assignment)
        except OverBudgetError as error:
            if error.limit != "turn_usd":
                raise
            why = f"its next call could pass its limit of {dollars(begun.turn.settings.jobs.usd)}"
            # It has no answer, so whatever an earlier attempt was told is still to be answered.
            return Done(detail=why, save=lambda db: change_round(db, task, broken_off=why, told=[]))
        return await self._conclude(answer, await begun.reply(answer, assignment), journal)

    async def _conclude(self, answer: Answer, done: Done, journal: _RoundJournal) -> Done:
        task, job = self.begun.claim.task, await Jobs(self.services.database).get(self.job.id)
        turn = job.rounds[-1]
        is_silent = says_nothing(without_what_was_done(answer.text, turn.writes))
        await journal.unread()
        only_talks = turn.waits_for_a_word or not (answer.broken_off or _can_go_on_by_itself(job))
        # The answer may be a question about the order's words, which the last word would pass over.
        leaves_the_order = turn.cause.is_the_order and job.order.has_words and not (turn.writes or is_silent)
        is_posted = (
            only_talks
            or leaves_the_order
            or must_reply(turn.writes, list(journal.comments.values()), is_silent=is_silent)
        )
        # The job's comment names its commits and its pull request by itself.
        own = without_what_was_done(done.answer, list(filter(carries_the_work, turn.writes)))
        summary = "" if is_posted or is_silent else await _as_posted(self.begun.turn, own, _LONGEST_SUMMARY)

        def save(db: Connection) -> None:
            assert done.save
            done.save(db)
            change_round(db, task, told=sorted(journal.told), summary=summary, broken_off=answer.broken_off)
            # The thread's own session has not written this reply, and must be told of it.
            update_rows(db, effects, effects.c.key == Purpose.REPLY.key(task.key), retell=True)
            queue_status(db, job)

        if not is_posted:
            return Done(save=save, detail="the job's comment tells of it")
        text = "I have nothing to add." if is_silent else done.answer
        if only_talks:
            return replace(
                done, save=save, answer=text, report="\n\n".join(filter(None, [done.report, _FOR_A_WORD]))
            )
        return replace(done, save=save, answer=text)


def _can_go_on_by_itself(job: Job) -> bool:
    """Says whether a job has a pull request, or will hear of a write. If not, only a member can move it."""
    has_a_pull = job.pull is not None or any(isinstance(each, NewPull) for each in standing_writes(job))
    return has_a_pull or any(each.waits_because for each in job.rounds[-1].writes)


def must_reply(
    writes: Sequence[Effect], comments: Sequence[tuple[Message, bool]], *, is_silent: bool
) -> bool:
    """Says whether a round posts its answer. Each comment comes with whether it addresses the bot."""
    if any(effect.state is EffectState.WAITING for effect in writes):
        return True
    unanswered = [asks for comment, asks in comments if not is_answered_in_its_lane(comment, writes)]
    return any(unanswered) or (bool(unanswered) and not is_silent)
