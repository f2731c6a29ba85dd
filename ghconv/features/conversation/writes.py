"""Says what the asker must know of a turn's writes, whatever the model says of them."""

import base64
from collections.abc import Sequence

from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.operations import IssueUpdate, Remember, TreeCommit
from ghconv.engine.replies import doubt_about
from ghconv.features.lookups.workspace import workspace_of
from ghconv.features.notes.note import quoted
from ghconv.text.evidence import check_text, runs_text
from ghconv.workspace.store import SavedTree


def report_on(effect: Effect) -> str | None:
    asked = effect.operation
    if isinstance(asked, IssueUpdate) and effect.state is EffectState.FAILED:
        return f"`{effect.tool}` failed: {effect.outcome}"
    if isinstance(asked, Remember) and effect.state is EffectState.DONE:
        return f"`{effect.tool}` is done, and {effect.outcome}: {quoted(asked.text)}"
    return doubt_about(effect)


async def evidence_of(turn: Turn, made: Sequence[Effect]) -> str:
    """Says what was run on the commits and the files that a turn has made. `made` are its writes."""
    of_changes = [_of_changes(tree, turn.key, made) for tree in await workspace_of(turn).all_saved()]
    return "\n\n".join(filter(None, [*map(_of_commit, made), *of_changes]))


def _of_commit(effect: Effect) -> str | None:
    """A commit that needed no approval has had no other place in which to show its check."""
    commit = effect.operation
    if isinstance(commit, TreeCommit) and effect.state is EffectState.DONE and not effect.waits_because:
        return check_text(commit, f"the commit {effect.outcome}")
    return None


def _of_changes(tree: SavedTree, turn_key: str, made: Sequence[Effect]) -> str | None:
    if not (tree.patch and tree.trail and tree.trail.changed_in == turn_key):
        return None
    for effect in made:
        commit = effect.operation
        if not isinstance(commit, TreeCommit) or base64.b64decode(commit.patch) != tree.patch:
            continue
        is_shown = effect.state is EffectState.WAITING or _of_commit(effect)
        if is_shown and (commit.check or not tree.trail.runs):
            return None  # The commit's own evidence says it.
    return runs_text(tree.trail)
