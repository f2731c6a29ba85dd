"""These tools bring other commits into the work tree, and leave any conflicts there for the agent to edit."""

from collections.abc import Mapping
from dataclasses import replace

from ghconv.access.commits import without_claims
from ghconv.access.provenance import Provenance
from ghconv.agent.guidance import meet_files
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, tool
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import as_text
from ghconv.domain.names import is_utf8, shown_name
from ghconv.domain.series import Merge
from ghconv.event_loop import off_loop
from ghconv.features.coding.bases import base_holding, check_brought
from ghconv.features.coding.committable import check_resolved, without_refused
from ghconv.features.coding.files import OpenTree, in_work_tree
from ghconv.features.coding.runs import named
from ghconv.git.merges import Merged, merged, picked
from ghconv.git.program import EMPTY_TREE
from ghconv.git.trees import CommitText
from ghconv.text.redaction import redact_lines
from ghconv.workspace.conflicts import marked_places, own_markers
from ghconv.workspace.edits import as_shown
from ghconv.workspace.origins import Origin
from ghconv.workspace.worktree import check_size

_LONGEST_MESSAGE, _LONGEST_NAME = 1000, 100


@tool(edits=True)
@in_work_tree
async def git_merge(here: OpenTree, ref: str) -> Classified:
    """Merge `ref` into the work tree. Use it in place of a rebase, and say so: you never force-push."""
    work = here.work
    if work.open_merge or not work.is_all_in(work.waiting):
        raise DeniedError("the work tree has changes. Commit them first, or drop them with checkout")
    if work.saved.merge:
        raise DeniedError(f"the merge of {work.saved.merge.name} waits. Another can follow once it is pushed")
    source, mirror = await _source(here, ref), work.origins.mirror
    fork_point = await mirror.merge_base(work.origin.commit, source.commit)
    if fork_point == source.commit:
        return Classified(f"There is nothing to merge: the work tree has all of {ref} already.")
    trees, head = await here.trees(), await work.commit_after(work.commits)
    result, base = await merged(trees, head, source.commit), await base_holding(here, source.commit)
    await check_brought(here, head, source.commit, result, base)
    if base is None:  # All that it brings will be shown.
        await check_size(trees, await trees.changes(head, result.tree, find_moves=True))
    told = f"Merged {ref} at {source.commit[:10]}, {_state_of(result)} The next github_commit is the merge."
    merge = Merge(commit=source.commit, name=ref.strip(), fork_point=fork_point)
    return await _taken_in(here, result, source, told, merge)


@tool(edits=True)
@in_work_tree
async def git_cherry_pick(here: OpenTree, ref: str, revert: bool = False) -> Classified:
    """Make one commit's changes in the work tree, or with `revert` undo them. Then commit."""
    work, trees, before = here.work, await here.trees(), await here.work.tree()
    await check_resolved(trees, await work.ground(), before, work.saved.conflicts)
    source = await _source(here, ref)
    original = await trees.read_commit(source.commit)
    if parents := original.parents:
        await work.origins.mirror.require(parents[0])
    parent = parents[0] if parents else EMPTY_TREE
    old, new = (source.commit, parent) if revert else (parent, source.commit)
    result = await picked(trees, before, old, new)
    kept, undone = await without_refused(trees, before, result.tree, here.settings)
    was_undone = {change.path for change in await trees.changes(kept, result.tree)}
    conflicts = tuple(path for path in result.conflicts if path not in was_undone)
    result = replace(result, tree=kept, conflicts=conflicts)
    if kept == before and not conflicts:
        return Classified(f"It changes nothing in the work tree.{undone}", has_failed=True)
    told = (
        f"{'Reverted' if revert else 'Picked'} {source.commit[:10]}"
        f"{', a merge, as against its first parent' if len(parents) > 1 else ''}, {_state_of(result)} "
        f"It changed: {named(await trees.changes(before, kept, find_moves=True)) or 'nothing'}.{undone}"
    )
    taken = await _taken_in(here, result, source, told)
    suggested = _message_for(source.commit, original, revert=revert)
    shown = tag("message", redact_lines(suggested, here.settings.secrets()), outside=source.outside)
    return replace(taken, text=f"{taken.text}\nA message for the commit:\n{shown}")


async def _source(here: OpenTree, ref: str) -> Origin:
    """Finds and fetches the commit that is to be brought in. From then on, the session has read its code."""
    source = await here.work.origins.find(ref)
    await here.turn.record(Provenance(source.outside))
    await here.work.origins.mirror.require(source.commit)
    return source


def _state_of(result: Merged) -> str:
    if result.conflicts:
        return f"with conflicts in {named([shown_name(path) for path in result.conflicts])}. Resolve them."
    return "with the conflicts that git names." if result.messages else "with no conflict."


def _message_for(commit: str, original: CommitText, *, revert: bool) -> str:
    """Returns the message that git itself would give the commit. A pick also credits its author."""
    message, _ = without_claims(original.message[:_LONGEST_MESSAGE])
    if revert:
        subject = message.partition("\n")[0]
        return f'Revert "{subject}"\n\nThis reverts commit {commit}.'
    credit = f"Written by {original.author[:_LONGEST_NAME]}.\n" if original.author else ""
    return f"{message}\n\n{credit}(cherry picked from commit {commit})"


async def _taken_in(
    here: OpenTree, result: Merged, source: Origin, told: str, merge: Merge | None = None
) -> Classified:
    """Stores what git has made, and shows the model each conflict, so that it need not read the files."""
    turn, trees = here.turn, await here.trees()
    entries = await trees.entries(result.tree, *result.conflicts) if result.conflicts else {}
    files = {path: entry for path, entry in entries.items() if entry.is_file}
    contents = await trees.contents(files.values())
    texts = {path: as_text(contents[entry]) for path, entry in files.items()}
    conflicts = await off_loop(lambda: {path: own_markers(texts.get(path, "")) for path in entries})
    await here.work.take_in(
        result.tree, source, {turn.call: told}, turn.key, conflicts=conflicts, merge=merge
    )
    meet_files(turn, here.repo, filter(is_utf8, result.conflicts))
    if not (result.conflicts or result.messages):
        return Classified(told)
    places = await off_loop(_places_in, texts, turn.settings.secrets())
    shown = turn.remainders.cut("\n".join([*map(shown_name, result.messages), *places]), turn.room)
    return Classified(f"{tag('diff', shown, outside=here.work.origin.outside)}\n{told}")


def _places_in(texts: Mapping[str, str], secrets: list[str]) -> list[str]:
    return [
        f"=== {shown_name(path)}, from line {line}\n{place}"
        for path, text in texts.items()
        for line, place in marked_places(redact_lines(as_shown(text), secrets))
    ]
