"""Finds the files that a repository keeps in Git LFS, of which git itself holds only a pointer."""

import os
from collections.abc import Sequence

from ghconv.domain.files import LFS_POINTER
from ghconv.domain.names import folders_of
from ghconv.git.trees import Change, Trees


async def bypassing_lfs(trees: Trees, tree: str, changes: Sequence[Change]) -> list[Change]:
    """Returns the changes that would put a file's content where a pointer belongs.

    A file that git holds as plain content already may stay so.
    """
    written = [change for change in changes if change.new and change.new.is_file]
    in_lfs = await _paths_in_lfs(trees, tree, [change.path for change in written])
    found = []
    for change in written:
        if change.path in in_lfs:
            contents = await trees.contents([change.old, change.new])
            was_plain = change.old is not None and _is_content(contents.get(change.old, b""))
            if change.new and _is_content(contents[change.new]) and not was_plain:
                found.append(change)
    return found


def _is_content(content: bytes) -> bool:
    """Says whether a file is anything but empty or a pointer. One with a conflict in it points nowhere."""
    is_a_pointer = content.startswith(LFS_POINTER.encode()) and b"\n<<<<<<<" not in content
    return bool(content) and not is_a_pointer


async def _paths_in_lfs(trees: Trees, tree: str, paths: Sequence[str]) -> set[str]:
    if not paths:
        return set()
    names = {f"{folder}/.gitattributes" for path in paths for folder in folders_of(path)}
    rules = {
        name: entry
        for name, entry in (await trees.entries(tree, ".gitattributes", *names)).items()
        if entry.is_file
    }
    if not (rules and any(b"filter=lfs" in text for text in (await trees.contents(rules.values())).values())):
        return set()
    # The mirror turns every filter off, so git is asked in a directory that has only these files' rules.
    with trees.git_directory({"HEAD": "ref: refs/heads/none"}) as git:
        rows = "".join(f"{entry.mode} {entry.id}\t{name}\0" for name, entry in rules.items())
        await git.run("update-index", "-z", "--index-info", given=os.fsencode(rows))
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        fields = os.fsdecode(await git.run("check-attr", "--cached", "-z", "--stdin", "filter", given=asked))
    answers = fields.split("\0")
    return {path for path, value in zip(answers[::3], answers[2::3], strict=False) if value == "lfs"}
