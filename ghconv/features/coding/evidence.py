"""Says what was run on a turn's commits and changed files, whatever the model says of them."""

import base64
from collections.abc import Sequence

from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect, EffectState
from ghconv.features.coding.commit_effects import TreeCommit
from ghconv.features.lookups.workspace import workspace_of
from ghconv.text.evidence import runs_text
from ghconv.workspace.store import SavedTree


async def evidence_of(turn: Turn, made: Sequence[Effect]) -> str:
    """Says what was run on the commits and the files that a turn has made. `made` are its writes."""
    of_changes = [_of_changes(tree, turn.key, made) for tree in await workspace_of(turn).all_saved()]
    return "\n\n".join(filter(None, [*map(_of_commit, made), *of_changes]))


def _of_commit(effect: Effect) -> str | None:
    """A commit that needed no approval has had no other place in which to show its check."""
    commit = effect.operation
    if isinstance(commit, TreeCommit) and effect.state is EffectState.DONE and not effect.waits_because:
        return commit.evidence(f"the commit {effect.outcome}")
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
