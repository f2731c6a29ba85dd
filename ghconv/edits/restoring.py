"""Readies a backup for its restore: erases what was removed since, and tells threads what they lose."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, select

from ghconv.db.carrying import Carrier
from ghconv.db.database import Database
from ghconv.db.rows import AnyRow, find_effects, find_thread, has_row
from ghconv.db.tables import effects, events, notes, threads, work_trees
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import PostponedError
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Thread
from ghconv.edits.copies import Copies, holders_of
from ghconv.edits.forgetting import Forgetting
from ghconv.edits.notices import tell_thread
from ghconv.edits.revisions import Revisions
from ghconv.edits.sources import is_uncommitted
from ghconv.engine.effects import IS_WAITING

_WORK_IS_LOST = (
    "My store was restored from a backup. So I have lost what I did here after that and had not yet written "
    "to GitHub: uncommitted changes, and writes that waited for approval. Please ask me for them again."
)


def tell_of_lost_work(stores: Carrier) -> None:
    """Work cannot be carried over without the turns that say whose text it came from."""
    patches = set(stores.new.scalars(select(work_trees.c.patch)))
    losing = {
        tree["thread_id"]
        for tree in stores.rows(work_trees, work_trees.c.patch != b"")
        if tree["patch"] not in patches and is_uncommitted(stores.old, tree["patch"], tree["commit_key"])
    }
    for effect in find_effects(stores.old, IS_WAITING):
        if effect.state is EffectState.WAITING and not has_row(
            stores.new, effects, effects.c.key == effect.key
        ):
            losing.add(effect.thread_id)
    for thread in stores.rows(threads, threads.c.id.in_(losing)):
        tell_thread(stores.new, stores.copy(threads, thread)["id"], _WORK_IS_LOST, cause=now())


async def erase_again(replaced: Database, backup: Database, forgetting: Forgetting) -> None:
    """The store that is replaced says what stands, so GitHub need not be asked."""
    by_id = {row.id: row for row in await replaced.read(_threads)}
    by_place = {(row.repo_id, row.number): row for row in by_id.values()}
    for earlier in await backup.read(_threads):
        if (same := by_place.get((earlier.repo_id, earlier.number))) is None:
            continue
        later = by_id.get(same.moved_to, same)
        if _is_after(later.forgotten_at, earlier.forgotten_at):
            await forgetting.erase(earlier.id, None)
        # The texts of a thread that has moved have other keys now. Its next turn compares them with GitHub.
        elif later is same and _is_after(later.removed_at, earlier.removed_at):
            thread = await replaced.read(partial(find_thread, thread_id=later.id))
            await _remove_again(replaced, backup, thread, later.removed_at)


async def _remove_again(replaced: Database, backup: Database, thread: Thread, at: datetime) -> None:
    for key in {copy.key for copy in await Copies(backup).of(thread)}:
        holders = partial(holders_of, thread=thread, key=key)
        then = {holder.text for holder in await backup.read(holders)}
        kept = [holder.text for holder in await replaced.read(holders)]
        if then <= set(kept):
            continue
        notes_then, notes_now = [
            await store.read(partial(_notes_from, key=key)) for store in (backup, replaced)
        ]
        new_texts = {text: notes_now.get(note, "") for note, text in notes_then.items()}
        with suppress(PostponedError):  # The turn that must end first follows the edit itself.
            await Revisions(backup).revise(thread, key, _as_it_stands(thread, key, kept), new_texts, at, None)


def _as_it_stands(thread: Thread, key: str, kept: list[str]) -> Message | None:
    """The fullest copy that is left of a text is all that is known to stand."""
    kind, _, number = key.partition(":")
    opening = Message(
        thread=thread, kind=Kind.OPENED, id=0, author=GHOST, body=thread.body, created_at=thread.updated_at
    )
    if kind == Kind.OPENED:
        return opening
    return replace(opening, kind=Kind(kind), id=int(number), body=max(kept, key=len)) if kept else None


def _threads(db: Connection) -> list[AnyRow]:
    names = ("id", "repo_id", "number", "moved_to", "forgotten_at", "removed_at")
    return list(db.execute(select(*(threads.c[name] for name in names))))


def _notes_from(db: Connection, key: str) -> dict[str, str]:
    return dict(db.execute(select(notes.c.key, notes.c.text).join(events).where(events.c.key == key)).all())


def _is_after(moment: datetime | None, other: datetime | None) -> bool:
    return moment is not None and (other is None or moment > other)
