"""Describes a series: the commits that one approval covers, and the merge that it may hold."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

MOST_COMMITS = 20
OWN_PREFIX = "ghconv/"
"""How the names of the agent's branches begin by default."""


@dataclass(frozen=True, kw_only=True)
class Merge:
    """Names a commit on the forge that is merged into a work tree."""

    commit: str
    name: str
    """The branch, tag or commit as it was asked for."""
    fork_point: str
    """The commit at which its history and the work tree's had parted."""


@dataclass(frozen=True, kw_only=True)
class StoredCommit:
    """Holds all that is needed to make a commit of a series again, on any machine."""

    message: str
    tree: str
    """Git's id for all the files as they are to be. The approval and the check are bound to it."""
    patch: str
    """The work tree's patch at the time of this commit, in base64. So it holds the earlier commits too."""
    merge: Merge | None = None
    """What this commit merges, if it is a merge."""

    @property
    def patch_bytes(self) -> bytes:
        return base64.b64decode(self.patch)


def merge_in(commits: Sequence[StoredCommit]) -> Merge | None:
    """Returns the merge that one of these commits makes. A series has at most one."""
    return next((commit.merge for commit in commits if commit.merge), None)
