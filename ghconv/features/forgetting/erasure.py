"""Erases removed text from the sessions that had read it.

The turn that read it and the later ones leave their session whole, since a model can repeat a text in any
part of its work. The next turn is told the thread as it stands on GitHub. What the session has made stays,
and loses only what it has surely taken from that text."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, delete, func, select

from ghconv.db.rows import (
    IS_A_NOTE,
    IS_REPLY,
    AnyRow,
    Condition,
    find_tasks,
    to_effect,
    update_row,
    update_rows,
)
from ghconv.db.tables import (
    effects,
    findings,
    jobs,
    notes,
    readings,
    reviews,
    rounds,
    steps,
    tasks,
    threads,
    turns,
    work_trees,
)
from ghconv.domain.effects import Effect, Purpose
from ghconv.domain.names import shown_name
from ghconv.domain.tasks import TaskState
from ghconv.engine.effects import announce_end
from ghconv.engine.posts import Reply, tell_thread
from ghconv.engine.transitions import give_up_effect, move_task
from ghconv.engine.upkeep import Upkeep, latest_upkeep, queue_upkeep, status_key
from ghconv.features.forgetting.copies import Holder
from ghconv.features.forgetting.patches import IsNew, masked_patch
from ghconv.features.forgetting.removal import Removed, removed_from
from ghconv.features.forgetting.sources import (
    Reading,
    added_since,
    code_read,
    from_elsewhere,
    protect_copied_code,
    work_trees_of,
)
from ghconv.text.code import code_span
from ghconv.text.marker import marker_in
from ghconv.text.redaction import REDACTED, masked_strings
from ghconv.workspace.store import additions_of, discard_folders, is_uncommitted

_TAKEN_OUT = (
    "Text that I had read was removed or forgotten, so I have taken out what I had copied from it: whatever "
    "looked like a secret, or was quoted at length. All else stays."
)
_STILL_ON_GITHUB = (
    "What I have already posted or committed is unchanged on GitHub, also a comment that showed an approval. "
    "Delete any that repeats the text, and change a secret that was in it."
)
_MOST_NAMED = 20
_IN_FILES = (
    f"It is gone from my uncommitted changes to {{files}}. In a text file, `{REDACTED}` stands in its place. "
    "A binary file that held it is as it was before I changed it."
)
_WITHDRAWN = "`{tool}` is withdrawn, since {why}. Ask me for it again, and approve it anew."


class Loss(NamedTuple):
    """Says what a text has lost since a task read it."""

    reading: Reading
    removed: Removed


def loss_of(copy: Holder, standing: str) -> Loss:
    """Works out what a copy has lost, given what still stands of its text."""
    assert copy.task_id and copy.read_at
    removed = removed_from(copy.text, standing)
    if copy.table is effects:
        # The agent's words are nobody's to take back. A reply is deleted to tidy up, or for a secret in it.
        removed = Removed(removed.secrets)
    elif marker_in(copy.text):  # Any other post of ours is rewritten by code.
        removed = Removed()
    return Loss(Reading(copy.task_id, copy.read_at), removed)


def erase_from_sessions(db: Connection, readers: Collection[int], losses: Iterable[Loss]) -> None:
    """Drops the turns of the tasks that are `readers`, and masks what their sessions took from lost text.

    The stored copies of that text must be gone already.
    """
    in_order = sorted((loss for loss in losses if loss.removed), key=lambda loss: loss.reading.at)
    task_ids = {*readers, *(loss.reading.task_id for loss in in_order)}
    sessions = defaultdict[int, set[int]](set)
    for task in db.execute(select(tasks.c.id, tasks.c.thread_id).where(tasks.c.id.in_(task_ids))):
        sessions[task.thread_id].add(task.id)
    for thread_id, own in sessions.items():
        own_losses = [loss for loss in in_order if loss.reading.task_id in own]
        _erase_from_session(db, thread_id, own.intersection(readers), own_losses)


def _erase_from_session(db: Connection, thread_id: int, readers: set[int], losses: list[Loss]) -> None:
    code = code_read(db, thread_id)
    if readers:
        protect_copied_code(db, thread_id, code)
        _drop_turns(db, thread_id, readers)
    handled, changes = Removed(), list[str]()
    for reading, removed in losses:
        if first_read_here := removed - handled:
            taken = first_read_here - from_elsewhere(db, thread_id, first_read_here, reading, code)
            if taken:
                changes += _mask_work(db, thread_id, taken, reading)
            handled |= removed
    if readers or changes:
        discard_folders(db, thread_id)
    if changes:
        # A turn that is running holds the work tree as it was, and would store that again.
        _restart_turns(db, tasks.c.thread_id == thread_id)
        listed = "\n".join(f"- {change}" for change in dict.fromkeys(changes))
        notice = f"{_TAKEN_OUT}\n\n{listed}\n\n{_STILL_ON_GITHUB}"
        tell_thread(db, thread_id, notice, cause=losses[0].reading.at)


def _drop_turns(db: Connection, thread_id: int, readers: Collection[int]) -> None:
    """Drops these tasks' turns and all after them. Their replies are told to the agent again."""
    here = turns.c.thread_id == thread_id
    position = db.scalar(select(func.min(turns.c.position)).where(here, turns.c.task_id.in_(readers)))
    gone, running = turns.c.task_id.in_(readers), [tasks.c.id.in_(readers)]
    if position is not None:  # It is in the history, so every turn since has had it.
        gone, running = (turns.c.position >= position) | turns.c.position.is_(None), []
        summarised = (threads.c.id == thread_id, threads.c.summary_to >= position)
        update_rows(db, threads, *summarised, summary=None, summary_to=0)
    dropped = list(db.scalars(select(turns.c.task_id).where(here, gone)))
    db.execute(delete(turns).where(turns.c.task_id.in_(dropped)))
    replies = (effects.c.task_id.in_(dropped), IS_REPLY, effects.c.tool == Purpose.REPLY)
    update_rows(db, effects, *replies, retell=True)
    update_rows(db, reviews, reviews.c.task_id.in_(readers), transcript=None)
    _restart_turns(db, tasks.c.thread_id == thread_id, *running)


def _restart_turns(db: Connection, *which: Condition) -> None:
    for task in find_tasks(db, tasks.c.state == TaskState.RUNNING, *which):
        move_task(db, task, TaskState.QUEUED, "begins again, since text that it had read was removed")


@dataclass(frozen=True)
class _Mask:
    """What a kind of effect is given in order to mask its own arguments."""

    removed: Removed
    is_new: IsNew

    def value(self, value: Any) -> Any:
        return masked_strings(value, self.removed.masked)

    def patch(self, patch: str) -> str:
        return masked_patch(patch, self.removed, self.is_new)[0]


def _mask_work(db: Connection, thread_id: int, removed: Removed, reading: Reading) -> list[str]:
    """Takes removed text out of what a session has made since it read that text.

    Returns a sentence for the thread about each thing that a person has lost. None repeats the text.
    """
    later = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.id >= reading.task_id)
    # An error can quote a prompt, and a turn can have been told a reply of ours that quotes the text.
    _mask_column(db, steps.c.detail, steps.c.task_id.in_(later), removed)
    _mask_column(db, tasks.c.error, tasks.c.id.in_(later.correlate(None)), removed)
    is_ours = readings.c.text.contains("<!-- ghconv:")
    _mask_column(db, readings.c.text, readings.c.task_id.in_(later) & is_ours, removed)
    _mask_jobs(db, rounds.c.task_id.in_(later), removed)
    trees = work_trees_of(db, thread_id)
    additions = {key: at for tree in trees for key, at in (tree.additions or {}).items()}
    is_new = added_since(reading.at, additions)
    return [
        *_mask_files(db, trees, removed, is_new),
        *_mask_writes(db, thread_id, removed, reading, is_new),
        *_mask_notes(db, thread_id, removed, reading),
        *_mask_findings(db, findings.c.task_id.in_(later), removed),
    ]


def _mask_jobs(db: Connection, which_rounds: Condition, removed: Removed) -> None:
    """Masks what some rounds have given their jobs' comments to show, and has those rewritten."""
    their_jobs = jobs.c.id.in_(select(rounds.c.job_id).where(which_rounds))
    _mask_column(db, rounds.c.summary, which_rounds, removed)
    _mask_column(db, jobs.c.plan, their_jobs, removed)
    for task in find_tasks(db, tasks.c.id.in_(select(jobs.c.task_id).where(their_jobs))):
        if shown := latest_upkeep(db, status_key(task.key), task.thread_id):
            assert isinstance(shown.operation, Upkeep)
            queue_upkeep(db, status_key(task.key), shown.operation, task.thread_id)


def _mask_files(db: Connection, trees: Sequence[AnyRow], removed: Removed, is_new: IsNew) -> Iterator[str]:
    for tree in trees:
        patch, names = _masked_bytes(tree.patch, removed, is_new)
        if not names:
            continue
        changes = {"patch": patch, "additions": additions_of(patch, tree.additions)}
        update_rows(db, work_trees, work_trees.c.folder == tree.folder, **changes)
        if not is_uncommitted(db, tree._mapping):
            continue  # All of it is on GitHub, and the work tree goes on from there.
        # Its repository may have been made public, and a name can come from a private one.
        may_name = not db.scalar(select(threads.c.confidential).where(threads.c.id == tree.thread_id))
        named = ", ".join(code_span(shown_name(name)) for name in names[:_MOST_NAMED])
        if not may_name or len(names) > _MOST_NAMED:
            named = f"{len(names)} of the files"
        yield _IN_FILES.format(files=named)


def _mask_writes(
    db: Connection, thread_id: int, removed: Removed, reading: Reading, is_new: IsNew
) -> Iterator[str]:
    by_the_model = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.attempts > 0)
    since = select(effects).where(effects.c.task_id.in_(by_the_model), effects.c.created_at >= reading.at)
    mask, withdrawn = _Mask(removed, is_new), dict[str | None, Effect]()
    for row in db.execute(since.order_by(effects.c.position)).all():
        effect = to_effect(db, row)
        clean, result = effect.operation.masked(row.arguments, mask), mask.value(row.result)
        update_row(db, effects, row.id, arguments=clean, result=result)
        # A reply goes out masked. Any other write would no longer be what was asked for.
        if effect.state.settled or row.kind == Reply.KIND:
            continue
        if earlier := withdrawn.get(effect.operation.follows):
            why = f"its {earlier.operation.NOUN} is withdrawn"
        elif clean != row.arguments:
            why = "it repeated text that was removed"
        else:
            continue
        announce_end(db, effect)
        give_up_effect(db, effect, why, result=result)
        withdrawn[effect.key] = effect
        if effect.waits_because:  # Any other belongs to a turn, which begins again and is told of it.
            yield effect.with_doubt(_WITHDRAWN.format(tool=effect.tool, why=why))


def _mask_notes(db: Connection, thread_id: int, removed: Removed, reading: Reading) -> Iterator[str]:
    own = select(tasks.c.id).where(tasks.c.thread_id == thread_id)
    since = select(notes).where(notes.c.task_id.in_(own), notes.c.created_at >= reading.at, IS_A_NOTE)
    for note in db.execute(since).all():
        text, about = removed.masked(note.text) if note.by_model else note.text, removed.masked(note.about)
        if (text, about) != (note.text, note.about):
            update_row(db, notes, note.id, text=text, about=about)
            yield f"Note {note.id} has `{REDACTED}` in its place."


def _mask_findings(db: Connection, which: Condition, removed: Removed) -> Iterator[str]:
    for row in db.execute(select(findings).where(which)).all():
        stored = {"body": row.body, "suggestion": row.suggestion, "proof": row.proof}
        clean: dict[str, Any] = {"body": removed.masked(row.body)}
        # One click would commit the mask in a suggestion, and evidence that was altered is none.
        for name in ("suggestion", "proof"):
            is_intact = masked_strings(stored[name], removed.masked) == stored[name]
            clean[name] = stored[name] if is_intact else None
        if clean != stored:
            update_rows(db, findings, findings.c.thread_id == row.thread_id, findings.c.id == row.id, **clean)
            if row.state == "held":
                yield f"Finding {row.id} has lost the part that repeated it."


def _masked_bytes(patch: bytes, removed: Removed, is_new: IsNew) -> tuple[bytes, list[str]]:
    text, names = masked_patch(patch.decode(errors="surrogateescape"), removed, is_new)
    return text.encode(errors="surrogateescape"), names


def _mask_column(db: Connection, column: Column[Any], where: Condition, removed: Removed) -> None:
    for text in db.scalars(select(column).where(where, column.is_not(None)).distinct()).all():
        if (clean := removed.masked(text)) != text:
            update_rows(db, column.table, where, column == text, **{column.name: clean})
