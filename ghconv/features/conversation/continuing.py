"""Arranges for a turn to go on by itself, once a person has decided on a write that it needs."""

from sqlalchemy import Connection

from ghconv.agent.turn import TurnSession
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.tasks import Task, Work
from ghconv.engine.tasks import add_task, task_with_key
from ghconv.text.marker import digest

CONTINUATION = "continuation"
"""The kind of task that waits for the decision, and then runs the next turn."""


def wait_for_decisions(db: Connection, task: Task, session: TurnSession) -> None:
    """Adds the task that continues a turn, if it has asked for such a write. A job continues its own."""
    if session.name:
        return
    asked = find_effects(db, effects.c.task_id == task.id, effects.c.waits_because.is_not(None))
    wanted = [each for each in asked if each.operation.CONTINUES_ITS_TURN]
    wanted = [each for each in wanted if each.state is not EffectState.REPLACED]
    if not wanted:
        return
    key = f"{CONTINUATION}:{digest(wanted[-1].key)}"
    if task_with_key(db, key):
        return
    arguments = {"continues_after": wanted[-1].key, "asked_in": task.id}
    work = Work(kind=CONTINUATION, serial=False, arguments=arguments)
    event_id = task.event.id if task.event else None
    add_task(db, key, work, task.thread_id, task.principal, source="turn", event_id=event_id, lane=task.lane)


def request_to_go_on(decided: Effect) -> str:
    """Writes the request of the turn that goes on. The model is told the write's result before it."""
    if decided.state is EffectState.DENIED:
        return (
            f"Your {decided.tool} was denied, so do not ask for it again unless someone tells you to. "
            "Do what you can of the request for which you wanted it, and say what is left."
        )
    return f"Your {decided.tool} has ended. Go on with the request for which you wanted it."
