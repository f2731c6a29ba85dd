"""Runs a commit's check, and says in replies and pull requests what was run, whatever the model says."""

import base64
from collections.abc import Sequence
from dataclasses import replace

from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.files import Commit
from ghconv.domain.runs import Check
from ghconv.features.coding.commit_effects import TreeCommit
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.runs import run_tag, sandbox_for
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.keywords import without_closing
from ghconv.text.evidence import check_text, runs_text, within
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.store import SavedTree

EVIDENCE_ROOM = 12_000
"""The characters of a pull request's text that are kept free for the evidence."""


async def run_check(
    here: OpenTree, commit: Snapshot, command: str, tests: Sequence[str] = ()
) -> tuple[Check | None, str]:
    """Returns a commit's check, and what the model is told of it. A check that cannot run stops no commit."""
    try:
        sandbox = await sandbox_for(here.turn, here.repo)
        ran = await sandbox.as_evidence(commit, command)
    except (DeniedError, WorkspaceError) as error:
        return None, f" The check was not run, and people are told so: {error}."
    evidence = replace(ran, output=end_of(ran.output))
    told = await run_tag(evidence if ran.passed else ran, here.turn.room // 2, commit.origin.outside)
    return Check(run=evidence), f"\nThe check was run on a clean copy:\n{told}"


def with_evidence(head: Commit, made: Effect | None, body: str) -> str:
    """Puts the evidence for a pull request's head above its text, where the model cannot hide it.

    `made` is the effect that made the head, if ghconv did.
    """
    asked, what = made.operation if made else None, f"commit {head.sha[:7]}"
    # A commit that went on top of a later push has other files than its check saw.
    checked = asked if isinstance(asked, TreeCommit) and asked.tree == head.tree else None
    evidence = without_closing(checked.evidence(what) if checked else check_text(None, what), None)
    if checked and checked.check:
        evidence += "\n\nThis says nothing of later commits."
    return "\n\n---\n\n".join(filter(None, [within(evidence, EVIDENCE_ROOM - 10), body]))


async def evidence_of(turn: Turn, made: Sequence[Effect]) -> str:
    """Says what was run on the commits and the files that a turn has made. `made` are its writes."""
    of_changes = [_of_changes(tree, turn.key, made) for tree in await workspace_of(turn).all_saved()]
    return "\n\n".join(filter(None, [*map(_of_commit, made), *of_changes]))


def _of_commit(effect: Effect) -> str | None:
    """Returns the evidence for a commit that needed no approval, and so has not been shown elsewhere."""
    commit = effect.operation
    if isinstance(commit, TreeCommit) and effect.state is EffectState.DONE and not effect.waits_because:
        return commit.evidence(f"the commit {effect.outcome}")
    return None


def _of_changes(tree: SavedTree, turn_key: str, made: Sequence[Effect]) -> str | None:
    """Says what was run on a work tree, if this turn has changed it and no commit's evidence says so."""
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
