"""Pushes a list of changes for a caller that has no clone. Only the parent's trees are fetched for that."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import LINK, PLAIN, Commit, FileChange, LocalCommit
from ghconv.domain.names import folders_of
from ghconv.git.packets import NO_COMMIT
from ghconv.git.program import Git, GitError
from ghconv.git.remotes import with_access
from ghconv.git.trees import GitEntry, Trees
from ghconv.github.arguments import invalid
from ghconv.github.pushing.pushes import Destination, Push, retrying_local_failures
from ghconv.github.pushing.refusals import branch_has_moved

_NOT_THERE = re.compile("not our ref|couldn't find remote ref|no such remote ref|unadvertised object")


class Pusher(Destination, Protocol):
    async def require_repo(self, repo: str) -> None: ...
    async def push(self, push: Push) -> Commit: ...


async def push_changes(
    forge: Pusher, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
) -> Commit:
    head = await forge.branch_head(repo, branch)
    with retrying_local_failures(), TemporaryDirectory(prefix="ghconv-commit-") as folder:
        git = Git(Path(folder) / "git")
        parent = await _fetch(forge, git, repo, parent)
        tree = await _changed_tree(git, parent, changes)
        if head not in (None, parent):
            raise branch_has_moved(branch)
        return await forge.push(
            Push(repo, branch, parent, head is not None, [LocalCommit(message, tree)], git)
        )


def mode_for(change: FileChange, files: Mapping[str, GitEntry], deleted: set[str]) -> str | None:
    """Returns the mode that a file gets, or `None` if it is deleted.

    It refuses a change that would remove what the commit does not name, as git would in silence.
    """
    path, old = change.path, files.get(change.path)
    if change.content is None:
        if old is None or not (old.is_file or old.mode == LINK):
            raise invalid(f"Cannot delete {path}: there is no such file or link.")
        return None
    for folder in folders_of(path):
        if folder in files and folder not in deleted:
            raise invalid(f"Cannot write {path}: {folder} is not a folder.")
    if old is None:
        is_in_the_way = any(other.startswith(f"{path}/") and other not in deleted for other in files)
    else:
        is_in_the_way = not (old.is_file or (old.mode == LINK and change.mode))
    if is_in_the_way:
        raise invalid(f"Cannot write {path}: it is a folder, a link or a submodule.")
    return change.mode or (old.mode if old else PLAIN)


async def _fetch(forge: Pusher, git: Git, repo: str, parent: str) -> str:
    """Fetches one commit, without its files where the server allows that, and returns its id."""
    await git.run("init", "--quiet", "--bare", "--template=")
    remote = await forge.git_remote(repo)
    options = ("--quiet", "--no-tags", "--no-auto-gc", "--depth=1", "--filter=blob:none")
    try:
        await with_access(git, remote).run("fetch", *options, remote.url, parent)
    except GitError as error:
        await forge.require_repo(repo)  # The API says more exactly what is wrong with a name or a credential.
        if _NOT_THERE.search(str(error)):
            raise GitHubError(Code.NOT_FOUND, f"{repo} has no commit {parent}.", status=404) from None
        if "returned error: 403" in str(error):
            remedy = "Give the token or App this repository, with write access to its contents."
            raise GitHubError(Code.AUTH, f"{error}. {remedy}", status=403) from None
        raise
    return await git.line("rev-parse", "FETCH_HEAD^{commit}")


async def _changed_tree(git: Git, parent: str, changes: Sequence[FileChange]) -> str:
    trees = Trees(git)
    files = await trees.entries(parent, below=True)
    deleted = {change.path for change in changes if change.content is None}
    rows, written = [], []
    for change in sorted(changes, key=lambda change: change.content is not None):
        mode = mode_for(change, files, deleted)
        if mode is None or change.content is None:
            rows.append(f"0 {NO_COMMIT}\t{change.path}\0")
            continue
        content = change.content.encode() if isinstance(change.content, str) else change.content
        rows.append(f"{mode} {(await trees.add(content, mode)).id}\t{change.path}\0")
        written.append(change.path)
    indexed = git.with_variables(GIT_INDEX_FILE=git.folder / "index")
    await indexed.run("read-tree", parent)
    await indexed.run("update-index", "-z", "--index-info", given=os.fsencode("".join(rows)))
    tree = await indexed.line("write-tree", "--missing-ok")  # Otherwise git would fetch every file.
    if passed_over := set(written) - (await trees.entries(tree, below=True)).keys():
        raise invalid(f"Cannot write {min(passed_over)}: git keeps no such file under that name.")
    return tree
