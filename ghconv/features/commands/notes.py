"""Runs `/remember` and `/notes`, and keeps the reason that is given with `/dismiss`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ghconv.access.access import Access
from ghconv.access.provenance import PRIVATE_AT_HOME
from ghconv.db.database import Database
from ghconv.domain.errors import DeniedError
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo, Thread
from ghconv.features.commands.report import Report
from ghconv.features.notes.note import NewNote, Note, note_text, quoted
from ghconv.features.notes.store import Notes
from ghconv.features.notes.telling import Notebook
from ghconv.features.reviews.findings import Finding
from ghconv.features.reviews.reasons import as_a_reason, remark_on
from ghconv.features.reviews.texts import some
from ghconv.text.marker import digest

_MOST_LISTED = 30
_NONE_YET = (
    "There are no notes for conversations in {repo}, and those for reviews are not listed here. To keep one, "
    "write `@{name} /remember` and then the note."
)
_HELD_BACK = (
    "I am holding back {notes} from when this repository was private. An admin can read them with "
    "`ghconv notes list {repo}`, and release them all with `@{name} /notes release`."
)


@dataclass(frozen=True)
class NoteCommands:
    database: Database
    access: Access
    notebook: Notebook
    task: Task
    subject: Thread
    """In an inbox, this is the pull request. Notes are for its repository."""
    report: Report

    async def remember(self, text: str) -> None:
        try:
            # What is said in an inbox is private, and no conversation in the other repository may have it.
            new = replace(self._new(text), for_reviews=self.subject.key != self.task.thread.key)
        except DeniedError as error:
            self.report.lines.append(f"I kept nothing, since {error}.")
        else:
            await self._keep(new)

    async def keep_reason(self, reason: str, dismissed: Sequence[Finding]) -> None:
        try:
            new = as_a_reason(self._new(reason), dismissed)
        except DeniedError as error:
            self.report.lines.append(f"I did not keep the reason, since {error}.")
        else:
            await self._keep(new, remark_on(dismissed))

    async def show(self) -> None:
        repo, name, store = await self._repo(), await self.access.bot.name(), Notes(self.database)
        while True:
            kept = await store.of(repo.id)
            held = [note for note in kept if note.is_held_back_in(repo)]
            open_ones = [note for note in kept if not (note.for_reviews or note.is_held_back_in(repo))]
            listed = open_ones[:_MOST_LISTED]
            if not await self.notebook.drop_deleted(listed, self.task):
                break
        await store.mark_read(self.task, listed)
        if any(note.private for note in listed):
            self.report.provenance |= PRIVATE_AT_HOME
        lines = "\n".join(map(_line, reversed(listed)))
        self.report.lines.append(lines or _NONE_YET.format(repo=repo.name, name=name))
        if older := len(open_ones) - len(listed):
            self.report.lines.append(f"`ghconv notes list {repo.name}` also shows {older} older.")
        if held:
            self.report.lines.append(
                _HELD_BACK.format(notes=some(len(held), "note"), repo=repo.name, name=name)
            )

    async def release(self) -> None:
        repo, store = await self._repo(), Notes(self.database)
        held = [note.id for note in await store.of(repo.id) if note.is_held_back_in(repo)]
        await store.release(held)
        released = f"I have released {some(len(held), 'note')} for {repo.name}."
        self.report.lines.append(released if held else f"No note for {repo.name} is held back.")

    def _new(self, text: str) -> NewNote:
        event = self.task.event
        assert event
        kept = note_text(text, self.access.live.current.secrets())
        return NewNote(
            key=f"{self.task.key}:{digest(kept)}",
            text=kept,
            author=self.task.principal.account.login,
            source=event.message.url or str(self.task.thread.ref),
            event_id=event.id,
        )

    async def _keep(self, new: NewNote, remark: str = "") -> None:
        repo = await self._repo()
        note = await Notes(self.database).add(repo, new, self.task)
        where = "reviews" if new.for_reviews else "turns and reviews"
        self.report.lines.append(
            f"Kept as note {note.id}, for later {where} in {repo.name}: {quoted(new.text)}{remark}"
        )

    async def _repo(self) -> Repo:
        return await self.access.github.repo(self.subject.repo.name)


def _line(note: Note) -> str:
    date = note.created_at.date()
    when = f"[{date}]({note.source})" if "://" in note.source else f"{date}, {note.source}"
    return f"- Note {note.id}: {quoted(note.text)} ({note.author}, {when})"
