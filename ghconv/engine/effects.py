"""Stores effects, and records each step of their lives: waiting → ready → sending → done."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, select

from ghconv.db.database import Queries, effect_kinds, reads, writes
from ghconv.db.rows import (
    IS_AT_PLACE,
    IS_REPLY,
    THREAD,
    AnyQuery,
    Condition,
    effect_row,
    effects_where,
    find_effects,
    find_thread,
    place_of,
    to_effect,
    update_row,
    update_rows,
)
from ghconv.db.tables import effects, tasks, threads, turns
from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.effects import APPROVALS_LAST, Effect, EffectState, NewEffect
from ghconv.domain.events import Tries
from ghconv.domain.operations import Operation
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.engine.posts import Reply
from ghconv.engine.transitions import check_version, give_up_effect, move_effect
from ghconv.engine.upkeep import Progress
from ghconv.engine.waking import announce, wake
from ghconv.text.marker import marked, marker_for

ENGINE_KINDS = (Reply, Progress)
"""The kinds of effect that belong to no feature."""
UNDER_WAY = (effects.c.state == EffectState.READY) | (effects.c.state == EffectState.SENDING)
IS_WAITING = effects.c.state == EffectState.WAITING

_REPLACED = "a later one took its place, and holds its changes too"
_STOPPED = "it was stopped, and nothing that it had changed is kept"
_ADD = effects.insert().returning(effects)
_WITH_KEY = effects_where(effects.c.key == bindparam("key"))
_WAITING_HERE = effects_where(effects.c.thread_id == THREAD, IS_WAITING)
_KEYS = select(effects.c.key).where(effects.c.thread_id == THREAD)
_OWN_AND_UNSENT = effects_where(effects.c.task_id == bindparam("task"), ~effects.c.queued, UNDER_WAY)
_FAILED_OR_STOPPED = (tasks.c.state == TaskState.FAILED) | (tasks.c.state == TaskState.STOPPED)
_ENDED_EARLY = select(tasks.c.id).where(tasks.c.thread_id == THREAD, _FAILED_OR_STOPPED)
_IN_THE_HISTORY = select(turns.c.task_id).where(turns.c.thread_id == THREAD)
_WAS_AN_APPROVAL = effects.c.waits_because.is_not(None)
_ITS_TURN_WAS_ERASED = ~effects.c.queued & effects.c.task_id.not_in(_IN_THE_HISTORY)
_IS_UNTOLD = _WAS_AN_APPROVAL | effects.c.task_id.in_(_ENDED_EARLY) | _ITS_TURN_WAS_ERASED
_UNTOLD = effects_where(effects.c.thread_id == THREAD, ~IS_REPLY, _IS_UNTOLD)
_KEYS_IN_A_THREAD = select(effects.c.key).join_from(effects, threads).where(IS_AT_PLACE)
_TO_RETELL = _KEYS_IN_A_THREAD.add_columns(effects.c.arguments).where(effects.c.retell)


class Effects(Queries):
    @writes
    def ask(
        self,
        db: Connection,
        new: NewEffect,
        task: Task | None,
        replaces: Collection[str] = (),
        along_with: Callable[[Connection], None] | None = None,
    ) -> Effect:
        """Stores a tool's write. Asking again gives the same effect, unless that one failed or was replaced.

        `replaces` are the ids of approvals that are withdrawn in its favour, if they still wait.
        """
        if task:
            check_version(db, task)
        if replaces:
            withdrawn = {
                "state": EffectState.REPLACED,
                "outcome": _REPLACED,
                "version": effects.c.version + 1,
            }
            for effect in find_effects(db, effects.c.id.in_(replaces), IS_WAITING):
                announce_end(db, effect)
            update_rows(db, effects, effects.c.id.in_(replaces), IS_WAITING, **withdrawn)
        if (earlier := effect_with_key(db, new.key)) and _gives_way(earlier, new):
            db.execute(delete(effects).where(effects.c.key == new.key))
        effect = _add(db, new, task.thread_id if task else None, task, queued=False)
        if along_with:
            along_with(db)
        return effect

    @writes
    def enqueue(self, db: Connection, new: NewEffect, thread_id: int, task: Task | None) -> Effect:
        """Stores a write that a person ordered, in a thread or in the terminal. The stage WRITE sends it."""
        if task:
            check_version(db, task)
        return _add(db, new, thread_id, task, queued=True)

    @writes
    def add_reply(self, db: Connection, task: Task, reply: NewEffect) -> Effect:
        check_version(db, task)
        return add_reply(db, task, reply, replacing_failed=False)

    @reads
    def reply_of(self, db: Connection, task: Task, key: str) -> Effect | None:
        effect = effect_with_key(db, key)
        return _at_current_name(effect, task) if effect else None

    @reads
    def get(self, db: Connection, effect_id: str) -> Effect | None:
        return next(iter(find_effects(db, effects.c.id == effect_id.strip().lower(), ~IS_REPLY)), None)

    @reads
    def with_key(self, db: Connection, key: str) -> Effect | None:
        return effect_with_key(db, key)

    @reads
    def home_of(self, db: Connection, effect: Effect) -> str:
        """Returns the present name of the repository where it was asked for, or for a chat its target."""
        return find_thread(db, effect.thread_id).repo.name if effect.thread_id else effect.operation.repo

    @reads
    def asked_by(self, db: Connection, task: Task) -> list[Effect]:
        """Returns what a task has asked for, apart from its replies."""
        return find_effects(db, effects.c.task_id == task.id, ~IS_REPLY)

    @reads
    def asked_under(self, db: Connection, origin: str) -> list[Effect]:
        """Returns what a turn with no task has asked for, which is found by the turn's key."""
        return find_effects(db, effects.c.key.startswith(f"{origin}:", autoescape=True))

    @reads
    def in_doubt(self, db: Connection, origin: str) -> list[Effect]:
        """Returns a turn's writes that may have arrived. They are found by key, which outlasts a restore."""
        unconfirmed = effects.c.state.in_([EffectState.SENDING, EffectState.FAILED])
        found = find_effects(db, unconfirmed, effects.c.key.startswith(f"{origin}:", autoescape=True))
        return [effect for effect in found if effect.is_in_doubt]

    @reads
    def waiting(self, db: Connection, thread_id: int | None = None) -> list[Effect]:
        """Returns the approvals of one thread, or of all."""
        found = _found(db, _WAITING_HERE if thread_id else effects_where(IS_WAITING), thread=thread_id)
        return [effect for effect in found if effect.state is EffectState.WAITING]

    @reads
    def approvals_of(self, db: Connection, thread_id: int) -> list[Effect]:
        """Returns all that waits or has waited in a thread."""
        return find_effects(db, effects.c.thread_id == thread_id, _WAS_AN_APPROVAL)

    @reads
    def decided_in(self, db: Connection, command: Task) -> list[Effect]:
        here = effects.c.thread_id == command.thread_id
        return find_effects(db, here, effects.c.decided_in == command.id, _WAS_AN_APPROVAL)

    @reads
    def set_off_by(self, db: Connection, command: Task) -> list[Effect]:
        """Returns the writes that a comment's commands have approved or ordered."""
        here = (effects.c.thread_id == command.thread_id) | (effects.c.task_id == command.id)
        found = find_effects(db, here, effects.c.decided_in == command.id, effects.c.queued)
        return [effect for effect in found if not effect.operation.IS_UPKEEP]

    @reads
    def unsettled(self, db: Connection, thread_id: int | None) -> list[Effect]:
        """Returns what waits or is on its way in a thread, or with `None` in the chats."""
        found = find_effects(db, effects.c.thread_id == thread_id, IS_WAITING | UNDER_WAY)
        return [effect for effect in found if not effect.state.settled]

    @reads
    def untold(self, db: Connection, thread_id: int) -> list[Effect]:
        """Returns what no turn in the history tells of: approvals that ended, and other turns' writes."""
        return [effect for effect in _found(db, _UNTOLD, thread=thread_id) if effect.state.settled]

    @reads
    def markers(self, db: Connection, thread_id: int) -> frozenset[str]:
        """Returns the markers of all that a session has written, with its tools too."""
        return frozenset(map(marker_for, db.scalars(_KEYS, {"thread": thread_id})))

    @reads
    def to_retell(self, db: Connection, thread: Thread) -> dict[str, str]:
        """Returns our replies whose turns were erased, by marker, so that the agent can be told of them."""
        rows = db.execute(_TO_RETELL, place_of(thread))
        return {marker_for(key): marked(arguments["body"], key) for key, arguments in rows}

    @reads
    def kept_current(self, db: Connection, thread: Thread) -> set[str]:
        """Returns the markers of our comments in a thread that code rewrites or removes."""
        is_upkeep = effects.c.kind.in_([kind.KIND for kind in effect_kinds(db) if kind.IS_UPKEEP])
        place = place_of(thread)
        return set(map(marker_for, db.scalars(_KEYS_IN_A_THREAD.where(is_upkeep), place)))

    @reads
    def check_version(self, db: Connection, effect: Effect) -> None:
        check_version(db, effect)

    @writes
    def mark_sending(self, db: Connection, effect: Effect, look_at: datetime) -> Effect:
        """Records that it is being sent. If nothing more is recorded, it is looked for at `look_at`."""
        return move_effect(db, effect, EffectState.SENDING, None, look_at, sent_at=now())

    @writes
    def postpone(
        self, db: Connection, effect: Effect, state: EffectState, why: str, due_at: datetime, tries: Tries
    ) -> Effect:
        return move_effect(db, effect, state, why, due_at, tries=tries)

    @writes
    def settle(
        self,
        db: Connection,
        effect: Effect,
        state: EffectState,
        why: str,
        tries: Tries,
        result: str | None = None,
        operation: Operation | None = None,
    ) -> Effect:
        announce_end(db, effect)
        if operation:
            update_row(db, effects, effect.id, arguments=asdict(operation))
            effect = replace(effect, operation=operation)
        return move_effect(db, effect, state, why, None, tries=tries, result=result)

    @writes
    def give_up(self, db: Connection, effect: Effect, why: str, tries: Tries) -> Effect:
        """Fails a write that has not been found to be absent, so that any doubt about it remains."""
        announce_end(db, effect)
        return give_up_effect(db, effect, why, tries=tries, result=None)

    @writes
    def expire(self, db: Connection) -> None:
        old = effects.c.created_at <= now() - APPROVALS_LAST
        update_rows(db, effects, IS_WAITING, old, state=EffectState.EXPIRED, version=effects.c.version + 1)


def announce_end(db: Connection, effect: Effect) -> None:
    """Wakes the tasks that wait for a write: the one that has ordered or approved it, and any that listen."""
    if isinstance(effect.operation, Reply) or effect.operation.IS_UPKEEP:
        return
    row = db.execute(select(effects.c.task_id, effects.c.decided_in).where(effects.c.id == effect.id)).first()
    if row and row.decided_in:
        wake(db, tasks.c.id == row.decided_in)
    if row and row.task_id:
        announce(db, topics.of_task(row.task_id))


def add_reply(db: Connection, task: Task, reply: NewEffect, *, replacing_failed: bool) -> Effect:
    """Stores a task's comment, or returns the one that it already has for that purpose."""
    earlier = effect_with_key(db, reply.key)
    if earlier and replacing_failed and earlier.state is EffectState.FAILED:
        db.execute(delete(effects).where(effects.c.id == earlier.id))
    return _at_current_name(_add(db, reply, task.thread_id, task, queued=False), task)


def withdraw_unsent(db: Connection, task: Task) -> None:
    """Fails what only this task would have sent: a comment about a wait that is over, or a tool's write."""
    for effect in _found(db, _OWN_AND_UNSENT, task=task.id):
        give_up_effect(db, effect, "Its request ended first.")


def call_off(db: Connection, which: Condition, by: str | None) -> None:
    """Denies those writes that a turn would go on after, and stops them if they are approved already."""
    for effect in find_effects(db, which, IS_WAITING | UNDER_WAY):
        if effect.operation.CONTINUES_ITS_TURN and not effect.state.settled:
            announce_end(db, effect)
            if effect.state is EffectState.SENDING:
                move_effect(db, effect, EffectState.FAILED, _STOPPED, None)
            else:
                move_effect(db, effect, EffectState.DENIED, None, None)
                update_row(db, effects, effect.id, decided_by=by)


def _gives_way(earlier: Effect, new: NewEffect) -> bool:
    """Says whether asking for a stored write again makes a new one."""
    if earlier.must_not_be_resent or (earlier.operation.TAKES_LONG and earlier.result):
        return False
    if earlier.state is EffectState.DONE:
        return new.operation.EACH_CALL_IS_NEW and not new.waits_because
    return earlier.state in (EffectState.FAILED, EffectState.REPLACED)


def _at_current_name(reply: Effect, task: Task) -> Effect:
    """Addresses a reply to its repository's present name, which can change while the reply waits."""
    return replace(reply, operation=replace(reply.operation, repo=task.thread.repo.name))


def effect_with_key(db: Connection, key: str) -> Effect | None:
    return next(iter(_found(db, _WITH_KEY, key=key)), None)


def _found(db: Connection, query: AnyQuery, **values: object) -> list[Effect]:
    return [to_effect(db, row) for row in db.execute(query, values)]


def _add(db: Connection, new: NewEffect, thread_id: int | None, task: Task | None, *, queued: bool) -> Effect:
    if earlier := effect_with_key(db, new.key):
        return earlier
    return to_effect(db, db.execute(_ADD, effect_row(new, thread_id, task, queued=queued)).one())
