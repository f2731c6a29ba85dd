"""Runs a saved delivery along the same path as any other: for real, or as a rehearsal."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, Table, select

from ghconv.app import App, open_app
from ghconv.db.cache import Cache
from ghconv.db.rows import IS_A_NOTE, IS_REPLY, Condition, is_thread
from ghconv.db.stores import has_store, open_file
from ghconv.db.tables import effects, events, logins, notes, readings, repos, tasks, threads, turns
from ghconv.domain.events import Action, EventState, ParsedPayload
from ghconv.domain.messages import Hint, Message
from ghconv.domain.tasks import Scope, Stage, TaskState
from ghconv.engine.claim import Claim
from ghconv.engine.events import Events
from ghconv.engine.outcomes import Done
from ghconv.engine.upkeep import status_key
from ghconv.features import jobs
from ghconv.features.jobs.keys import job_key
from ghconv.features.jobs.states import JobState
from ghconv.github.connection import connect
from ghconv.github.dry_run import DryRunGitHub
from ghconv.github.forges import forge_at
from ghconv.intake.admission import messages_behind, sort_payload
from ghconv.intake.deliveries import SavedDelivery
from ghconv.ops.reports import Exchange
from ghconv.ops.serve import check_login
from ghconv.ops.sessions import Sessions
from ghconv.settings import Settings
from ghconv.store import effect_kinds, open_store


@dataclass(frozen=True)
class Replay:
    """Holds what came of replaying a delivery."""

    payload: ParsedPayload
    dropped: str | None = None
    """Why it was dropped before it could be stored, in which case there is no exchange."""
    exchange: Exchange | None = None
    answered_before: bool = False
    posted: bool = False
    leaves_out_a_job: bool = False
    """Whether it is a rehearsal in a thread where a job is at work, which would get a member's comment."""


async def replay_delivery(
    settings: Settings, saved: SavedDelivery, *, post: bool, with_model: bool
) -> Replay:
    payload = await _read(saved, settings)
    message, dropped = sort_payload(payload, settings)
    if dropped or message is None:
        return Replay(payload, dropped)
    opening = open_app(settings, with_model=with_model) if post else rehearse(settings, message, with_model)
    async with opening as app:
        if post:
            await check_login(app)
        before, after = await take_up(app, message)
        answered = (before.entry.is_at_rest or not before.entry.due_at) and _was_to_be_answered(before)
        had = {reply.key for reply in before.replies if reply.url}
        posted = post and any(reply.url and reply.key not in had for reply in after.replies)
    leaves_out_a_job = not post and await _has_a_job_at_work(settings, message)
    return Replay(payload, None, after, answered, posted, leaves_out_a_job)


async def _has_a_job_at_work(settings: Settings, message: Message) -> bool:
    if not has_store(settings):
        return False
    with open_store(settings) as database:
        session = await Sessions(database).find(message.thread.ref)
    return session is not None and session.job not in (None, JobState.STOPPED)


async def _read(saved: SavedDelivery, settings: Settings) -> ParsedPayload:
    """Parses a delivery. If it is only a hint, the latest text that it points to takes its place."""
    payload = forge_at(settings.api_url).read_event(saved.event, saved.payload, settings.handle)
    hint = payload.message
    if not (hint and isinstance(hint.what, Hint) and settings.allows(hint.thread.repo.name)):
        return payload
    async with connect(settings, patience=5) as github:
        found = await messages_behind(hint, github, settings)
    return payload._replace(message=found[-1] if found else None)


async def take_up(app: App, message: Message) -> tuple[Exchange, Exchange]:
    """Stores a message and does what it asks for. Returns its exchange as it stood before, and after."""
    stored, sessions = Events(app.database), Sessions(app.database)
    await stored.append(message, "replay")
    (event,) = await stored.with_keys([message.key])
    before = await sessions.exchange(message.key)
    assert before
    if not (before.entry.due_at or _was_to_be_answered(before) or before.entry.state == EventState.STOPPED):
        await stored.reconsider(event, message, "replayed")  # The settings may have changed since.
    await app.drain(Scope(event.thread_id, stages=tuple(Stage) if app.agent else (Stage.DECIDE,)))
    after = await sessions.exchange(message.key)
    assert after
    if after.entry.error:
        await check_login(app)  # If the credential is the cause, that is the error to end with.
    return before, after


def _was_to_be_answered(exchange: Exchange) -> bool:
    return exchange.entry.verdict is not None and exchange.entry.verdict.action is Action.ANSWER


@asynccontextmanager
async def rehearse(
    settings: Settings, message: Message, with_model: bool, *, with_session: bool = True
) -> AsyncIterator[App]:
    """Builds the same objects, on a copy of the session and on a GitHub that is only read."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ghconv-replay-")))
        database = stack.enter_context(open_file(folder, effect_kinds))
        if has_store(settings):
            with open_store(settings) as real:
                session = await real.read(lambda db: _session_before(db, message))
            if not with_session:
                session = [(table, rows) for table, rows in session if table in (logins, repos, notes)]
            await database.write(lambda db: [db.execute(table.insert(), rows) for table, rows in session])
        cache = stack.enter_context(closing(Cache(folder / "cache")))
        jobs_comment = status_key(job_key(message.key))
        github = DryRunGitHub(await stack.enter_async_context(connect(settings)), message, [jobs_comment])
        alone = {"state_dir": folder, "pace_writes": False, "database_url": None, "temporal_address": None}
        servers = {name: server.with_writes_held() for name, server in settings.mcp.items()}
        app = App(
            settings.model_copy(update=alone | {"mcp": servers}),
            github,
            database,
            cache,
            with_model=with_model,
        )
        stack.push_async_callback(app.services.aclose)
        app.handlers[jobs.KIND] = _begin_no_round
        yield app


async def _begin_no_round(claim: Claim) -> Done:
    """Stands in for a job. Its commits would all fail here, and it would spend its limit on trying again."""
    return Done(detail="a rehearsal takes a job no further")


def _session_before(db: Connection, message: Message) -> list[tuple[Table, list[dict[str, Any]]]]:
    """Returns the rows of what had ended when the message arrived, so that it is answered as it was then."""
    thread_ids = select(threads.c.id).where(is_thread(message.thread))
    # The request of a task that waits has been taken up. Without its event, it would be taken up again.
    is_open = (tasks.c.due_at.is_not(None), tasks.c.state != TaskState.WAITING)
    still_open = select(tasks.c.key).where(tasks.c.thread_id.in_(thread_ids), *is_open)
    earlier = events.c.thread_id.in_(thread_ids) & events.c.due_at.is_(None) & events.c.key.not_in(still_open)
    if own_id := db.scalar(select(events.c.id).where(events.c.key == message.key)):
        earlier &= events.c.id < own_id
    of_earlier = tasks.c.event_id.in_(select(events.c.id).where(earlier)) | tasks.c.event_id.is_(None)
    # Jobs are not copied. With the task of one, its `/finish` would seem to have been obeyed already.
    is_of_a_job = tasks.c.kind.in_([jobs.KIND, jobs.ROUND_KIND])
    ended = tasks.c.thread_id.in_(thread_ids) & tasks.c.due_at.is_(None) & of_earlier & ~is_of_a_job
    ended_ids = select(tasks.c.id).where(ended)
    wanted: list[tuple[Table, Condition]] = [
        (logins, logins.c.login.is_not(None)),
        (repos, repos.c.id == message.thread.repo.id),
        (threads, is_thread(message.thread)),
        (events, earlier),
        (tasks, ended),
        (turns, turns.c.task_id.in_(ended_ids)),
        (readings, readings.c.task_id.in_(ended_ids)),
        (effects, effects.c.task_id.in_(ended_ids) & IS_REPLY),
    ]
    found = [
        (table, [*map(dict, db.execute(select(table).where(which)).mappings())]) for table, which in wanted
    ]
    # The comments and the turns that notes came from are in other threads, which are not copied.
    kept = db.execute(select(notes).where(notes.c.repo_id == message.thread.repo.id, IS_A_NOTE)).mappings()
    found.append((notes, [dict(row) | {"event_id": None, "task_id": None} for row in kept]))
    return [(table, rows) for table, rows in found if rows]
