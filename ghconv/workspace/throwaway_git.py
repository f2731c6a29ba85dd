"""Gives a command a `.git` of its own, which is thrown away when it ends. The host's git never reads it."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ghconv.domain.clock import now
from ghconv.domain.files import as_text
from ghconv.event_loop import off_loop
from ghconv.git.program import Git
from ghconv.text.marker import digest
from ghconv.workspace.checkout import Checkout, update_index
from ghconv.workspace.disk import remove, walk
from ghconv.workspace.history import History, link_packs, write_pack
from ghconv.workspace.records import load_record, save_record
from ghconv.workspace.sandbox.folders import HISTORY, hand_over
from ghconv.workspace.snapshot import Snapshot

# Owners and inodes are not those that the index has, so git would otherwise read every file again.
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tcheckStat = minimal
\ttrustctime = false
[user]
\tname = sandbox
\temail = sandbox@localhost
[gc]
\tauto = 0
[advice]
\tdetachedHead = false
"""
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"
_SPECIAL_IN_A_PATTERN = re.compile(r"[\\*?\[ ]")


async def give_git(checkout: Checkout, history: History, code: Snapshot) -> None:
    """Makes a `.git` whose HEAD and index are `code.head`, for a checkout that has been lent."""
    packs, kept = checkout.folder / "history" / "pack", checkout.folder / "git"
    packs.mkdir()
    packs.chmod(0o755)
    kept.mkdir(exist_ok=True)
    await history.link_into(packs)
    files = await _own_history(code, history, kept / "own")
    link_packs(kept / "own", packs)
    of_setup = checkout.installed.added if checkout.installed else ()
    patterns = ("/" + _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", path) for path in of_setup if "\n" not in path)
    usual = (history.mirror.folder / "info" / "exclude").read_text()
    files |= {"info/exclude": usual + "".join(f"{pattern}\n" for pattern in patterns)}
    files |= {"info/attributes": _ATTRIBUTES, "config": _CONFIG, "objects/info/alternates": f"{HISTORY}\n"}
    await off_loop(_write, checkout.files / ".git", files, await _index_at(code.head, checkout, kept))


async def as_committed(code: Snapshot) -> str:
    """Returns a commit that has the code's files and history, and makes one if there is none."""
    git = code.trees.git
    given, tree, heads_tree = (
        await git.line("rev-parse", code.tree, f"{code.tree}^{{tree}}", f"{code.head}^{{tree}}")
    ).split()
    if given != tree:
        return given
    if tree == heads_tree and not code.merging:
        return code.head
    parents = [code.head, code.merging] if code.merging else [code.head]
    return await code.trees.commit(tree, parents, "The change to check", now())


async def _own_history(code: Snapshot, history: History, folder: Path) -> dict[str, str]:
    """Packs what the code has and the default branch lacks, and returns the files that hold the refs."""
    git, origin = code.trees.git, code.origin
    tips = [history.tip, code.head, *filter(None, [code.merging])]
    all_tags, cut_at = await _tags(git), _shallow_commits(history.mirror)
    key = digest(repr([tips, history.branch, origin.branch, origin.commit, all_tags, cut_at]))
    if (record := load_record(folder / "refs.json")).get("key") == key:
        return dict(record["files"])
    tags = await _tags(git, *(f"--merged={tip}" for tip in tips)) if all_tags else {}
    await write_pack(git, [*tips[1:], *tags.values(), f"^{history.tip}"], folder)
    refs = tags | {f"refs/{kind}/{history.branch}": history.tip for kind in ("heads", "remotes/origin")}
    files = {"HEAD": code.head, "refs/remotes/origin/HEAD": f"ref: refs/remotes/origin/{history.branch}"}
    if origin.branch:
        refs[f"refs/heads/{origin.branch}"] = code.head
        files["HEAD"] = f"ref: refs/heads/{origin.branch}"
        if origin.branch != history.branch and await _is_among(git, origin.commit, tips):
            refs[f"refs/remotes/origin/{origin.branch}"] = origin.commit
    files["packed-refs"] = "\n".join(f"{commit} {name}" for name, commit in sorted(refs.items()))
    if code.merging:
        files["MERGE_HEAD"] = code.merging
    if cut_at and (roots := set(cut_at) & set((await git.line("rev-list", *tips)).split())):
        files["shallow"] = "\n".join(roots)
    files = {name: f"{text}\n" for name, text in files.items()}
    save_record(folder / "refs.json", {"key": key, "files": files})
    return files


async def _tags(git: Git, *filters: str) -> dict[str, str]:
    listed = await git.run("for-each-ref", "--format=%(refname) %(objectname)", *filters, "refs/tags")
    return {name: target for name, _, target in (row.partition(" ") for row in _rows(listed))}


def _rows(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\n")[:-1]


async def _is_among(git: Git, commit: str, tips: list[str]) -> bool:
    return commit in tips or not await git.line("rev-list", "-1", commit, "--not", *tips)


def _shallow_commits(mirror: Git) -> list[str]:
    """Returns the commits whose parents a shallow mirror lacks."""
    file = mirror.folder / "shallow"
    return as_text(file.read_bytes()).split() if file.exists() else []


async def _index_at(head: str, checkout: Checkout, kept: Path) -> Path:
    """Returns an index of `head`. It has the sizes and times of the files that the checkout shares."""
    changes = await checkout.trees.changes(checkout.tree, head)
    if not changes:
        return checkout.index
    # It stays right while the same files are changed again and again.
    index = kept / f"index-{head}-{digest(repr([change.path for change in changes]))}"
    if not index.exists():
        _remove_indexes(kept)
        shutil.copyfile(checkout.index, new := kept / "index")
        await update_index(checkout.git.with_variables(GIT_INDEX_FILE=new), changes)
        new.replace(index)
    return index


def _remove_indexes(folder: Path) -> None:
    for index in folder.glob("index*"):
        index.unlink()


def _write(folder: Path, files: Mapping[str, str], index: Path) -> None:
    if os.path.lexists(folder):
        remove(folder)
    for name in (
        "hooks",
        "info",
        "objects/info",
        "objects/pack",
        "refs/heads",
        "refs/tags",
        "refs/remotes/origin",
    ):
        (folder / name).mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(os.fsencode(text))
    shutil.copyfile(index, folder / "index")
    hand_over([folder, *walk(folder)])
