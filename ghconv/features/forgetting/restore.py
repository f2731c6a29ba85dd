"""Readies a backup for its restore: erases what was removed since, and tells threads what they lose."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from sqlalchemy import Connection, select

from ghconv.db.backups import Carrier
from ghconv.db.database import Database
from ghconv.db.rows import IS_REPLY, AnyRow, find_effects, find_thread, has_row
from ghconv.db.tables import effects, events, notes, tasks, threads, work_trees
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import PostponedError
from ghconv.domain.messages import Kind, Message, comment_with_key
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Thread
from ghconv.engine.effects import IS_WAITING, UNDER_WAY
from ghconv.engine.posts import tell_thread
from ghconv.features.forgetting.copies import Copies, holders_of
from ghconv.features.forgetting.revisions import Revisions
from ghconv.features.forgetting.sessions import Forgetting
from ghconv.workspace.store import is_uncommitted

_WORK_IS_LOST = (
    "My store was restored from a backup. So I have lost what I did here after that and had not yet written "
    "to GitHub: uncommitted changes, and writes that waited for approval. Please ask me for them again."
)


def tell_of_lost_work(stores: Carrier) -> None:
    """Tells each thread that the restore costs uncommitted changes or a write that waits.

    Such work cannot be carried over without the turns that say whose text it came from.
    """
    for unsent_notice in stores.rows(effects, IS_REPLY, effects.c.task_id.is_(None), UNDER_WAY):
        stores.copy(effects, unsent_notice)
    patches = set(stores.new.scalars(select(work_trees.c.patch)))
    losing = {
        tree["thread_id"]
        for tree in stores.rows(work_trees, work_trees.c.patch != b"")
        if tree["patch"] not in patches and is_uncommitted(stores.old, tree)
    }
    for effect in find_effects(stores.old, IS_WAITING):
        is_in_the_backup = has_row(stores.new, effects, effects.c.key == effect.key)
        if effect.state is EffectState.WAITING and not is_in_the_backup:
            losing.add(effect.thread_id)
    for thread in stores.rows(threads, threads.c.id.in_(losing)):
        tell_thread(stores.new, stores.copy(threads, thread)["id"], _WORK_IS_LOST, cause=now())


async def erase_again(replaced: Database, backup: Database, forgetting: Forgetting) -> None:
    """Erases from a backup what was removed since. The store that it replaces says what stands."""
    by_id = {row.id: row for row in await replaced.read(_threads)}
    by_place = {(row.repo_id, row.number): by_id.get(row.moved_to, row) for row in by_id.values()}
    for then in await backup.read(_threads):
        if (since := by_place.get((then.repo_id, then.number))) is None:
            continue
        if _is_after(since.forgotten_at, then.forgotten_at):
            await forgetting.erase(then.id, None)
        elif _is_after(since.removed_at, then.removed_at):
            old, new = await _Session.of(backup, then.id), await _Session.of(replaced, since.id)
            for key, new_key in (await _keys_in_both(old, new)).items():
                await _remove_again(old, key, new, new_key, since.removed_at)


@dataclass(frozen=True)
class _Session:
    """Holds a session as one of the two stores has it."""

    store: Database
    thread_id: int
    thread: Thread

    @classmethod
    async def of(cls, store: Database, thread_id: int) -> Self:
        return cls(store, thread_id, await store.read(lambda db: find_thread(db, thread_id)))

    async def copies(self, key: str) -> set[str]:
        return {holder.text for holder in await self.store.read(lambda db: holders_of(db, self.thread, key))}

    async def notes(self, key: str) -> dict[str, str]:
        """Returns the texts of the notes that came from a comment, by their keys."""
        found = select(notes.c.key, notes.c.text).join(events).where(events.c.key == key)
        return dict(await self.store.read(lambda db: db.execute(found).all()))

    async def requests(self) -> dict[str, str]:
        """Returns the key of each task's event, by the task's key."""
        found = select(tasks.c.key, events.c.key).join(events).where(tasks.c.thread_id == self.thread_id)
        return dict(await self.store.read(lambda db: db.execute(found).all()))


async def _keys_in_both(old: _Session, new: _Session) -> dict[str, str]:
    """Maps the key of each text in the old session to its key in the new one.

    After a move, only requests can be found again. The next turn compares the rest with GitHub.
    """
    keys = {copy.key for copy in await Copies(old.store).of(old.thread)}
    if old.thread.key == new.thread.key:
        return {key: key for key in keys}
    before, after = await old.requests(), await new.requests()
    return {key: after[task] for task, key in before.items() if key in keys and task in after}


async def _remove_again(old: _Session, key: str, new: _Session, new_key: str, at: datetime) -> None:
    kept = await new.copies(new_key)
    if await old.copies(key) <= kept:
        return
    notes_now = await new.notes(new_key)
    new_texts = {text: notes_now.get(note, "") for note, text in (await old.notes(key)).items()}
    current = _as_it_stands(new.thread, key, kept)
    with suppress(PostponedError):  # The turn that must end first follows the edit itself.
        await Revisions(old.store).revise(old.thread, key, current, new_texts, at, None)


def _as_it_stands(thread: Thread, key: str, kept: set[str]) -> Message | None:
    """Makes up a text from the fullest copy that is left, which is all that is known to stand."""
    opening = Message(
        thread=thread, kind=Kind.OPENED, id=0, author=GHOST, body=thread.body, created_at=thread.updated_at
    )
    if (comment := comment_with_key(key)) is None:
        return opening
    return replace(opening, kind=comment.kind, id=comment.id, body=max(kept, key=len)) if kept else None


def _threads(db: Connection) -> list[AnyRow]:
    names = ("id", "repo_id", "number", "moved_to", "forgotten_at", "removed_at")
    return list(db.execute(select(*(threads.c[name] for name in names))))


def _is_after(moment: datetime | None, other: datetime | None) -> bool:
    return moment is not None and (other is None or moment > other)
