"""Hands members' comments and reviews to a thread's job.

Each has a task that waits until a round has answered it. If the job stops first, a comment that addresses
the bot becomes an ordinary question, so none is lost.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection

from ghconv.db.tables import tasks
from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import GitHubError, if_allowed
from ghconv.domain.events import Action, Event, Verdict
from ghconv.domain.messages import COMMENT_KINDS, Deleted, Kind, Message, opening_key
from ghconv.domain.people import Role
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done, RetryAt, Wait
from ghconv.engine.tasks import add_task, task_with_key
from ghconv.engine.transitions import check_version
from ghconv.engine.waking import announce, wake
from ghconv.features import conversation
from ghconv.features.coding.pulls import ReviewReply
from ghconv.features.feature import Services
from ghconv.features.jobs import COMMENT_KIND
from ghconv.features.jobs.job import Round
from ghconv.features.jobs.steps import Heard, limit_reached
from ghconv.features.jobs.store import Jobs, active_job_id
from ghconv.intake.verdicts.hooks import Decision
from ghconv.text.marker import marker_in

_SAFETY_NET = timedelta(hours=1)
_AFTER_AN_OUTAGE = timedelta(seconds=20)


def take_over(db: Connection, event: Event, decision: Decision) -> Decision:
    """Gives a job what a member has written in its threads, and wakes it for a closing or a deletion."""
    message, work = event.message, decision.work
    if message.kind.is_lifecycle:
        announce(db, topics.of_text(opening_key(message.thread)))
    elif isinstance(message.what, Deleted):
        announce(db, topics.of_text(message.subject))
    asks = work is not None and work.kind == conversation.KIND
    reviews = work is None and message.kind in (Kind.REVIEW, Kind.REVIEW_COMMENT)
    if not (_may_steer(message, decision.role) and (asks or reviews)):
        return decision
    if (job_id := active_job_id(db, event.thread_id)) is None:
        return decision
    reason = decision.verdict.reason if asks else f"it is {message.author.login}'s review"
    verdict = Verdict(Action.ANSWER, f"{reason}; it goes to the thread's job")
    return replace(decision, verdict=verdict, work=_work_for(job_id, is_a_request=asks))


async def take_question(services: Services, command: Task) -> bool:
    """Gives a job the words beside a comment's commands, such as the reason for a `/deny`."""
    if not (command.event and _may_steer(command.event.message, command.principal.role)):
        return False

    def take(db: Connection) -> bool:
        check_version(db, command)
        if job_id := active_job_id(db, command.thread_id):
            hand_to_job(db, job_id, command)
        return task_with_key(db, _key_of_the_words(command)) is not None

    return await services.database.write(take)


def _may_steer(message: Message, role: Role | None) -> bool:
    """Another ghconv may run under a member's account, and the two must not keep each other going."""
    is_a_members = role is not None and role.trusted and marker_in(message.body) is None
    return is_a_members and message.kind in COMMENT_KINDS


def _key_of_the_words(command: Task) -> str:
    return f"to-job:{command.key}"


def hand_to_job(db: Connection, job_id: int, command: Task) -> None:
    """Gives a job the words of a comment whose own task runs commands, and has its own reply."""
    assert command.event
    if not task_with_key(db, key := _key_of_the_words(command)):
        work = _work_for(job_id, is_a_request=True)
        origin = {"event_id": command.event.id, "lane": command.lane}
        add_task(db, key, work, command.thread_id, command.principal, source="tool", **origin)


def _work_for(job_id: int, *, is_a_request: bool) -> Work:
    return Work(kind=COMMENT_KIND, serial=False, arguments={"job": job_id, "is_a_request": is_a_request})


def is_a_request(comment: Task) -> bool:
    return bool(comment.work.arguments["is_a_request"])


def heard_among(comments: Sequence[Task]) -> Heard:
    return Heard(request=any(map(is_a_request, comments)), review=not all(map(is_a_request, comments)))


async def wait_for_a_round(services: Services, claim: Claim) -> Done | Wait | RetryAt:
    task = claim.task
    assert task.event
    message, job = task.event.message, await Jobs(services.database).get(task.work.arguments["job"])
    if answering := next((each for each in job.rounds if each.is_done and message.key in each.told), None):
        return await _point_to_the_answer(services, task, answering)
    if job.is_over and job.running:
        why = "the job's last round may still answer it"
        return Wait(until=now() + _SAFETY_NET, why=why, topics=[topics.of_task(job.running.task.id)])
    is_spent = not job.running and limit_reached(job, services.live.for_repo(job.thread.repo.name).jobs)
    if is_a_request(task) and (job.is_over or is_spent):
        return Done(then=Work(kind=conversation.KIND), detail="the job cannot take it, so a turn answers it")
    if job.is_over:
        return Done(detail="the job has stopped")
    is_new = task.state is not TaskState.WAITING
    if is_new and is_a_request(task):
        await services.outbox.acknowledge(message)
    elif is_new and (outcome := await _unless_it_asks_for_something(services, message)):
        return outcome

    def tell_the_job(db: Connection) -> None:
        wake(db, tasks.c.id == job.task.id)

    return Wait(
        until=now() + _SAFETY_NET,
        why="it waits for the job to answer it",
        topics=[job.topic, topics.of_task(job.task.id)],
        save=tell_the_job if is_new else None,
    )


async def _unless_it_asks_for_something(services: Services, message: Message) -> Done | RetryAt | None:
    """Ends the task of a review that approves. Its author has asked us nothing, and is owed no apology."""
    if message.kind is not Kind.REVIEW:
        return None
    try:
        review = await if_allowed(services.github.comment(message.thread.ref, Kind.REVIEW, message.id))
    except GitHubError:
        return RetryAt(now() + _AFTER_AN_OUTAGE, "its review cannot be read yet")
    return Done(detail="it approves, and asks for nothing") if review and review.is_approval else None


async def _point_to_the_answer(services: Services, task: Task, answering: Round) -> Done:
    """Says where the answer is, if it is not where the request was made."""
    assert task.event
    turn = answering.task
    reply = await Effects(services.database).with_key(turn.reply_key) if turn.reply_key else None
    is_beside_it = task.thread_id == turn.thread_id and task.lane is None
    is_answered_there = is_beside_it or is_answered_in_its_lane(task.event.message, answering.writes)
    if reply and reply.url and is_a_request(task) and not is_answered_there:
        return Done(report=f"The job has answered this here: {reply.url}")
    return Done(detail=f"the job has dealt with it: {reply.url}" if reply else "the job has dealt with it")


def is_answered_in_its_lane(comment: Message, writes: Sequence[Effect]) -> bool:
    return any(
        isinstance(effect.operation, ReviewReply) and effect.operation.lane == comment.lane
        for effect in writes
        if effect.state is not EffectState.FAILED
    )
