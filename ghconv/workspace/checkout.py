"""Puts a tree's files on disk for a command, and reads back what the command has made of them."""

import stat
from pathlib import Path

from ghconv.event_loop import off_loop
from ghconv.git.program import EMPTY_TREE, Git
from ghconv.workspace.disk import remove, size_of, walk, will_grow
from ghconv.workspace.sandbox.folders import WRITABLE, hand_over, make_writable


class Checkout:
    """Keeps a folder in which a sandbox can write `files` and `home`. Git's index is out of its reach."""

    def __init__(self, git: Git, folder: Path) -> None:
        self.folder, self.files = folder, folder / "files"
        self._git = git.with_variables(GIT_WORK_TREE=self.files, GIT_INDEX_FILE=folder / "index")
        self._stamp = folder / "stamp"
        """The file that names the tree which the files hold. It is absent while that is not known."""

    async def lend(self, tree: str) -> None:
        """Makes the files those of a tree. Unless `take_back` follows, the next call starts from nothing."""
        held = self._stamp.read_text() if self._stamp.exists() else None
        self._stamp.unlink(missing_ok=True)
        will_grow(self.folder)
        if not held:
            await self.clear()
            make_writable(self.folder)
        if held != tree:
            await self._git.run("read-tree", "-u", "--reset", tree)
            await off_loop(hand_over, walk(self.files))

    async def clear(self) -> None:
        await off_loop(remove, *(self.folder / name for name in (*WRITABLE, "index", "index.lock")))

    async def disarm(self) -> int:
        """Removes what could act on the host, and returns the size of the rest. No command may be running."""
        return await off_loop(lambda: _disarm(self.files) + _disarm(self.folder / "home", keep_all=True))

    async def take_back(self) -> str:
        """Returns the tree that the files now hold, without those that the repository ignores."""
        await self._git.run("add", "--all")
        tree = await self._git.line("write-tree")
        self._stamp.write_text(tree)
        return tree

    async def remove_tracked_files(self) -> None:
        """Leaves only what a command has added."""
        await self._git.run("read-tree", "-u", "--reset", EMPTY_TREE)


def _disarm(folder: Path, *, keep_all: bool = False) -> int:
    """Removes each `.git`, special file and set-id bit in a folder, and returns the size of the rest.

    Git would obey the settings of a repository that it finds inside, and would wait for ever at a pipe.
    """
    folder.chmod(0o755)
    size = 0
    for entry in walk(folder):
        mode = entry.stat(follow_symlinks=False).st_mode
        is_ordinary = stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)
        if not keep_all and (entry.name.lower() == ".git" or not is_ordinary):
            remove(entry.path)
            continue
        readable = mode | (0o700 if stat.S_ISDIR(mode) else 0o400)
        safe = readable & ~(stat.S_ISUID | stat.S_ISGID)
        if safe != mode and not stat.S_ISLNK(mode):
            Path(entry).chmod(stat.S_IMODE(safe))
        size += size_of(entry)
    return size
