"""Starts a job, or takes one up again, for a member's `/finish` or for a rule that gives it."""

import re
from dataclasses import asdict, replace

from sqlalchemy import Connection

from ghconv.access import commits, permits
from ghconv.access.trust import Trust
from ghconv.db.rows import update_row
from ghconv.db.tables import jobs
from ghconv.domain.clock import now
from ghconv.domain.errors import DeniedError, if_allowed
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import Principal
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task, Work
from ghconv.engine.posts import find_post
from ghconv.engine.tasks import Tasks, add_task
from ghconv.engine.transitions import check_version
from ghconv.engine.upkeep import status_key
from ghconv.event_loop import off_loop
from ghconv.features.coding.commits import github_commit
from ghconv.features.coding.pulls import github_create_pull_request
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.parser import parse_comment
from ghconv.features.commands.table import NEGATION, SlashCommand, Syntax
from ghconv.features.feature import Services
from ghconv.features.forgetting.reviser import read_thread
from ghconv.features.jobs import KIND
from ghconv.features.jobs.comments import hand_to_job
from ghconv.features.jobs.job import Job, Order
from ghconv.features.jobs.keys import job_key
from ghconv.features.jobs.session import holds_private_text_in_public
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.status import queue_status
from ghconv.features.jobs.steps import A_WORD, limit_reached
from ghconv.features.jobs.stopping import overtaking_stop, stop_job
from ghconv.features.jobs.store import Jobs, job_with_id, latest_job
from ghconv.features.jobs.wording import state_in_words
from ghconv.settings import Settings
from ghconv.text.marker import marker_in

_PLAN_FIRST = re.compile(
    r"\bplan\b.{0,60}\b(?:first|before|only)\b"
    r"|\b(?:first|only|just)(?: +(?:show|give|tell|make|write|post|me|us|an?|the|your|short))* +plan\b",
    re.IGNORECASE,
)
_BEFORE_A_RESTORE = "The job that this started was lost when my store was restored. Write `/finish` again."


def asks_for_a_plan(words: str) -> bool:
    """Says whether an order plainly asks for the plan first. Other wordings are left to the model."""
    sentences = re.split(r"[.;,!\n]", words)
    return any(_PLAN_FIRST.search(each) and not NEGATION.search(each) for each in sentences)


async def _finish(call: Invocation) -> None:
    assert call.live
    services, comment = call.services, call.comment
    if marker_in(comment.body):  # Another ghconv may run under a member's account.
        call.refuse("Only a person can start a job, and a bot has written this.")
        return
    if (await call.subject()).thread_id != call.task.thread_id:
        call.refuse("A job cannot start here. Write `/finish` in the pull request itself.")
        return
    parsed = await off_loop(parse_comment, comment.body, await services.access.bot.name(), services.commands)
    has_words = bool(call.command.text or parsed.says_more or parsed.asks)
    order = Order(has_words=has_words, wants_a_plan=has_words and asks_for_a_plan(comment.body))
    if why_not := await start_job(services, call.task, call.task.principal, call.live, order):
        call.refuse(why_not)


FINISH = SlashCommand(
    name="finish",
    run=_finish,
    does="Carries this issue or pull request on until its pull request is green",
    usage=["/finish", "/finish TEXT"],
    syntax=Syntax(text="any"),
    is_a_request=True,
    is_offered=lambda settings: settings.jobs.enabled,
)


async def start_job(
    services: Services, asking: Task, asker: Principal, live: LiveThread, order: Order
) -> str | None:
    """Starts a job in a task's thread, for a member. Returns what they must be told, if it has not."""
    assert asking.event
    key, settings = job_key(asking.key), services.live.for_repo(asking.thread.repo.name)
    if await Tasks(services.database).with_key(key):
        return None
    if await find_post(services.github, status_key(key), live.comments):
        return _BEFORE_A_RESTORE
    last = await Jobs(services.database).latest_in(asking.thread_id)
    taken_up = last if last and await _may_go_on(services, last) else None
    # An order in the issue behind a job's pull request is about that pull request.
    thread = taken_up.pull if taken_up and taken_up.pull else asking.thread
    pull = await services.github.pull(thread.ref) if thread.is_pull else None
    try:
        await _check_possible(services, asking, asker, settings, pull)
    except DeniedError as error:
        return f"I cannot start a job here, since {error}."
    if pull:
        in_the_pull = live if asking.thread.is_pull else await read_thread(services.github, thread)
        order = replace(order, has_open_review=await _has_open_review(services, in_the_pull, taken_up))

    def start(db: Connection) -> str | None:
        check_version(db, asking)
        if stop := overtaking_stop(db, asking):
            return f"I have not acted on this, since {stop.author.login} has written `/stop` after it."
        earlier = latest_job(db, asking.thread_id)
        if earlier and not earlier.is_over:
            if earlier.running or not limit_reached(earlier, settings.jobs):
                return _hand_over(db, earlier, asking, order)
            earlier = stop_job(db, earlier, "a later `/finish` has taken its place", left="")
        work = Work(kind=KIND, serial=False, arguments=asdict(order))
        task = add_task(db, key, work, asking.thread_id, asker, source="tool")
        _store(db, earlier if taken_up else None, asking, task, pull)
        return None

    return await services.database.write(start)


def _store(db: Connection, earlier: Job | None, asking: Task, task: Task, pull: PullRequest | None) -> None:
    assert asking.event
    begun = {"state": JobState.WORKING, "reason": "its first step", "since": now()}
    row = {"task_id": task.id, "order_id": asking.event.id, **begun}
    if earlier:
        job_id = earlier.id
        queue_status(db, earlier)  # Its comment is no longer kept current, and so must lose the plan.
        update_row(db, jobs, job_id, **row)
    else:
        in_a_pull = {"pull_id": task.thread_id, "branch": pull.head} if pull else {}
        added = jobs.insert().returning(jobs.c.id)
        job_id = db.execute(added, {"thread_id": task.thread_id, **in_a_pull, **row}).scalar_one()
    queue_status(db, job_with_id(db, job_id))


def _hand_over(db: Connection, job: Job, asking: Task, order: Order) -> str | None:
    """Gives a job that is under way a second `/finish` as a comment, if that has something to tell it."""
    assert asking.event
    is_news = order.has_words or (job.state, job.reason) == (JobState.WAITING, A_WORD)
    if not (is_news and asking.event.message.kind.is_text):
        return f"A job is under way here already. It {state_in_words(job.state, job.reason)}."
    hand_to_job(db, job.id, asking)
    return None


async def _may_go_on(services: Services, earlier: Job) -> bool:
    """Says whether a thread's last job is taken up again, and no new one begun."""
    if earlier.ordered_by.thread.repo.id != earlier.thread.repo.id:
        return False
    if await holds_private_text_in_public(services.github, earlier):
        return False
    return earlier.pull is None or (await services.github.pull(earlier.pull.ref)).state == "open"


async def _check_possible(
    services: Services, asking: Task, asker: Principal, settings: Settings, pull: PullRequest | None
) -> None:
    """Raises if the job could never commit, so that nothing is spent on it."""
    github, thread = services.github, asking.thread
    assert asker.role
    if not settings.jobs.enabled:
        raise DeniedError("the setting jobs.enabled is off")
    if thread.is_discussion:
        raise DeniedError("this is a discussion. Open an issue for it")
    for needed in (github_commit,) if pull else (github_commit, github_create_pull_request):
        if why := permits.denial(needed.permit, asker.role, settings):
            raise DeniedError(why)
    if pull is None:
        if (await github.issue(thread.ref)).state != "open":
            raise DeniedError("this issue is closed")
        return
    if pull.state != "open":
        raise DeniedError(f"this pull request is {pull.state}")
    if pull.from_fork:
        raise DeniedError("its branch is in a fork, to which I never commit. Ask me for the change instead")
    repo = await github.repo(thread.repo.name)
    commits.check_branch(pull.head, repo.default_branch, pull, settings.branch_prefix)
    if await github.is_protected(repo.name, pull.head):
        raise DeniedError("its branch is protected")


async def _has_open_review(services: Services, live: LiveThread, taken_up: Job | None) -> bool:
    """Says whether a member's review, or their review thread, has had no answer from us."""
    thread = live.opening.thread
    trust, last_in = services.access.trust_in(thread.repo), dict[int | None, Message]()
    for comment in sorted(live.comments, key=lambda each: (each.created_at, each.id)):
        is_a_review = comment.kind is Kind.REVIEW and comment.body.strip() and not comment.is_approval
        if (
            is_a_review
            and taken_up
            and _has_missed(taken_up, comment)
            and await _is_a_members(trust, comment)
        ):
            return True  # What we have posted since, such as that the job has stopped, is no answer to it.
        if comment.lane or is_a_review or await services.access.bot.wrote(comment):
            last_in[comment.lane] = comment
    unanswered = {lane for lane, last in last_in.items() if await _is_a_members(trust, last)}
    if unanswered - {None}:
        unanswered -= await if_allowed(services.github.resolved_lanes(thread.ref)) or frozenset()
    return bool(unanswered)


def _has_missed(job: Job, review: Message) -> bool:
    return review.created_at >= job.ordered_by.created_at and review.key not in job.told


async def _is_a_members(trust: Trust, comment: Message) -> bool:
    role = (await trust.by_author(comment)).role
    return role is not None and role.trusted
