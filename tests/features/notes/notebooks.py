"""Reads a repository's notes as the store has them, and as a turn or a review is told them."""

from ghconv.domain.pulls import FileDiff
from ghconv.engine.outcomes import Done
from ghconv.engine.tasks import Tasks
from ghconv.features.notes.notebook import Notebook, attachment_of
from ghconv.features.notes.store import Notes

FACT = "Releases are cut from quokkabranch."
ROOM = 100_000


def kept(parts):
    """Returns the notes, newest first."""
    return parts.run(Notes(parts.app.database).of(parts.repo.id))


def texts(parts):
    return [note.text for note in kept(parts)]


def told_to_a_turn(parts, request="hello", thread=None):
    return _as_text(
        parts.run(Notebook(parts.app.services).for_a_turn(parts.thread(thread), request, ROOM, None))
    )


def told_to_a_review(parts, patch="+x = 1"):
    task = parts.task(thread=parts.github.open(parts.repo, "bob", "Another"))
    file = FileDiff(path="new.py", status="added", additions=1, deletions=0, patch=patch, truncated=False)
    notes = parts.run(Notebook(parts.app.services).for_a_review(task.thread, [file], ROOM, task))
    parts.run(Tasks(parts.app.database).finish(task, Done(), None))
    return _as_text(notes)


def _as_text(notes):
    return "\n".join(attachment_of(note).text for note in notes)


def prompt_of(team, thread=None, request="hello"):
    """Returns all that the model reads in a journey's turn, by default in a new thread."""
    team.model.script = lambda _: "Hello."
    team.ask("bob", f"@helper {request}", thread or team.github.open(team.repo, "bob", "Another"))
    return team.model.prompts[-1].text
