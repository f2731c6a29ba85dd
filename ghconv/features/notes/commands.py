"""Runs `/remember` and `/notes`, and works out what a comment's notes say once it has been edited."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from ghconv.access.provenance import PRIVATE_AT_HOME
from ghconv.access.trust import other_editor
from ghconv.domain.clock import now
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import Message
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.parser import parse_comment
from ghconv.features.commands.table import Command, SlashCommand, Syntax
from ghconv.features.feature import Services
from ghconv.features.notes.note import NewNote, Note, note_text, quoted
from ghconv.features.notes.notebook import Notebook
from ghconv.features.notes.store import Notes
from ghconv.text.counts import some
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
_NOTES_TAKES_NO_MORE = (
    "I did nothing, since a comment can only say `/notes` or `/notes release`. To remove a note, delete its "
    "comment. `ghconv notes` in the terminal can remove or release one by its id."
)


def note_of(call: Invocation) -> NewNote:
    """Makes a note of a command's text. Raises `DeniedError` if that may not be kept as one."""
    assert call.task.event
    text = note_text(call.command.text, call.services.live.current.secrets())
    return NewNote(
        key=f"{call.task.key}:{digest(text)}",
        text=text,
        author=call.login,
        source=call.comment.url or str(call.task.thread.ref),
        event_id=call.task.event.id,
    )


async def keep_note(call: Invocation, new: NewNote) -> None:
    """Keeps a note in the repository that the command is about, and says so."""
    repo = await _repo_of(call)
    note = await Notes(call.services.database).add(repo, new, call.task)
    where = "reviews" if new.for_reviews else "turns and reviews"
    call.say(f"Kept as note {note.id}, for later {where} in {repo.name}: {quoted(new.text)}")


async def _repo_of(call: Invocation) -> Repo:
    return await call.services.github.repo((await call.subject()).thread.repo.name)


async def _remember(call: Invocation) -> None:
    try:
        new = note_of(call)
    except DeniedError as error:
        call.say(f"I kept nothing, since {error}.")
        return
    # What is said in an inbox is private, and no conversation in the other repository may have it.
    is_in_an_inbox = (await call.subject()).thread.key != call.task.thread.key
    await keep_note(call, replace(new, for_reviews=is_in_an_inbox))


async def _notes(call: Invocation) -> None:
    repo = await _repo_of(call)
    if call.command.has_admins_word:
        await _release(call, repo)
    else:
        await _list(call, repo)


async def _list(call: Invocation, repo: Repo) -> None:
    services = call.services
    store, notebook = Notes(services.database), Notebook(services)
    while True:
        kept = await store.of(repo.id)
        open_ones = [note for note in kept if not (note.for_reviews or note.is_held_back_in(repo))]
        listed = open_ones[:_MOST_LISTED]
        if not await notebook.drop_deleted(listed, call.task):
            break
    await store.mark_read(call.task, listed)
    if any(note.private for note in listed):
        call.report.provenance |= PRIVATE_AT_HOME
    name = await services.access.bot.name()
    call.say("\n".join(map(_line, reversed(listed))) or _NONE_YET.format(repo=repo.name, name=name))
    if older := len(open_ones) - len(listed):
        call.say(f"`ghconv notes list {repo.name}` also shows {older} older.")
    if held := [note for note in kept if note.is_held_back_in(repo)]:
        call.say(_HELD_BACK.format(notes=some(len(held), "note"), repo=repo.name, name=name))


def _line(note: Note) -> str:
    date = note.created_at.date()
    when = f"[{date}]({note.source})" if "://" in note.source else f"{date}, {note.source}"
    return f"- Note {note.id}: {quoted(note.text)} ({note.author}, {when})"


async def _release(call: Invocation, repo: Repo) -> None:
    store = Notes(call.services.database)
    if held := [note.id for note in await store.of(repo.id) if note.is_held_back_in(repo)]:
        await store.release(held)
        call.say(f"I have released {some(len(held), 'note')} for {repo.name}.")
    else:
        call.say(f"No note for {repo.name} is held back.")


COMMANDS = [
    SlashCommand(
        name="remember",
        run=_remember,
        does="Keeps a note for every later thread in this repository; lists them",
        usage=["/remember TEXT", "/notes"],
        syntax=Syntax(text="any"),
        follows_subject=True,
        restore=_remember,
    ),
    SlashCommand(
        name="notes",
        run=_notes,
        does="",
        syntax=Syntax(
            admins_word="release",
            lookalike=r"\A(?:remove|delete|forget)[\s#0-9,.]+\Z",
            hint=_NOTES_TAKES_NO_MORE,
        ),
        follows_subject=True,
    ),
]


async def notes_after_edit(services: Services, edited: Message) -> dict[str, str]:
    """Maps the text of each note that stays to its new one. Only its author, as a member, can reword it."""
    if not (found := await Notes(services.database).source_of(edited.key)):
        return {}
    repo, body_before = found
    access, name = services.access, await services.access.bot.name()
    before = await off_loop(parse_comment, body_before, name, services.commands)
    after = await off_loop(parse_comment, edited.body, name, services.commands)
    pairs = pair_notes(before.commands, after.commands, services.live.current.secrets())
    # This renews the cached role. If GitHub cannot be asked, the old one stays, so that no note is lost.
    await access.roles.of(edited.author, repo, services.live.for_repo(repo.name), since=now())
    by_an_outsider = (await access.trust_in(repo, frozenset()).by_author(edited)).outside
    if by_an_outsider or other_editor(edited, (await access.editors.of([edited]))[edited.key]):
        return {old: new for old, new in pairs.items() if old == new}
    return pairs


def pair_notes(
    before: Sequence[Command], after: Sequence[Command], secrets: Collection[str]
) -> dict[str, str]:
    """Pairs the notes that are unchanged, and then the others in order, if as many have come as have gone."""
    old, new = _by_subject(before, secrets), _by_subject(after, secrets)
    pairs: dict[str, str] = {}
    for subject, texts in old.items():
        pairs |= {text: text for text in texts if text in new[subject]}
        gone = [text for text in texts if text not in new[subject]]
        come = [text for text in new[subject] if text not in texts]
        if len(gone) == len(come):
            pairs |= zip(gone, come, strict=True)
    return pairs


def _by_subject(commands: Sequence[Command], secrets: Collection[str]) -> dict[tuple[str, ...], list[str]]:
    """Groups notes by their command and its ids, so that a reason never becomes a note for every turn."""
    found = defaultdict(list)
    for command in dict.fromkeys(commands):
        with suppress(DeniedError):
            text = note_text(command.text, secrets)
            found[command.name, *command.ids].append(text)
    return found
