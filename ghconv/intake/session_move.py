"""Moves a session to the thread that its own has become, so that all that is kept of it stays together.

Each stored text takes the key of its copy. It is then not heard a second time, and an edit or a deletion of
the copy reaches it. Tasks and effects keep their keys, since the markers of our posts are made from those."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, delete, null, select

from ghconv.db.database import Queries, writes
from ghconv.db.rows import (
    IS_REPLY,
    find_effects,
    find_events,
    find_tasks,
    has_row,
    is_request_in,
    is_thread,
    readings_of,
    update_row,
    update_rows,
)
from ghconv.db.tables import effects, events, notes, readings, tasks, threads, turns, work_trees
from ghconv.db.threads import register_threads
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.events import Action, Event, EventState, Verdict
from ghconv.domain.messages import Kind, Message, comment_at, opening_key
from ghconv.domain.tasks import TaskState
from ghconv.domain.threads import Thread
from ghconv.engine.effects import withdraw_unsent
from ghconv.engine.events import Arrival, append_all, reopen_event, without_secrets
from ghconv.engine.posts import address_of, tell_thread
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import move_event, move_task
from ghconv.text.marker import marker_for, marker_in
from ghconv.workspace.store import is_uncommitted

_CHANGES_ARE_KEPT = (
    "Before this thread was transferred, I had made changes to {repo} that are not committed. I have kept "
    "them, and can go on with them if the setting `shares` lets this repository reach that one."
)
_IS_LEFT_BEHIND = events.c.state == EventState.MOVED
_IS_TEXT = events.c.kind.in_([Kind.OPENED, Kind.COMMENT, Kind.DISCUSSION_COMMENT])


class SessionMove(Queries):
    @writes
    def make(self, db: Connection, origin: Thread, opening: Message, comments: Sequence[Message]) -> None:
        """Moves a session to the thread that has these texts. Moving a second time changes nothing."""
        secrets, destination = self.database.secrets(), opening.thread
        if (old_id := db.scalar(select(threads.c.id).where(is_thread(origin)))) is None:
            return
        new_id = register_threads(db, [destination], secrets)[destination.repo.id, destination.number].id
        standing = [without_secrets(text, secrets) for text in (opening, *comments)]
        stored = find_events(db, events.c.thread_id == old_id, _IS_TEXT, ~_IS_LEFT_BEHIND)
        if old_id == new_id:  # The events of the copies are among them.
            copies = {text.key for text in comments}
            stored = [event for event in stored if event.key not in copies]
        twins = pair_up([event.message for event in stored], standing)
        new_keys = {key: twin.key for key, twin in twins.items()}
        new_keys[opening_key(origin)] = opening.key
        new_keys |= _move_replies(db, old_id, standing)
        new_keys |= _move_readings(db, origin, standing, new_keys)
        _rename_what_was_heard(db, old_id, new_keys)

        if twins:
            append_all(self.database, db, [Arrival(twin, "turn") for twin in twins.values()])
        for event in stored:
            twin = twins.get(event.key)
            if twin and _identity(twin) != _identity(event.message):
                _take_the_place_of(db, event, twin)
        is_transfer = origin.repo.id != destination.repo.id
        if old_id != new_id:
            _move_history(db, old_id, new_id, is_transfer=is_transfer)
            if is_transfer and _has_uncommitted_changes(db, old_id, origin):
                tell_thread(db, new_id, _CHANGES_ARE_KEPT.format(repo=origin.repo.name), cause=origin.key)
            _move_work_trees(db, old_id, new_id)
            _move_work(db, old_id, new_id, destination, is_transfer=is_transfer)
            _leave_behind(db, old_id, new_id)
        _address_replies(db, new_id, destination)


def _move_replies(db: Connection, thread_id: int, standing: Sequence[Message]) -> dict[str, str]:
    """Gives each posted reply the address of its copy. Returns their new keys, by the old."""
    by_marker = {marker_in(text.body): text for text in reversed(standing)}
    new_keys = {}
    posted = (effects.c.thread_id == thread_id, IS_REPLY, effects.c.state == EffectState.DONE)
    for reply in find_effects(db, *posted):
        copy, old = by_marker.get(marker_for(reply.key)), comment_at(reply.outcome or "")
        if copy and old:
            update_row(db, effects, reply.id, outcome=copy.url)
            new_keys[old.key] = copy.key
    return new_keys


def _move_readings(
    db: Connection, origin: Thread, standing: Sequence[Message], known: Mapping[str, str]
) -> dict[str, str]:
    """Moves what sessions have read of the old thread. Returns the new keys of all texts, by the old.

    A text that was only read has no event, so its copy is found by its words.
    """
    by_words, destination = {text.text: text.key for text in standing}, standing[0].thread
    of_origin = readings_of(origin)
    read = db.execute(select(readings.c.key, readings.c.text).where(of_origin).distinct()).all()
    new_keys = {key: by_words[text] for key, text in read if text in by_words}
    new_keys |= {text.key: text.key for text in standing} | dict(known)
    place = {"repo_id": destination.repo.id, "number": destination.number}
    for key in {key for key, _ in read}:
        update_rows(db, readings, of_origin, readings.c.key == key, key=new_keys.get(key, key), **place)
    return new_keys


def _rename_what_was_heard(db: Connection, thread_id: int, new_keys: Mapping[str, str]) -> None:
    """Renames the keys that turns have heard, or the agent would be told of each copy as a new comment."""
    of_the_session = select(turns.c.task_id, turns.c.heard).where(turns.c.thread_id == thread_id)
    for task_id, heard in db.execute(of_the_session).all():
        parts = (entry.partition("#") for entry in heard)
        renamed = [new_keys.get(key, key) + sign + version for key, sign, version in parts]
        update_rows(db, turns, turns.c.task_id == task_id, heard=renamed)


def _take_the_place_of(db: Connection, event: Event, twin: Message) -> None:
    """Gives an event the identity of its copy. The copy's own event gets the old one, and stays behind.

    So a late webhook with the old id is a duplicate too.
    """
    old = event.message
    if twin.key != old.key:
        (copy,) = find_events(db, events.c.key == twin.key)
        if has_row(db, tasks, is_request_in(copy.id)):  # The copy was heard first, and has the answer.
            for task in find_tasks(db, is_request_in(event.id), tasks.c.due_at.is_not(None)):
                stop_task(db, task, f"it is answered in {twin.thread.ref}")
        for table in (tasks, notes):
            update_rows(db, table, table.c.event_id == copy.id, event_id=event.id)
        verdict = Verdict(Action.IGNORE, f"it has moved with its thread to {twin.url}")
        emptied = replace(copy.message, body="")
        move_event(db, copy, EventState.MOVED, verdict.reason, verdict=verdict, message=emptied, error=None)
        update_row(db, events, event.id, key=f"moving:{old.key}")  # No two events may have the same key.
        update_row(db, events, copy.id, thread_id=event.thread_id, payload=None, **_identity(old))
    update_row(db, events, event.id, payload=None, version=events.c.version + 1, **_identity(twin))
    if event.is_first_try and event.source == "sweep":
        # A restored store may have answered it under its old key, which no task has kept.
        update_row(db, events, event.id, transferred=True)
    update_rows(db, tasks, tasks.c.event_id == event.id, lane=twin.lane)
    # Who has edited the text is known from these events.
    edits = (
        events.c.thread_id == event.thread_id,
        events.c.kind == Kind.EDITED,
        events.c.github_id == old.id,
    )
    for edit in find_events(db, *edits):
        if edit.message.revision and edit.message.revision.kind is old.kind:
            revision = vars(replace(edit.message.revision, kind=twin.kind))
            update_row(db, events, edit.id, github_id=twin.id, revision=revision)


def _identity(text: Message) -> dict[str, object]:
    """Returns the columns by which an event is known to be this text."""
    place = {"url": text.url, "lane": text.lane}
    return {"key": text.key, "kind": text.kind, "github_id": text.id, "node_id": text.node_id, **place}


def _move_history(db: Connection, old_id: int, new_id: int, *, is_transfer: bool) -> None:
    """Takes a session's turns along, unless it goes to another repository or the new thread has its own.

    Another repository can have other readers and another model. The agent then reads the thread afresh, with
    its own replies. The marks for outside and private text go along in any case, since the work trees do.
    """
    old, new = (db.execute(select(threads).where(threads.c.id == each)).one() for each in (old_id, new_id))
    has_own_history = db.scalar(select(turns.c.task_id).where(turns.c.thread_id == new_id).limit(1))
    if is_transfer or has_own_history:
        db.execute(delete(turns).where(turns.c.thread_id == old_id))
        replies = (effects.c.thread_id == old_id, IS_REPLY, effects.c.tool == Purpose.REPLY)
        with_the_model = effects.c.task_id.in_(
            select(tasks.c.id).where(tasks.c.attempts > 0, ~tasks.c.forgotten)
        )
        update_rows(db, effects, *replies, with_the_model, retell=True)
        update_rows(db, effects, effects.c.thread_id == old_id, effects.c.result != "", result="")
    else:
        update_rows(db, turns, turns.c.thread_id == old_id, thread_id=new_id)
        update_row(db, threads, new_id, summary=old.summary, summary_to=old.summary_to)
    marks = {"outside": old.outside or new.outside, "confidential": old.confidential or new.confidential}
    for name in ("asked_at", "forgotten_at", "removed_at"):
        marks[name] = max(filter(None, (getattr(old, name), getattr(new, name))), default=None)
    if old.blank and old.forgotten_at:
        marks |= {"title": "", "opening": "", "blank": True}
    update_row(db, threads, new_id, **marks)


def _has_uncommitted_changes(db: Connection, thread_id: int, thread: Thread) -> bool:
    """Says whether a session has changes at home that no commit holds. One that waits goes along."""
    at_home = (work_trees.c.thread_id == thread_id, work_trees.c.repo_id == thread.repo.id)
    tree = db.execute(select(work_trees).where(*at_home)).mappings().first()
    return tree is not None and is_uncommitted(db, tree, count_waiting=True)


def _move_work_trees(db: Connection, old_id: int, new_id: int) -> None:
    """Takes the work trees along, but for those of a repository for which the new thread has its own."""
    taken = select(work_trees.c.repo_id).where(work_trees.c.thread_id == new_id).correlate(None)
    movable = (work_trees.c.thread_id == old_id, work_trees.c.repo_id.not_in(taken))
    update_rows(db, work_trees, *movable, thread_id=new_id)


def _move_work(db: Connection, old_id: int, new_id: int, destination: Thread, *, is_transfer: bool) -> None:
    """Takes the events, tasks and effects along. A worker that holds one loses it, and it goes on there."""
    unfinished = db.scalars(
        select(tasks.c.id).where(tasks.c.thread_id == old_id, tasks.c.due_at.is_not(None))
    ).all()
    # The news that the old thread was deleted must not be taken to mean the new one.
    goes_along = (~_IS_LEFT_BEHIND, ~events.c.key.startswith(f"{Kind.DELETED}:{Kind.OPENED}:"))
    update_rows(db, events, events.c.thread_id == old_id, *goes_along, thread_id=new_id, payload=None)
    for table in (tasks, effects):
        update_rows(db, table, table.c.thread_id == old_id, thread_id=new_id)
    why = f"its thread has become {destination.ref}"
    for task in find_tasks(db, tasks.c.id.in_(unfinished)):
        if is_transfer and task.principal.rule:
            withdraw_unsent(db, task)
            move_task(db, task, TaskState.FAILED, why, error=f"{why}, and a rule is for one repository")
        elif is_transfer and task.event and task.is_request:
            # The new repository decides who may ask, and has other readers than a written reply was for.
            withdraw_unsent(db, task)
            move_task(db, task, TaskState.STOPPED, why, error=None)
            reopen_event(db, task.event, why)
        elif task.state in (TaskState.READY, TaskState.WAITING):
            move_task(db, task, task.state, why)
        else:
            move_task(db, task, TaskState.QUEUED, why, error=None)


def _leave_behind(db: Connection, old_id: int, new_id: int) -> None:
    """Empties the old thread's row, and has it lead to the new one."""
    emptied = {
        "title": "",
        "opening": "",
        "blank": True,
        "summary": None,
        "summary_to": 0,
        "asked_at": null(),
    }
    update_row(db, threads, old_id, moved_to=new_id, **emptied)
    update_rows(db, threads, threads.c.moved_to == old_id, moved_to=new_id)


def _address_replies(db: Connection, thread_id: int, destination: Thread) -> None:
    """Sends what has not been posted yet to the new thread, and in a discussion to its request's lane."""
    unsent = select(effects.c.id, effects.c.arguments, tasks.c.lane).outerjoin(
        tasks, tasks.c.id == effects.c.task_id
    )
    for row in db.execute(
        unsent.where(effects.c.thread_id == thread_id, IS_REPLY, effects.c.state != EffectState.DONE)
    ).all():
        arguments = {**row.arguments, **address_of(destination.ref), "lane": row.lane}
        if arguments != row.arguments:
            update_row(db, effects, row.id, arguments=arguments, version=effects.c.version + 1)


def pair_up(stored: Sequence[Message], standing: Sequence[Message]) -> dict[str, Message]:
    """Maps the key of each stored text to the text that it has become. One that was deleted is left out.

    A move gives each text a new id, and keeps its author and its time.
    """
    standing_keys, stored_keys = {text.key for text in standing}, {text.key for text in stored}
    pairs = {text.key: text for text in standing if text.key in stored_keys}
    candidates = defaultdict[tuple[bool, int, datetime], list[Message]](list)
    for text in sorted(standing, key=lambda text: text.id):
        if text.key not in stored_keys:
            candidates[_authorship(text)].append(text)
    unpaired = sorted((text for text in stored if text.key not in standing_keys), key=lambda text: text.id)
    # Times count whole seconds, so one person can have several texts at the same time.
    for fits in (_has_the_same_words, _may_have_other_words):
        for text in (text for text in unpaired if text.key not in pairs):
            others = candidates[_authorship(text)]
            if twin := next((other for other in others if fits(text, other)), None):
                others.remove(twin)
                pairs[text.key] = twin
    return pairs


def _authorship(text: Message) -> tuple[bool, int, datetime]:
    return text.kind is Kind.OPENED, text.author.id, text.created_at


def _has_the_same_words(stored: Message, standing: Message) -> bool:
    return stored.body.split() == standing.body.split()


def _may_have_other_words(stored: Message, standing: Message) -> bool:
    """Says whether the stored words may differ: they are gone if it was ignored, and old if it was edited."""
    return not stored.body or standing.changed_at is not None or standing.kind is Kind.OPENED
