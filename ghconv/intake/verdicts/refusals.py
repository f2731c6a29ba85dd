"""Tells people who may not ask that they may not: once in each thread, and only so often."""

from datetime import timedelta

from sqlalchemy import Connection, literal_column, select

from ghconv.db.rows import has_row
from ghconv.db.tables import tasks
from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose
from ghconv.domain.messages import Message
from ghconv.domain.people import Role
from ghconv.domain.tasks import TaskState
from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done
from ghconv.settings import Settings

KIND = "refusal"
_MOST_PER_HOUR = 20
_IS_REFUSAL = tasks.c.kind == literal_column("'refusal'")  # SQLite matches a partial index to a query's text.
_TEXTS = {
    Role.STRANGER: (
        "Sorry, @{login}, I only take requests from members of this project. "
        "To get access, ask a maintainer to add you."
    ),
    Role.VIEWER: (
        "Sorry, @{login}, your role here is viewer, which cannot start work. "
        "A member can ask me on your behalf."
    ),
}


async def refuse(claim: Claim) -> Done:
    principal = claim.task.principal
    text = _TEXTS[principal.role or Role.STRANGER].format(login=principal.account.login)
    return Done(report=text, purpose=Purpose.REFUSAL)


def refusal_key(message: Message) -> str:
    """Returns the key of the refusal's task. It is one for each person and thread, however often they ask."""
    return f"{message.thread.key}:{message.author.id}"


def reason_for_silence(db: Connection, message: Message, settings: Settings) -> str | None:
    """Returns why no refusal is posted, if none is.

    It shares a transaction with the refusal, so that a crowd cannot pass the limit together.
    """
    if settings.refusals == "silent":
        return 'not told, as refusals is "silent"'
    refusals = select(tasks.c.id).where(_IS_REFUSAL, tasks.c.state != TaskState.FAILED)
    recent = refusals.where(tasks.c.moved_at > now() - timedelta(hours=1))
    unsent = select(tasks.c.id).where(tasks.c.due_at.is_not(None), tasks.c.kind == KIND)
    if len(db.execute(recent.union(unsent)).all()) >= _MOST_PER_HOUR:
        return f"not told, since {_MOST_PER_HOUR} refusals went out in the last hour"
    if has_row(db, tasks, tasks.c.key == refusal_key(message), tasks.c.state != TaskState.STOPPED):
        return "already told in this thread"
    return None
