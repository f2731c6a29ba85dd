"""Makes a series of the commits that the agent wants: judges each, works out its diff, and runs its check."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ghconv.access import commits
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import LocalCommit
from ghconv.domain.names import shown_name
from ghconv.domain.series import Merge, merge_in
from ghconv.event_loop import off_loop
from ghconv.features.coding.bases import base_holding, check_brought
from ghconv.features.coding.committable import check_changes, check_texts
from ghconv.features.coding.evidence import run_check
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.planned import PlannedCommit
from ghconv.features.lookups.pulls import own_pull
from ghconv.git.merges import Merged, merged
from ghconv.git.trees import Change
from ghconv.text.redaction import redact
from ghconv.workspace.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class Wish:
    """Holds a commit as the agent has asked for it."""

    tree: str
    merge: Merge | None
    message: str
    co_author: str | None
    check: str
    tests: Sequence[str]
    was_tried: bool = False

    @classmethod
    def again(cls, commit: PlannedCommit, tree: str) -> "Wish":
        """Returns the wish for a commit that waits, with the files that it has on another parent."""
        return cls(
            tree=tree,
            merge=commit.merge,
            message=commit.message,
            co_author=commit.co_author,
            check=commit.check_command or "",
            tests=commit.tests,
        )


@dataclass
class Plan:
    """Collects the commits of a series, which begins at the work tree's commit."""

    here: OpenTree
    branch: str
    commits: list[PlannedCommit] = field(default_factory=list)
    diff_from: str | None = None
    told: str = ""
    """What the model is told of the latest commit's check."""
    changes_a_workflow: bool = False

    async def add(self, wish: Wish) -> None:
        """Adds a commit, or raises if it may not be made."""
        work, settings, trees = self.here.work, self.here.settings, await self.here.trees()
        parent = await work.commit_after(self.commits)
        by_git, base = None, None
        if wish.merge:
            by_git = await merged(trees, parent, wish.merge.commit)
            base = await base_holding(self.here, wish.merge.commit, self.branch)
            await check_brought(self.here, parent, wish.merge.commit, by_git, base)
        # Of a merge of the base, only what the agent has done beyond git's own merge is its change.
        since = by_git.tree if by_git and base else parent
        changes = await trees.changes(since, wish.tree, find_moves=True)
        if not (changes or wish.merge):
            raise DeniedError("this commit would change nothing. Change the work tree first, with edit_file")
        await check_changes(trees, wish.tree, changes, settings)
        await check_texts(trees, changes, settings)
        if not self.commits and (diff_from := await _fork_base(self.here)):
            since = self.diff_from = wish.merge.commit if wish.merge and base else diff_from
            changes = await self._with_the_forks_changes(since, wish.tree)
        self.changes_a_workflow |= any(map(commits.is_a_workflow, _paths_of(changes)))
        patch = await work.patch_for(wish.tree, wish.merge or merge_in(self.commits))
        planned = PlannedCommit(
            message=wish.message,
            co_author=wish.co_author,
            tree=wish.tree,
            patch=base64.b64encode(patch).decode(),
            merge=wish.merge,
            merged_base=base.branch if base else None,
            conflicts=await self._resolutions(parent, wish, by_git) if by_git else (),
            files=tuple(redact(str(change), settings.secrets()) for change in changes),
            diff=await off_loop(commits.masked_diff, await trees.diff(since, wish.tree), settings.secrets()),
            was_tried=wish.was_tried,
        )
        self.told = ""
        if wish.check.strip():
            code = Snapshot(
                trees=trees, tree=wish.tree, head=parent, origin=work.origin, merging=planned.merged
            )
            check, self.told = await run_check(self.here, code, wish.check, wish.tests)
            planned = replace(planned, check=check)
        self.commits.append(planned)

    async def is_left_unsigned(self) -> bool:
        """Says whether the forge will not sign these commits, although it signs others of ours."""
        here, work = self.here, self.here.work
        made = [
            LocalCommit(commit.message, await work.tree_after(self.commits[:count]), commit.merged)
            for count, commit in enumerate(self.commits, 1)
        ]
        return await here.turn.github.leaves_unsigned(
            here.repo.name, parent=work.origin.commit, commits=made, source=(await here.trees()).git
        )

    async def _with_the_forks_changes(self, since: str, tree: str) -> list[Change]:
        changes = await (await self.here.trees()).changes(since, tree, find_moves=True)
        for path in _paths_of(changes):
            if why := commits.why_closed(path, self.here.settings.closed_paths):
                raise DeniedError(f"this would bring the fork's changes along, and {why}")
        return changes

    async def _resolutions(self, parent: str, wish: Wish, by_git: Merged) -> tuple[str, ...]:
        """Says what became of each conflict. A diff shows nothing where the side that git left was kept."""
        if not (by_git.conflicts and wish.merge):
            return ()
        trees, lines = await self.here.trees(), []
        now, ours, theirs = [
            await trees.entries(tree, *by_git.conflicts) for tree in (wish.tree, parent, wish.merge.commit)
        ]
        for path in by_git.conflicts:
            if path not in now:
                outcome = "deleted"
            elif now[path] == ours.get(path):
                outcome = "kept as it is on this branch"
            elif now[path] == theirs.get(path):
                outcome = f"taken from {wish.merge.name}"
            else:
                outcome = "resolved"
            lines.append(redact(f"{shown_name(path)} ({outcome})", self.here.settings.secrets()))
        return tuple(lines)


async def _fork_base(here: OpenTree) -> str | None:
    """Returns the commit from which all must be shown, if the work tree's own is on no branch here."""
    origins, origin = here.work.origins, here.work.origin
    if origin.branch and (head := await origins.branch(origin.branch)) and head.commit == origin.commit:
        return None
    if origin.commit == (default := await origins.default_branch()).commit:
        return None
    if origins.mirror.is_shallow and origin.branch:
        return None  # Without the history, it is enough that the work tree began on a branch.
    await origins.mirror.fetch_branches()
    if await origins.mirror.is_in(origin.commit, "--branches"):
        return None
    found = await own_pull(here.turn, here.repo)
    target = await origins.branch(found[0].base) if found else None
    return await origins.mirror.merge_base((target or default).commit, origin.commit)


def _paths_of(changes: Sequence[Change]) -> list[str]:
    return [path for change in changes for path in (change.old_path, change.path)]
