"""Keeps, lists, removes and releases notes for the operator."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass

from ghconv.app import open_app
from ghconv.domain.errors import DeniedError, GhconvError, UsageError
from ghconv.domain.people import OPERATOR
from ghconv.domain.threads import Repo, not_allowed
from ghconv.features.forgetting.revisions import Revisions
from ghconv.features.notes.note import NewNote, Note, note_text
from ghconv.features.notes.store import Notes
from ghconv.settings import Settings
from ghconv.store import open_store


@dataclass(frozen=True)
class RepoNote:
    repo: Repo
    note: Note

    @property
    def is_held_back(self) -> bool:
        return self.note.is_held_back_in(self.repo)


def typed_note(settings: Settings, text: str) -> NewNote:
    try:
        kept = note_text(text, settings.secrets())
    except DeniedError as error:
        raise UsageError(f"Nothing was changed, since {error}.") from None
    return NewNote(key=f"terminal:{uuid.uuid4()}", text=kept, author=OPERATOR.login)


async def listed(settings: Settings, name: str) -> list[RepoNote]:
    """Returns a repository's notes, oldest first. GitHub is asked, since it may have been made public."""
    async with open_app(settings, with_model=False, needs_handle=False) as app:
        repo = await app.github.repo(name)
        return [RepoNote(repo, note) for note in reversed(await Notes(app.database).of(repo.id))]


async def add(settings: Settings, name: str, text: str) -> RepoNote:
    if not settings.is_listed(name):
        raise UsageError(f"{not_allowed(name)}. Add it there first.")
    new = typed_note(settings, text)
    async with open_app(settings, with_model=False, needs_handle=False) as app:
        repo = await app.github.repo(name)
        return RepoNote(repo, await Notes(app.database).add(repo, new, None))


async def find(settings: Settings, note_id: int) -> RepoNote:
    with open_store(settings) as database:
        if found := await Notes(database).with_id(note_id):
            return RepoNote(*found)
    raise GhconvError(f"There is no note {note_id}. See `ghconv notes list REPO`.")


async def remove(settings: Settings, note_id: int) -> None:
    with open_store(settings) as database:
        await Notes(database).remove(note_id)
        await Revisions(database).scrub()


async def release(settings: Settings, ids: Collection[int]) -> None:
    with open_store(settings) as database:
        await Notes(database).release(ids)
