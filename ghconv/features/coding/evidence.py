"""Runs a commit's check, and says in replies and pull requests what was run, whatever the model says."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.files import Commit
from ghconv.domain.names import folders_of, shown_name
from ghconv.domain.runs import Check, Run
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.planned import PlannedCommit
from ghconv.features.coding.runs import named, run_tag, sandbox_for, way_online
from ghconv.features.coding.series import Series
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.keywords import without_closing
from ghconv.text.evidence import check_text, comparison, runs_text, within
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.sandbox.folders import WORK
from ghconv.workspace.snapshot import Snapshot
from ghconv.workspace.store import SavedTree

EVIDENCE_ROOM = 12_000
"""The characters of a pull request's text that are kept free for the evidence."""


async def run_check(
    here: OpenTree, commit: Snapshot, command: str, tests: Sequence[str] = ()
) -> tuple[Check | None, str]:
    """Returns a commit's check, and what the model is told of it. A check that cannot run stops no commit.

    With `tests`, or if it fails, it is also run on the commit's parent, with only those files laid over that.
    """
    tests = await _test_paths(tests, commit)
    try:
        sandbox = await sandbox_for(here.turn, here.repo)
        ran = await sandbox.as_evidence(commit, command)
    except (DeniedError, WorkspaceError) as error:
        return None, f" The check was not run, and people are told so: {error}."
    on_parent = None
    if not ran.stopped and (tests or not ran.passed):
        with suppress(WorkspaceError):  # People are then told that it was not run there.
            on_parent = _shortened(await sandbox.as_evidence(await _parent_with(tests, commit), command))
    check = Check(run=_shortened(ran), on_parent=on_parent, tests=tuple(map(shown_name, tests)))
    told = await run_tag(check.run if ran.passed else ran, here.turn.room // 2, commit.origin.outside)
    told = f"\nThe check was run on a clean copy:\n{told}\n{comparison(check)}".rstrip()
    return check, told + way_online(here.turn, ran)


async def _test_paths(tests: Sequence[str], commit: Snapshot) -> list[str]:
    """Returns the files and folders that are meant. Raises for one that the commit does not have."""
    paths = []
    for given in tests:
        # Models often name a test as pytest does, with its function after the file.
        plain = posixpath.normpath(given.strip().removeprefix(f"{WORK}/").partition("::")[0])
        path = await commit.trees.meant(commit.tree, plain)
        is_inside = path.partition("/")[0] not in ("", ".", "..")
        if not (is_inside and path in await commit.trees.entries(commit.tree, path)):
            changes = await commit.trees.changes(commit.head, commit.tree)
            raise DeniedError(
                f"`tests` takes files or folders of this commit, and {shown_name(given)!r} is none. "
                f"It changes: {named(changes)}"
            )
        paths.append(path)
    return list(dict.fromkeys(paths))


async def _parent_with(tests: Sequence[str], commit: Snapshot) -> Snapshot:
    """Returns the commit's parent, in which these files and folders are as the commit has them."""
    tree = commit.head
    if tests:
        changes = await commit.trees.changes(commit.head, commit.tree)
        of_tests = (each for each in changes if set(tests) & {*folders_of(each.path), each.path})
        tree = await commit.trees.with_entries(tree, {each.path: each.new for each in of_tests})
    return replace(commit, tree=tree, merging=None)


def _shortened(run: Run) -> Run:
    return replace(run, output=end_of(run.output))


@dataclass(frozen=True)
class PushedCommit:
    """Holds a commit on the forge, and what ghconv knows of it if it has made it."""

    commit: Commit
    made_by: Effect | None = None
    as_checked: PlannedCommit | None = None
    """The commit as it was asked for, if that is known to have the same files."""


def traced(commits: Sequence[Commit], asked: Sequence[Effect]) -> list[PushedCommit]:
    """Finds the series that has made each of a branch's commits, which come newest first."""
    planned = {
        trailer: (effect, each)
        for effect in asked
        if isinstance(effect.operation, Series)
        for trailer, each in zip(effect.operation.trailers(effect), effect.operation.commits, strict=True)
    }
    history: list[PushedCommit] = []
    for commit in commits:
        found = [planned[line] for line in commit.message.splitlines() if line in planned]
        effect, each = found[0] if found else (None, None)
        # A commit that went on top of a later push has other files than its check saw. Where the forge does
        # not name a commit's tree, the next commit of its series vouches for it.
        is_vouched_for = bool(history and history[-1].as_checked and history[-1].made_by is effect)
        has_those_files = each is not None and (commit.tree == each.tree if commit.tree else is_vouched_for)
        history.append(PushedCommit(commit, effect, each if has_those_files else None))
    return history


def with_evidence(history: Sequence[PushedCommit], body: str) -> str:
    """Puts the evidence for a pull request above its text, where the model cannot hide it.

    The head's comes first. That of each earlier commit of ours with a check follows, as far as there is room.
    """
    head, *earlier = history
    blocks = [within(evidence_for(head, "commit"), EVIDENCE_ROOM - 100)]
    checked = [each for each in earlier if each.as_checked and each.as_checked.check]
    for block in (evidence_for(each, "the earlier commit") for each in checked):
        if len("\n\n".join([*blocks, block])) < EVIDENCE_ROOM - 100:
            blocks.append(block)
    if checked or (head.as_checked and head.as_checked.check):
        blocks.append("This says nothing of commits that are pushed later.")
    return "\n\n---\n\n".join(filter(None, ["\n\n".join(blocks), body]))


def evidence_for(pushed: PushedCommit, noun: str) -> str:
    what = f"{noun} {pushed.commit.sha[:7]}"
    evidence = pushed.as_checked.evidence(what) if pushed.as_checked else check_text(None, what)
    return without_closing(evidence, None)


async def evidence_of(turn: Turn, made: Sequence[Effect]) -> str:
    """Says what was run on the commits and the files that a turn has made. `made` are its writes."""
    of_changes = [_of_changes(tree, turn.key, made) for tree in await workspace_of(turn).all_saved()]
    return "\n\n".join(filter(None, [*map(_of_commit, made), *of_changes]))


def _of_commit(effect: Effect) -> str | None:
    """Returns the evidence for a commit that needed no approval, and so has not been shown elsewhere."""
    series = effect.operation
    if isinstance(series, Series) and effect.state is EffectState.DONE and not effect.waits_because:
        return series.commits[-1].evidence(f"the commit {effect.outcome}")
    return None


def _of_changes(tree: SavedTree, turn_key: str, made: Sequence[Effect]) -> str | None:
    """Says what was run on a work tree, if this turn has changed it and no commit's evidence says so."""
    if tree.is_all_in(()) or not (tree.trail and tree.trail.changed_in == turn_key):
        return None
    for effect in made:
        series = effect.operation
        if not (isinstance(series, Series) and tree.is_all_in(series.commits)):
            continue
        is_shown = effect.state is EffectState.WAITING or _of_commit(effect)
        if is_shown and (series.commits[-1].check or not tree.trail.runs):
            return None  # The commit's own evidence says it.
    return runs_text(tree.trail)
