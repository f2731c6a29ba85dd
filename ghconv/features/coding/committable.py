"""Judges whether changes may be committed. The tools that make them ask too, so no refusal is late."""

from collections.abc import Mapping, Sequence

from ghconv.access import commits
from ghconv.access.masks import has_a_mark
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import MEGABYTE, SUBMODULE, as_text
from ghconv.domain.names import shown_name, why_not_a_new_name
from ghconv.event_loop import off_loop
from ghconv.git.lfs import bypassing_lfs
from ghconv.git.trees import Change, GitEntry, Trees
from ghconv.settings import Settings
from ghconv.text.counts import first_few
from ghconv.text.redaction import redact
from ghconv.workspace.conflicts import Markers, has_markers_left, is_set_aside

_MOST_TOLD = 5
_LARGEST_READ = 5 * MEGABYTE
"""The model has seen no mask in a larger file that it has deleted."""


def why_refused(change: Change, settings: Settings) -> str | None:
    """Says why a change cannot be committed, going by its name and its kind of file."""
    for path in (change.old_path, change.path):
        if why := commits.why_closed(path, settings.closed_paths):
            return why
    if change.has_a_new_name and redact(change.path, settings.secrets()) != change.path:
        return f"the name {change.path} holds a secret, or what looks like one"
    if any(entry and entry.mode == SUBMODULE for entry in (change.old, change.new)):
        return f"{shown_name(change.old_path)} is a submodule, which cannot be changed"
    return why_not_a_new_name(change.path) if change.has_a_new_name else None


async def refusals(
    trees: Trees, tree: str, changes: Sequence[Change], settings: Settings
) -> dict[Change, str]:
    """Returns the changes that cannot be committed whatever their text, each with the reason."""
    refused = {change: why for change in changes if (why := why_refused(change, settings))}
    for change in await bypassing_lfs(trees, tree, [each for each in changes if each not in refused]):
        refused[change] = f"{shown_name(change.path)} belongs in Git LFS, where ghconv cannot store a file"
    return refused


async def check_changes(trees: Trees, tree: str, changes: Sequence[Change], settings: Settings) -> None:
    if refused := await refusals(trees, tree, changes, settings):
        raise DeniedError(next(iter(refused.values())))


async def without_refused(trees: Trees, before: str, after: str, settings: Settings) -> tuple[str, str]:
    """Undoes the changes that cannot be committed. Returns the tree, and what the model is told of them."""
    refused = await refusals(trees, after, await trees.changes(before, after, find_moves=True), settings)
    if not refused:
        return after, ""
    reasons = list(refused.values())
    told = "; ".join(reasons[:_MOST_TOLD])
    if len(reasons) > _MOST_TOLD:
        told += f"; and {len(reasons) - _MOST_TOLD} more"
    new_names: dict[str, GitEntry | None] = {change.path: None for change in refused}
    kept = await trees.with_entries(after, new_names | {change.old_path: change.old for change in refused})
    return kept, f"\nThese changes are undone: {told}."


async def check_texts(trees: Trees, changes: Sequence[Change], settings: Settings) -> None:
    """Raises if a file gains a secret or a mask. Text can move, so a mask may stand for another file's."""
    texts, before = await _texts_of(trees, changes), []
    written = [(c.path, texts.get(c.old, ""), texts[c.new]) for c in changes if c.has_new_content]
    if await off_loop(lambda: any(has_a_mark(new) for _, _, new in written)):
        sizes = await trees.sizes(change.old for change in changes)
        contents = await trees.contents(entry for entry, size in sizes.items() if size <= _LARGEST_READ)
        before = [as_text(content) for content in contents.values()]
    for path, old, new in written:
        await off_loop(commits.check_text, path, old, new, settings.secrets(), before)


async def check_resolved(trees: Trees, old: str, new: str, conflicts: Mapping[str, Markers] | None) -> None:
    """Raises if a marker is left of the conflicts that a merge or a cherry-pick has made since `old`."""
    if not conflicts:
        return
    changes = await trees.changes(old, new, find_moves=True)
    for name in (shown_name(change.path) for change in changes if change.new):
        if name in conflicts and is_set_aside(name):
            raise DeniedError(f"git has set {name} aside, since its name was taken. Move or delete it first")
    changes = [change for change in changes if change.has_new_content]
    texts, marked = await _texts_of(trees, changes), []
    for change in changes:
        own = conflicts.get(shown_name(change.path)) or conflicts.get(shown_name(change.old_path))
        if await off_loop(has_markers_left, texts.get(change.old, ""), texts[change.new], own):
            marked.append(shown_name(change.path))
    if marked:
        raise DeniedError(f"conflict markers are left in {first_few(marked)}. Edit them out first")


async def _texts_of(trees: Trees, changes: Sequence[Change]) -> dict[GitEntry | None, str]:
    """Reads both sides of each file whose content has changed."""
    entries = (entry for change in changes if change.has_new_content for entry in (change.old, change.new))
    return {entry: as_text(content) for entry, content in (await trees.contents(entries)).items()}
