"""Defines `notes`, which lists and changes what the agent keeps in mind for a repository."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, RepoArg, Yes
from ghconv.domain.errors import GhconvError

if TYPE_CHECKING:
    from ghconv.ops.notes import RepoNote

app = Typer(rich_markup_mode=None, no_args_is_help=True, help="Facts and rules that the agent keeps in mind.")

_FROM_THE_LIST = "From `ghconv notes list`."


@app.command("list")
def list_notes(repo: RepoArg, as_json: Json = False, config: Config = None) -> None:
    """List a repository's notes, oldest first, with the reasons for dismissals.

    \b
    Examples:
      ghconv notes list acme/widgets
    """
    settings = options.load(config)
    name = options.repo_name(repo, settings)
    from ghconv.ops import notes

    found = options.run(notes.listed(settings, name))
    if as_json:
        output.print_json([*map(_json, found)])
        return
    rows = map(_row, found)
    headings = ("id", "repo", "text", "author", "source", "date", "reaches")
    output.print_table(headings, rows, if_empty=f"There are no notes for {name}.")


@app.command()
def add(
    repo: RepoArg,
    text: Annotated[str, Argument(metavar="TEXT", help="A short fact or rule, in quotation marks.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Keep a note for every later turn and review in a repository.

    The agent may repeat it in any thread there, so in a public repository it is public.

    \b
    Examples:
      ghconv notes add acme/widgets "We support Python 3.11 and later."
    """
    settings = options.load(config)
    name = options.repo_name(repo, settings)
    from ghconv.ops import notes

    kept = options.run(notes.add(settings, name, text))
    if as_json:
        output.print_json(_json(kept))
    else:
        output.notice(f"Kept as note {kept.note.id} for {kept.repo.name}: {kept.note.text}")


@app.command()
def remove(
    note_id: Annotated[int, Argument(metavar="ID", help=_FROM_THE_LIST)],
    yes: Yes = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Remove a note. No later turn is told it.

    \b
    Examples:
      ghconv notes remove 3
    """
    settings = options.load(config)
    from ghconv.ops import notes

    found = options.run(notes.find(settings, note_id))
    output.confirm(f'Remove the note "{output.one_line(found.note.text)}"?', yes=yes)
    options.run(notes.remove(settings, note_id))
    if as_json:
        output.print_json(_json(found))
    else:
        output.notice(f"Removed note {note_id}.")


@app.command()
def release(
    repo: RepoArg,
    ids: Annotated[
        list[int] | None, Argument(metavar="[ID]...", help=f"{_FROM_THE_LIST} By default, all.")
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Let a repository that was made public have the notes from when it was private.

    \b
    Examples:
      ghconv notes release acme/widgets
      ghconv notes release acme/widgets 3 4
    """
    settings = options.load(config)
    name = options.repo_name(repo, settings)
    from ghconv.ops import notes

    held = {kept.note.id for kept in options.run(notes.listed(settings, name)) if kept.is_held_back}
    if missing := set(ids or ()) - held:
        raise GhconvError(f"Note {min(missing)} is not held back in {name}. See `ghconv notes list {name}`.")
    if chosen := sorted(set(ids or held)):
        output.confirm(f"Let the agent repeat {len(chosen)} of these notes in public?", yes=yes)
        options.run(notes.release(settings, chosen))
    if as_json:
        output.print_json({"released": chosen})
    elif chosen:
        output.notice(f"Notes released: {', '.join(map(str, chosen))}.")
    else:
        output.notice(f"No note for {name} is held back.")


def _row(kept: "RepoNote") -> tuple[object, ...]:
    note = kept.note
    reach = "reviews" if note.for_reviews else "all"
    if kept.is_held_back:
        reach = "held back"
    return note.id, kept.repo.name, note.text, note.author, note.source, note.created_at, reach


def _json(kept: "RepoNote") -> dict[str, Any]:
    fields = ("text", "author", "source", "created_at", "about", "by_model", "for_reviews")
    facts = {name: getattr(kept.note, name) for name in fields}
    return {"id": kept.note.id, "repo": kept.repo.name, **facts, "held_back": kept.is_held_back}
