"""Merges and cherry-picks with git's own merge, which needs no files on disk."""

import os
from dataclasses import dataclass

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.series import Merge
from ghconv.git.program import GitError
from ghconv.git.trees import Trees

OURS, THEIRS = "HEAD", "MERGE_HEAD"
"""The names of the two sides, in conflict markers and in git's messages."""
_WRONG_USAGE = 129


@dataclass(frozen=True)
class Merged:
    """Holds what git has made of two sides by itself."""

    tree: str
    """The files. Where lines are in conflict, they hold markers."""
    conflicts: tuple[str, ...]
    """The paths that are in conflict."""
    messages: tuple[str, ...]
    """Git's own words on each conflict that markers do not show, such as a file that one side deleted."""


async def merged(trees: Trees, ours: str, theirs: str) -> Merged:
    """Merges two commits."""
    # Git labels the markers with the names that it is given, so a linked git directory gives the sides names.
    with trees.git_directory({OURS: ours, THEIRS: theirs, "commondir": str(trees.git.folder)}) as git:
        try:
            output = await git.run("merge-tree", "--write-tree", "-z", "--name-only", OURS, THEIRS, ok=(0, 1))
        except GitError as error:
            if error.status == _WRONG_USAGE:
                raise WorkspaceError("merging needs git 2.38 or later where ghconv runs") from None
            raise
    if not output:
        raise GitError(f"git is unable to read {ours} or {theirs}")
    names, _, remarks = os.fsdecode(output).partition("\0\0")
    tree, *conflicts = names.removesuffix("\0").split("\0")
    return Merged(tree, tuple(conflicts), _messages_in(remarks))


def _messages_in(remarks: str) -> tuple[str, ...]:
    """Reads git's remarks. Each has a count of paths, those paths, its kind and its message."""
    fields, messages = iter(remarks.split("\0")[:-1]), []
    for count in fields:
        if not count.isdigit():  # Advice on submodules follows the last remark.
            break
        *_, kind, message = (next(fields) for _ in range(int(count) + 2))
        if kind.startswith("CONFLICT") and kind != "CONFLICT (contents)":
            messages.append(message.strip())
    return tuple(messages)


async def picked(trees: Trees, onto: str, old: str, new: str) -> Merged:
    """Makes the changes from `old` to `new` in another tree."""
    # Before 2.40, git cannot be told a merge's base. So the sides get a history in which it finds that.
    base = await trees.commit(await trees.of_commit(old), [], "base")
    ours, theirs = [await trees.commit(await trees.of_commit(side), [base], "side") for side in (onto, new)]
    return await merged(trees, ours, theirs)


async def ground_of(trees: Trees, start: str, merge: Merge | None) -> str:
    """Returns the tree to which a work tree's patch applies: its commit, and what a merge simply brings.

    That is each file which only the other side has changed. So the patch stays small however much that side
    has gained. Git's own merge would not do, since another version of git can give other bytes.
    """
    if merge is None:
        return await trees.of_commit(start)
    ours = {change.path for change in await trees.changes(merge.fork_point, start)}
    theirs = await trees.changes(merge.fork_point, merge.commit)
    return await trees.with_entries(start, {each.path: each.new for each in theirs if each.path not in ours})
