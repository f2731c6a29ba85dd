"""Finds the writes that have failed or are held up, and that no failed request tells of.

Those are the writes that a person approved or ordered, a rule's own, and the upkeep of a review's posts.
"""

from datetime import timedelta

from sqlalchemy import Connection, select

from ghconv.db.rows import IS_REPLY, Condition, find_effects
from ghconv.db.tables import effects, tasks
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.operations import InboxUpdate, Progress, ReviewNotice
from ghconv.domain.people import PrincipalKind
from ghconv.domain.status import Problem
from ghconv.engine.effects import UNDER_WAY

_SHOWN_FOR = timedelta(days=7)
_POSTS = {InboxUpdate.KIND: "the issue in the review inbox", ReviewNotice.KIND: "the review's notice"}
_IS_A_POST = effects.c.kind.in_(_POSTS)
_IS_HELD_UP = UNDER_WAY & effects.c.queued & (effects.c.outage_since.is_not(None) | (effects.c.failures > 0))


def troubled_writes(db: Connection) -> list[Effect]:
    """Returns the latest first. A progress comment is only a courtesy, so it is left out."""
    is_troubled = _IS_HELD_UP | _is_still_failed()
    return find_effects(db, is_troubled, ~IS_REPLY, effects.c.kind != Progress.KIND)[::-1]


def writes_to_retry(db: Connection, thread_id: int | None) -> list[Effect]:
    """Returns what may simply be tried again. A person's write that has failed needs a new decision."""
    here = [] if thread_id is None else [effects.c.thread_id == thread_id]
    pauses = _IS_HELD_UP & (effects.c.state == EffectState.READY)
    return find_effects(db, pauses | (_IS_A_POST & _is_still_failed()), *here)


def problem_with(write: Effect) -> Problem:
    post = _POSTS.get(write.operation.KIND)
    if write.state is not EffectState.FAILED:
        remedy = "It will be tried again."
    elif post:
        remedy = "Once that is mended: `ghconv sessions retry`."
    else:
        remedy = "Once that is mended, ask for it again."
    what = post or f"{write.tool}, which {write.asker} asked for"
    detail = f"{str(write.outcome).rstrip('.')}. {remedy}"
    return Problem(f"{write.thread or 'a chat'}, {what}", detail, write.sent_at or write.created_at)


def _is_still_failed() -> Condition:
    """A failure is over once a later write of its kind is made there, or has taken over its post."""
    later = effects.alias()
    mending = select(later.c.id).where(
        later.c.thread_id.is_not_distinct_from(effects.c.thread_id),
        later.c.kind == effects.c.kind,
        later.c.position > effects.c.position,
        _IS_A_POST | ((later.c.state == EffectState.DONE) & (later.c.created_at >= effects.c.moved_at)),
    )
    of_a_rule = select(tasks.c.id).where(
        tasks.c.id == effects.c.task_id, tasks.c.principal == PrincipalKind.RULE
    )
    is_a_rules = effects.c.waits_because.is_(None) & of_a_rule.exists()
    is_recent = effects.c.moved_at > now() - _SHOWN_FOR
    has_failed = effects.c.state == EffectState.FAILED
    return has_failed & is_recent & (effects.c.queued | is_a_rules) & ~mending.exists()
