"""Brings every copy of a text in line with its edit or its deletion."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import structlog
from sqlalchemy import Connection, delete, null, select

from ghconv.db.database import Queries, writes
from ghconv.db.facts import LAST_ERASURE, REBUILD_DUE, UNSCRUBBED, Facts, ask_for_scrub, note_erasure
from ghconv.db.rows import find_events, find_tasks, has_row, is_request_in, is_thread, update_row, update_rows
from ghconv.db.tables import effects, events, readings, reviews, tasks, threads
from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import PostponedError, StoreError
from ghconv.domain.events import Action, Event, EventState, Ground
from ghconv.domain.messages import TEXT_KINDS, Message, comment_with_key
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.engine.events import reopen_event, without_secrets
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import move_event, move_task
from ghconv.event_loop import off_loop
from ghconv.features.forgetting.copies import Holder, has_payload, holders_of
from ghconv.features.forgetting.erasure import erase_from_sessions, loss_of
from ghconv.features.forgetting.notes import revise_notes
from ghconv.features.forgetting.removal import has_lost_text, what_remains
from ghconv.text.marker import marker_in
from ghconv.text.redaction import redact

log = structlog.get_logger()

_MOST_ATTEMPTS = 3
_REBUILD_AFTER = timedelta(hours=1)
_STILL_REPEATED_FOR = timedelta(minutes=1)  # A post can be on its way, and GitHub's clock can be ahead.


class Revisions(Queries):
    async def revise(
        self,
        thread: Thread,
        key: str,
        current: Message | None,
        notes: Mapping[str, str],
        at: datetime,
        running: int | None,
    ) -> bool:
        """Brings every copy of one text in line with how it stands. Returns whether any words were removed.

        `current` is `None` if it was deleted. `notes` maps each of its notes that stays to its new text. `at`
        is by GitHub's clock. `running` is the id of the task that has noticed it, if any. The texts are
        compared first and off the event loop, so that the transaction is short.
        """
        secrets = self.database.secrets()
        intact = set[str]()
        if current:
            current = await off_loop(without_secrets, current, secrets)
            holders = await self.database.read(lambda db: holders_of(db, thread, key))
            intact = await off_loop(_intact_versions, holders, current.text, secrets)
        return await self._revise(thread, key, current, notes, intact, at, running)

    @writes
    def _revise(
        self,
        db: Connection,
        thread: Thread,
        key: str,
        current: Message | None,
        notes: Mapping[str, str],
        intact: set[str],
        at: datetime,
        running: int | None,
    ) -> bool:
        holders, standing = holders_of(db, thread, key), current.text if current else ""
        is_an_opening = comment_with_key(key) is None
        stale = [holder for holder in holders if holder.text not in intact]
        readers = {holder.task_id for holder in stale if holder.task_id}
        _let_finish(db, {reader for reader in readers if reader != running})
        for holder in stale:
            if holder.table is readings:
                _trim_reading(db, holder, standing)
            elif holder.table is effects:
                reply = effects.c.position == holder.id
                arguments = db.execute(select(effects.c.arguments).where(reply)).scalar_one()
                body = current.body if current else ""
                update_rows(db, effects, reply, arguments=arguments | {"body": body})
        if is_an_opening:
            view = current.thread if current else replace(thread, title="", body="")
            texts = {"title": view.title, "opening": view.body, "updated_at": view.updated_at}
            update_rows(db, threads, is_thread(thread), ~threads.c.blank, **texts)
        for event in find_events(db, events.c.key == key, ~events.c.forgotten):
            if current:
                _follow_edit(db, event, current, has_only_grown=event.message.body in intact)
            else:
                _follow_deletion(db, event)
        # Notes go first, or a turn that had quoted one would count as another source of the comment's words.
        notes_changed = revise_notes(db, key, current, notes)
        # Of a comment that was refused, only the delivery holds the text, so what it lost is not known.
        erased = bool(stale) or (not holders and has_payload(db, key))
        if erased:
            losses = [loss_of(holder, standing) for holder in stale if holder.read_at]
            erase_from_sessions(db, readers, losses)
            _restart_preparations(db, thread, running)
        erased = erased or notes_changed
        # Every payload in a thread holds its opening, perhaps in a version that is stored nowhere else.
        if erased or is_an_opening:
            _drop_payloads(db, thread, key, at)
            note_erasure(db)
        return erased

    async def scrub(self) -> None:
        """Clears the disk of erased text, if any is left. What fails is tried again by the next call.

        A large store holds up writes while it is rebuilt. Anyone can remove text, so that is done only once
        for all that was removed within an hour.
        """
        facts = Facts(self.database)
        due, request = await facts.get(REBUILD_DUE), await facts.get(UNSCRUBBED)
        is_due = due is not None and due <= stamp(now())
        if not (is_due or request):
            return
        try:
            is_clean = await self.database.scrub(may_block=is_due)
        except StoreError as error:
            log.warning("erased text is still in the store's log", error=str(error))
        else:
            await facts.set(REBUILD_DUE, None if is_clean else due or stamp(now() + _REBUILD_AFTER))
            await facts.clear_if(UNSCRUBBED, request)

    async def scrub_after_verdict(self, event: Event) -> None:
        """Clears the disk of a text that its verdict has discarded, if that may repeat what was erased.

        Such a text, often a reply of ours, was written before an erasure and heard after it. A sweep can
        bring many, so only the last of them starts the scrub.
        """
        erased_at = await Facts(self.database).get(LAST_ERASURE) if event.message.kind.is_text else None
        if erased_at is None:
            return
        until = datetime.fromisoformat(erased_at) + _STILL_REPEATED_FOR
        if event.message.created_at > until:
            return
        if not event.message.body:
            await self.database.write(ask_for_scrub)
        is_undecided = (events.c.due_at.is_not(None), events.c.state == EventState.STORED)
        others = (*is_undecided, events.c.kind.in_(TEXT_KINDS), events.c.created_at <= until)
        if not await self.database.read(lambda db: has_row(db, events, *others)):
            await self.scrub()

    async def scrub_discarded(self, key: str) -> None:
        """Clears the disk of a text that was stored only until its verdict, and has changed on GitHub since.

        ghconv's own posts are left out, since it edits and deletes them all the time.
        """
        was_heard = (events.c.key == key, events.c.ground.is_distinct_from(Ground.OWN_TEXT))
        if await self.database.read(lambda db: has_row(db, events, *was_heard)):
            await self.database.write(note_erasure)
            await self.scrub()


def _intact_versions(holders: Sequence[Holder], standing: str, secrets: Collection[str]) -> set[str]:
    """Returns the versions of a text that hold nothing which it has lost."""
    stored = {holder.text for holder in holders}
    return {standing} | {old for old in stored if not has_lost_text(redact(old, secrets), standing)}


def _trim_reading(db: Connection, reading: Holder, standing: str) -> None:
    """Cuts a reading down to what a later edit could still remove, and so keeps when that was read."""
    if not marker_in(reading.text) and (rest := what_remains(reading.text, standing)):
        update_row(db, readings, reading.id, text=rest)
    else:
        db.execute(delete(readings).where(readings.c.id == reading.id))


def _let_finish(db: Connection, readers: set[int]) -> None:
    """Postpones the erasure while a reader is on its last attempt.

    Otherwise the author of an issue could keep a member's turn from ever ending, and spend its budget.
    """
    running = (tasks.c.state == TaskState.RUNNING, tasks.c.error.is_(None))
    if has_row(db, tasks, tasks.c.id.in_(readers), *running, tasks.c.attempts >= _MOST_ATTEMPTS):
        why = "a turn that has begun again too often must end first"
        raise PostponedError(why, now() + timedelta(seconds=2))


def _follow_deletion(db: Connection, event: Event) -> None:
    """Erases the text's own event, and stops whatever it has asked for."""
    if event.due_at or event.state is EventState.FAILED:
        move_event(db, event, EventState.STOPPED, "it was deleted", error=None)
    for task in find_tasks(db, tasks.c.event_id == event.id):
        if task.due_at or task.state is TaskState.FAILED:
            stop_task(db, task, "it was deleted")
    update_row(db, events, event.id, body="", hunk=null())
    update_rows(db, tasks, tasks.c.event_id == event.id, arguments=null())


def _follow_edit(db: Connection, event: Event, current: Message, *, has_only_grown: bool) -> None:
    """Gives the text's own event its new body, and has it decided anew if it is still unanswered."""
    is_kept = event.verdict is None or event.verdict.action not in (Action.IGNORE, Action.REFUSE)
    if not is_kept or event.message.body.split() == current.body.split():
        return
    why = "it was edited before it was answered"
    update_row(db, events, event.id, body=current.body)
    if event.due_at:
        reopen_event(db, event, why)
    for task in find_tasks(db, is_request_in(event.id)):
        if task.state is TaskState.FAILED:  # With no verdict, a retry decides it by the new text.
            update_row(db, events, event.id, action=None)
        if task.state.ended:  # The words after a command are a copy too.
            update_row(db, tasks, task.id, arguments=null())
        elif not _must_end_as_it_began(db, task, has_only_grown):
            move_task(db, task, TaskState.STOPPED, why, error=None, work=replace(task.work, arguments={}))
            reopen_event(db, event, why)


def _must_end_as_it_began(db: Connection, task: Task, has_only_grown: bool) -> bool:
    """Says whether a task has got too far to begin again with the new text, or has no need to."""
    has_written = has_row(db, effects, effects.c.decided_in == task.id)
    has_reviewed = task.attempts and db.scalar(select(reviews.c.sha).where(reviews.c.task_id == task.id))
    commands_have_run = task.work.report and task.work.serial
    is_under_way = task.state in (TaskState.RUNNING, TaskState.WAITING)
    may_go_on = task.state is TaskState.READY or (is_under_way and has_only_grown)
    return bool(may_go_on or has_written or has_reviewed or commands_have_run)


def _drop_payloads(db: Connection, thread: Thread, key: str, at: datetime) -> None:
    in_thread = events.c.thread_id.in_(select(threads.c.id).where(is_thread(thread)))
    holding = in_thread if comment_with_key(key) is None else events.c.key == key
    update_rows(db, events, holding, events.c.payload.is_not(None), payload=None)
    update_rows(db, threads, is_thread(thread), removed_at=at)


def _restart_preparations(db: Connection, thread: Thread, running: int | None) -> None:
    """Makes the turns that are about to begin read the thread again, as they may have seen the old text."""
    in_thread = tasks.c.thread_id.in_(select(threads.c.id).where(is_thread(thread)))
    not_begun = tasks.c.state.in_([TaskState.QUEUED, TaskState.DEFERRED])
    next_up = (in_thread, tasks.c.serial, not_begun, tasks.c.id != running)
    update_rows(db, tasks, *next_up, version=tasks.c.version + 1)
