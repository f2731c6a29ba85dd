"""The commands that belong to no other feature: `/help`, `/status` and `/stop`."""

from sqlalchemy import Connection, func, select

from ghconv.agent.history import History
from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import find_tasks, update_row
from ghconv.db.tables import events, tasks
from ghconv.domain.messages import Message
from ghconv.domain.tasks import Task, TaskState
from ghconv.engine.effects import Effects
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import check_version
from ghconv.features.commands.invocation import Invocation, command_hooks
from ghconv.features.commands.orders import is_a_request
from ghconv.features.commands.table import Audience, SlashCommand
from ghconv.text.counts import some


async def _help(call: Invocation) -> None:
    services = call.services
    settings = services.live.for_repo(call.task.thread.repo.name)
    call.say(services.commands.help(await services.access.bot.name(), settings))


async def _status(call: Invocation) -> None:
    database, thread_id = call.services.database, call.task.thread_id
    requests = await Requests(database).count(thread_id)
    facts = [f"Answered: {requests.get(TaskState.DONE, 0)}"]
    if unanswered := sum(count for state, count in requests.items() if not state.ended):
        facts.append(f"Under way or queued: {unanswered}")
    if failed := requests.get(TaskState.FAILED):
        facts.append(f"Failed: {failed}")
    for hooks in command_hooks(call.services):
        if hooks.status and (fact := await hooks.status(call)):
            facts.append(fact)
    for held in await call.held():
        facts.append(f"{held.label}: {held.count}")
    for effect in await Effects(database).waiting(thread_id):
        facts.append(f"Waiting for approval: `{effect.tool}` ({effect.id})")
    if outside := (await History(database).memory(thread_id)).provenance.outside:
        facts.append(f"Every write needs approval, since I have read outside text ({outside})")
    call.say("\n".join(f"- {fact}" for fact in facts))


async def _stop(call: Invocation) -> None:
    stopped = [await hooks.stop(call) for hooks in command_hooks(call.services) if hooks.stop]
    if count := await Requests(call.services.database).stop_before(call.task, call.comment):
        stopped.append(f"Stopped {some(count, 'request')}.")
    call.say("\n\n".join(filter(None, stopped)) or "I am not working on anything here.")


BASIC_COMMANDS = [
    SlashCommand(name="help", run=_help, does="", audience=Audience.ANYONE, reads_thread=False),
    SlashCommand(
        name="status",
        run=_status,
        does="Shows what I am doing here, and what waits for a person",
        audience=Audience.ANYONE,
        reads_thread=False,
    ),
    SlashCommand(
        name="stop", run=_stop, does="Stops what I am working on here", reads_thread=False, is_safe=True
    ),
]


class Requests(Queries):
    @writes
    def stop_before(self, db: Connection, command: Task, stop: Message) -> int:
        """Ends the unanswered requests before a `/stop`, with their approvals. Returns how many."""
        check_version(db, command)
        why = f"stopped by {stop.author.login} in {stop.key}"
        # GitHub's times count whole seconds, but its ids rise.
        written_before = select(events.c.id).where(
            events.c.thread_id == command.thread_id,
            events.c.created_at <= stop.created_at,
            (events.c.kind != stop.kind) | (events.c.github_id < stop.id),
        )
        from_the_terminal = tasks.c.event_id.is_(None) & (tasks.c.asked_at <= stop.created_at)
        asked_before = tasks.c.event_id.in_(written_before) | from_the_terminal
        earlier = (tasks.c.thread_id == command.thread_id, asked_before)
        for task in find_tasks(db, *earlier, tasks.c.due_at.is_not(None), tasks.c.state != TaskState.READY):
            if task.work.serial or is_a_request(task.work) or task.work.continues_after:
                stop_task(db, task, why, by=stop.author.login)
                update_row(db, tasks, task.id, stopped_in=stop.key)
        # The store counts them, so that the count is the same if this runs again after a crash.
        stopped = {task.id: task for task in find_tasks(db, *earlier, tasks.c.stopped_in == stop.key)}
        # A turn and its continuation are one request.
        return sum(task.work.arguments.get("asked_in") not in stopped for task in stopped.values())

    @reads
    def count(self, db: Connection, thread_id: int) -> dict[TaskState, int]:
        """Returns how many of a thread's turns and reviews are in each state."""
        asked = (tasks.c.thread_id == thread_id, tasks.c.serial, ~tasks.c.forgotten)
        counts = select(tasks.c.state, func.count()).where(*asked).group_by(tasks.c.state)
        return {TaskState(state): count for state, count in db.execute(counts)}
