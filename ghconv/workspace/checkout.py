"""Puts a tree's files on disk for a command, and reads back or undoes what the command has made of them.

Each file is looked at once for a command, after it has ended. Git is only given the paths that have changed.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.names import folders_of
from ghconv.event_loop import off_loop
from ghconv.git.program import Git, GitError
from ghconv.git.trees import Change, Trees
from ghconv.workspace.disk import remove, walk, will_grow
from ghconv.workspace.installed import Installed
from ghconv.workspace.listing import Difference, Entry, Listing, until_the_clock_has_passed
from ghconv.workspace.programs import as_input, as_paths, for_each, output_of
from ghconv.workspace.records import load_record, save_record
from ghconv.workspace.sandbox.folders import WRITABLE, hand_over, make_writable

STASH, BISECT, COMMIT = "refs/stash", "BISECT_START", "COMMIT_EDITMSG"

_OWN = ("history", "git", "index", "index.lock", "index.settled", "listing", "state.json")
_COPY = ("cp", "--archive", "--reflink=auto")
_LONGEST_PATH = 4000
_MOST_PATHSPECS = 20  # Git compares each of them with each file.


class Checkout:
    """Keeps a folder in which a sandbox can write `files` and `home`. All else in it is out of its reach."""

    def __init__(self, git: Git, folder: Path, installed: Installed | None = None) -> None:
        """It begins as a copy of `installed`."""
        self.folder, self.files, self.index = folder, folder / "files", folder / "index"
        self.installed = installed
        self.trees = Trees(git)  # Git reads the whole index whenever it has one, even to compare two trees.
        self.git = git.with_variables(GIT_WORK_TREE=self.files, GIT_INDEX_FILE=self.index)
        self.tree = ""
        """The tree that git's index holds."""
        self.difference = Difference({}, {})
        """What `inspect` has found changed since the checkout was last settled."""
        self.left_in_git: set[str] = set()
        """Those of `STASH`, `BISECT` and `COMMIT` that the command has left in its `.git`. None is read."""
        self._settled_tree = ""
        self._settled = self._latest = Listing()

    @property
    def size(self) -> int:
        """Returns the bytes that the files took when they were last looked at, but for those of `setup`."""
        return self._latest.size - (self.installed.size if self.installed else 0)

    @property
    def growth(self) -> int:
        """Returns the bytes that were added between the last settling and the last look."""
        return self._latest.size - self._settled.size

    # Before a command

    async def lend(self, tree: str) -> None:
        """Makes the files those of a tree.

        Unless `take_back` or `restore` follows, the next call starts from nothing.
        """
        state = load_record(self.folder / "state.json")
        (self.folder / "state.json").unlink(missing_ok=True)
        will_grow(self.folder)
        if state and state["installed"] == self._installed_id:
            self.tree = self._settled_tree = state["tree"]
            self._settled = self._latest = await off_loop(Listing.load, self.folder / "listing")
            with suppress(GitError):  # Git may no longer have the tree that was held.
                await self._settle_on(tree)
                return
        await self._start_from_nothing(tree)
        await self._settle_on(tree)

    async def lay_over(self, tree: str) -> list[Change]:
        """Writes the files in which a tree differs from the one that is held. `restore` undoes that too."""
        await until_the_clock_has_passed(self.folder / "listing")
        changes = await self.trees.changes(self.tree, tree)
        if changes:
            # `read-tree -u` would do all of this, but takes four times as long in a large repository.
            await update_index(self.git, changes)
            if deleted := [change.path for change in changes if not change.new]:
                await off_loop(self._delete, deleted)
            await self.write_again([change.path for change in changes if change.new])
        self.tree = tree
        return changes

    async def leave_out(self, paths: Collection[str]) -> None:
        """Removes these paths of a listing, but for the tree's own files in them. No link is followed."""
        if paths:
            inside, tracked = in_project(paths), as_paths(await self.git.run("ls-files", "-z"))
            beyond_links = _in_listing(path for path in inside if not self._has(path))
            await for_each(self.folder, set(paths).difference(beyond_links), "rm", "-rf", "--")
            await self.write_again([path for path in tracked if not inside.isdisjoint(_with_folders([path]))])

    async def look_again(self) -> None:
        """Takes the files as they now are for those to which later ones are compared."""
        self._latest, _ = await self._latest.anew(self.folder)
        await self._settle()
        await until_the_clock_has_passed(self.folder / "listing")

    async def _settle_on(self, tree: str) -> None:
        if changes := await self.lay_over(tree):
            touched = _with_folders(change.path for change in changes)
            if any(map(_is_a_gitignore, touched)):
                # No commit would have a file that was ignored until now, so no command may rely on it.
                strays = await self._not_ignored(set(), have_rules_changed=True)
                await off_loop(self._delete, strays)
                touched |= _with_folders(strays)
            there = await off_loop(lambda: {path for path in touched if self._has(path)})
            self._latest = await self._latest.updated(
                self.folder, there=_in_listing(there), gone=_in_listing(touched - there)
            )
            await self._settle()
            await until_the_clock_has_passed(self.folder / "listing")
        self._settled_tree = tree

    async def _start_from_nothing(self, tree: str) -> None:
        await self.clear()
        make_writable(self.folder)
        if self.installed:
            await output_of(self.installed.folder, *_COPY, *WRITABLE, "index", self.folder)
            self.tree = self.installed.commit
        else:
            await self.git.run("read-tree", "-u", "--reset", tree)
            await off_loop(hand_over, walk(self.files))
            self.tree = tree
        await self.look_again()

    async def clear(self) -> None:
        await off_loop(remove, *(self.folder / name for name in (*WRITABLE, *_OWN)))

    # After a command

    async def inspect(self) -> None:
        """Finds what a command has changed, and removes what could act on the host. None may be running.

        Raises `OSError` if it has made a path that is too long to be handled.
        """
        for name in WRITABLE:
            _reset_folder(self.folder / name, 0o755)
        self.left_in_git = {name for name in (STASH, BISECT, COMMIT) if self._has(f".git/{name}")}
        await off_loop(remove, self.files / ".git", self.folder / "history" / "pack")
        self._latest, self.difference = await self._settled.anew(self.folder)
        if await off_loop(_disarm, self.folder, self.difference.after):
            self._latest, self.difference = await self._settled.anew(self.folder)

    async def take_back(self) -> str:
        """Returns the tree that the files now hold, without those that are ignored, and settles on it."""
        await self.read_back()
        if self.difference.before or self.difference.after:
            await self._settle()
        self._save_state()
        return self.tree

    async def read_back(self, ignoring: Collection[str] = ()) -> str:
        """Returns the tree that the files now hold. `ignoring` are more paths that count as ignored."""
        gone = in_project(self.difference.before.keys() - self.difference.after.keys())
        changed = in_project(self.difference.after.keys() - self.difference.lasting_folders)
        if gone or changed:
            kept = await self._not_ignored(changed, any(map(_is_a_gitignore, gone | changed)), ignoring)
            # Git compares whole seconds, and so could take a file that has changed twice in one for the same.
            if unknown := gone | (kept & in_project(self.difference.within_a_second)):
                await self.git.run("update-index", "--force-remove", "-z", "--stdin", given=as_input(unknown))
            if kept:
                options = ("--add", "--remove", "--replace", "-z", "--stdin")
                await self.git.run("update-index", *options, given=as_input(sorted(kept)))
            if gone or kept:
                self.tree = await self.git.line("write-tree")
        return self.tree

    async def restore(self) -> None:
        """Undoes all since the checkout was last settled, by the host or by a command, in any folder."""
        before, lasting = self.difference.before, self.difference.lasting_folders
        await for_each(self.folder, outermost(self.difference.after.keys() - lasting), "rm", "-rf", "--")
        shutil.copyfile(self.folder / "index.settled", self.index)
        missing = before.keys() - lasting
        if self.installed:
            await for_each(self.installed.folder, outermost(missing), *_COPY, "--parents", "-t", self.folder)
        else:
            await self.write_again(in_project(path for path in missing if not before[path].is_folder))
            await off_loop(_make_folders, self.folder, [path for path in missing if before[path].is_folder])
        for path in lasting:
            _reset_folder(self.folder / path, before[path].mode)
        self.tree = self._settled_tree
        self._latest = await self._settled.updated(self.folder, there=before)
        await self._settle()
        await off_loop(remove, self.folder / "git", self.folder / "history" / "pack")
        self._save_state()

    async def write_again(self, paths: Collection[str]) -> None:
        """Writes these files of the tree anew, whatever has taken their place."""
        if paths:
            await self.git.run("checkout-index", "--force", "-u", "-z", "--stdin", given=as_input(paths))
            await self._hand_over(paths)

    async def _not_ignored(
        self, changed: set[str], have_rules_changed: bool, ignoring: Collection[str] = ()
    ) -> set[str]:
        """Returns the changed paths that are tracked, and all that are neither tracked nor ignored."""
        if not (changed or have_rules_changed):
            return set()
        within = [] if have_rules_changed else _covering(changed)
        git = self.git.with_variables(GIT_LITERAL_PATHSPECS="1")
        options = ("-z", "-t", "--cached", "--others", "--exclude-standard")
        listed = as_paths(await git.run("ls-files", *options, "--", *within))
        of_setup = {*ignoring, *(self.installed.added if self.installed else ())}
        new = (row[2:] for row in listed if row.startswith("?"))
        tracked = (row[2:] for row in listed if not row.startswith("?"))
        return changed.intersection(tracked).union(
            path for path in new if of_setup.isdisjoint([*folders_of(path), path])
        )

    def _has(self, path: str) -> bool:
        """Says whether something is at a path, without following a link on the way there."""
        is_beyond_a_link = any(map(os.path.islink, (self.files / folder for folder in folders_of(path))))
        return not is_beyond_a_link and os.path.lexists(f"{self.files}/{path}")

    def _delete(self, paths: Iterable[str]) -> None:
        """Deletes files as git does, with each folder that is left empty. A submodule is such a folder."""
        for path in filter(self._has, paths):
            with suppress(IsADirectoryError):
                (self.files / path).unlink()
            for step in sorted(_with_folders([path]), reverse=True):
                with suppress(OSError):
                    (self.files / step).rmdir()

    async def _settle(self) -> None:
        self._settled, self._settled_tree = self._latest, self.tree
        self.difference = Difference({}, {})
        await off_loop(self._settled.save, self.folder / "listing")
        shutil.copyfile(self.index, self.folder / "index.settled")

    def _save_state(self) -> None:
        save_record(self.folder / "state.json", {"tree": self._settled_tree, "installed": self._installed_id})

    @property
    def _installed_id(self) -> str | None:
        return self.installed.id if self.installed else None

    async def _hand_over(self, paths: Iterable[str]) -> None:
        await off_loop(hand_over, (f"{self.files}/{path}" for path in _with_folders(paths)))


async def update_index(git: Git, changes: Collection[Change]) -> None:
    """Makes these changes in git's index, and in no file."""
    gone = [f"0 {'0' * 40}\t{change.path}" for change in changes if not change.new]
    there = [f"{change.new.mode} {change.new.id}\t{change.path}" for change in changes if change.new]
    await git.run("update-index", "-z", "--index-info", given=as_input([*gone, *there]))


def in_project(paths: Iterable[str]) -> set[str]:
    """Returns those of a listing's paths that are in `files`, as git names them."""
    return {path.removeprefix("files/") for path in paths if path.startswith("files/")}


def _in_listing(paths: Iterable[str]) -> list[str]:
    return [f"files/{path}" for path in paths]


def _with_folders(paths: Iterable[str]) -> set[str]:
    return {step for path in paths for step in (*folders_of(path), path)}


def outermost(paths: Collection[str]) -> list[str]:
    """Leaves out each path whose folder is among them."""
    return [path for path in paths if path.rpartition("/")[0] not in paths]


def _covering(paths: set[str]) -> list[str]:
    """Returns a few files and folders that hold all these paths, or none if only the whole project does."""
    depth = max(path.count("/") for path in paths) + 1
    while len(paths) > _MOST_PATHSPECS:
        if (depth := depth - 1) == 0:
            return []
        paths = {"/".join(path.split("/")[:depth]) for path in paths}
    return sorted(paths)


def _is_a_gitignore(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"


def _make_folders(checkout: Path, paths: Iterable[str]) -> None:
    for path in sorted(paths):
        (checkout / path).mkdir(exist_ok=True)
        hand_over([checkout / path])


def _reset_folder(folder: Path, mode: int) -> None:
    """Takes away what a command can leave on a folder itself: its mode, its attributes and its ACL."""
    folder.chmod(0o700)
    with suppress(OSError):  # Not every disk has attributes.
        for name in os.listxattr(folder):
            if name.startswith(("user.", "system.posix_acl")):
                os.removexattr(folder, name)
    folder.chmod(mode)


def _disarm(checkout: Path, changed: dict[str, Entry]) -> bool:
    """Removes each `.git`, special file and set-id bit among what has changed. Says whether there was any.

    Git would obey the settings of a repository that it finds inside, and would wait for ever at a pipe.
    """
    unwanted, has_mended = set(), False
    for path, entry in changed.items():
        if len(os.fsencode(f"{checkout}/{path}")) > _LONGEST_PATH:
            raise OSError("a path is too long")
        is_a_repository = path.startswith("files/") and path.rpartition("/")[2].lower() == ".git"
        if is_a_repository or entry.kind not in "fdl":
            unwanted.add(path)
        safe = (entry.mode | (0o700 if entry.is_folder else 0o400)) & ~(stat.S_ISUID | stat.S_ISGID)
        if safe != entry.mode and entry.kind in "fd":
            (checkout / path).chmod(safe)
            has_mended = True
    for path in unwanted:
        remove(checkout / path)
        if os.path.lexists(checkout / path):
            raise WorkspaceError("a command has left a file that cannot be removed")
    return has_mended or bool(unwanted)
