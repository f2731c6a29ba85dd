"""Describes each commit of a push by the files that it changes, as an API that signs commits takes it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import SUBMODULE, Commit, LocalCommit
from ghconv.domain.names import folders_of, is_utf8
from ghconv.git.program import Git
from ghconv.git.trees import Change, Trees


@dataclass(frozen=True)
class Step:
    """Holds a commit, with its changes to the commit before it."""

    commit: LocalCommit
    changes: Sequence[Change]

    @property
    def written(self) -> list[Change]:
        return [change for change in self.changes if change.new]

    @property
    def deleted(self) -> list[Change]:
        return [change for change in self.changes if not change.new]

    @property
    def is_a_list_of_files(self) -> bool:
        """Says whether paths and contents describe it, leaving aside the modes of what it writes."""
        entries = [entry for change in self.changes for entry in (change.old, change.new) if entry]
        emptied = {folder for change in self.deleted for folder in folders_of(change.path)}
        return (
            self.commit.merged is None
            and all(is_utf8(change.path) for change in self.changes)
            and not any(entry.mode == SUBMODULE for entry in entries)
            and not any(change.path in emptied for change in self.written)
        )

    async def contents(self, source: Git) -> dict[str, str]:
        """Returns each file that it writes in base64, by its path."""
        found = await Trees(source).contents(change.new for change in self.changes)
        return {c.path: base64.b64encode(found[c.new]).decode() for c in self.changes if c.new}

    def check(self, made: Commit) -> None:
        """Raises if the forge has made other files of this list than those that were asked for."""
        if made.tree != self.commit.tree:
            problem = f"The forge made the commit {made.url} with other files than were asked for."
            raise GitHubError(Code.VALIDATION, f"{problem} Look at it before you use that branch.")


async def steps_of(source: Git, parent: str, commits: Sequence[LocalCommit]) -> list[Step]:
    trees, before, steps = Trees(source), parent, []
    for commit in commits:
        steps.append(Step(commit, await trees.changes(before, commit.tree)))
        before = commit.tree
    return steps
