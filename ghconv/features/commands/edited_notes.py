"""Works out what the notes from a comment say now that it has been edited."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from ghconv.access.access import Access
from ghconv.access.editors import other_editor
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import Message
from ghconv.features.commands.parsing import Command, ids_of, note_in, parse_comment
from ghconv.features.notes.note import note_text
from ghconv.features.notes.store import Notes
from ghconv.offloading import off_loop


async def notes_after_edit(database: Database, access: Access, edited: Message) -> dict[str, str]:
    """Maps the text of each note that stays to its new one. Only its author, as a member, can reword it."""
    if not (found := await Notes(database).source_of(edited.key)):
        return {}
    repo, body_before = found
    name, secrets = await access.bot.name(), access.live.current.secrets()
    before, after = [
        (await off_loop(parse_comment, body, name)).commands for body in (body_before, edited.body)
    ]
    # This renews the cached role. If GitHub cannot be asked, the old one stays, so that no note is lost.
    await access.roles.of(edited.author, repo, access.live.for_repo(repo.name), since=now())
    by_an_outsider = (await access.trust_in(repo, frozenset()).by_author(edited)).outside
    may_reword = not (by_an_outsider or other_editor(edited, (await access.editors.of([edited]))[edited.key]))
    return {old: new for old, new in paired(before, after, secrets).items() if may_reword or old == new}


def paired(before: Sequence[Command], after: Sequence[Command], secrets: Collection[str]) -> dict[str, str]:
    """Pairs the notes that are unchanged, and then the others in order, if as many have come as have gone."""
    old, new, pairs = _by_subject(before, secrets), _by_subject(after, secrets), dict[str, str]()
    for subject, texts in old.items():
        pairs |= {text: text for text in texts if text in new[subject]}
        gone = [text for text in texts if text not in new[subject]]
        come = [text for text in new[subject] if text not in texts]
        pairs |= zip(gone, come, strict=True) if len(gone) == len(come) else ()
    return pairs


def _by_subject(commands: Sequence[Command], secrets: Collection[str]) -> dict[tuple[str, ...], list[str]]:
    """A reason stays one only for the same findings, and never becomes a note for every turn."""
    found = defaultdict(list)
    for command in dict.fromkeys(commands):
        with suppress(DeniedError):
            text = note_text(note_in(command), secrets)
            found[command.name, *(ids_of(command) if command.name == "dismiss" else ())].append(text)
    return found
