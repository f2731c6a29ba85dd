"""These tools change the work tree. Nothing reaches GitHub until it is committed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ghconv.access import commits, masks
from ghconv.agent.tags import tag
from ghconv.agent.tools.tool import Classified, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import EXECUTABLE, PLAIN, File, as_text
from ghconv.domain.threads import Repo
from ghconv.github.arguments import file_path, filled
from ghconv.offloading import off_loop
from ghconv.workspace import editing
from ghconv.workspace.trees import FOLDER, Entry, Trees
from ghconv.workspace.worktree import WorkTree


@dataclass(frozen=True)
class OpenTree:
    """Holds the work tree for one tool call."""

    turn: Turn
    repo: Repo
    work: WorkTree

    @classmethod
    async def of(cls, turn: Turn, repo: str | None) -> Self:
        await turn.readable(repo)  # Whether an edit fits tells what a file holds.
        target = await turn.repos.writable(repo)
        work = await turn.workspace.work_tree(target)
        await turn.mark_outside(work.origin.outside)
        return cls(turn, target, work)

    @property
    def done_before(self) -> str | None:
        """What came of this very call, if it was made before the process was killed."""
        return self.work.saved.calls.get(self.turn.call)

    async def trees(self) -> Trees:
        return await self.work.trees()

    async def entry(self, path: str) -> Entry | None:
        return (await (await self.trees()).entries(await self.work.tree(), path)).get(path)

    async def files_at(self, path: str) -> dict[str, Entry]:
        if found := await (await self.trees()).entries(await self.work.tree(), path, below=True):
            return found
        raise DeniedError(f"there is no {path}")

    async def check_free(self, path: str) -> None:
        """Raises unless a new file can be put there, since git would silently drop what is in its way."""
        if await self.entry(path):
            raise DeniedError(f"{path} exists already")
        while path := path.rpartition("/")[0]:
            if (entry := await self.entry(path)) and entry.mode != FOLDER:
                raise DeniedError(f"{path} is not a folder")

    async def content(self, path: str, entry: Entry) -> bytes:
        if not entry.is_file:
            raise DeniedError(f"{path} is a {'folder' if entry.mode == FOLDER else 'link'}, and not a file")
        if b"\0" in (content := (await (await self.trees()).contents([entry]))[entry]):
            raise DeniedError(f"{path} is not a text file")
        return content

    async def write(
        self, path: str, old: bytes, new: bytes, mode: str, said: str, *, is_known: bool
    ) -> Classified:
        """`is_known` says that the model has seen or written all of the file, and so may write it whole."""
        await off_loop(commits.check_text, path, as_text(old), as_text(new), self.turn.settings.secrets())
        version = masks.version_of(as_text(new)) if is_known else None
        told = tag("file", said, repo=self.repo.name, path=path, version=version)
        result = await self.change({path: await (await self.trees()).add(new, mode)}, told)
        self.turn.note_file((self.repo.name, path), version)
        return result

    async def change(self, entries: Mapping[str, Entry | None], told: str) -> Classified:
        await self.work.change(entries, {self.turn.call: told})
        return Classified(f"{told}\n[{self.work.remark}.]" if self.work.remark else told)


@tool(edits=True)
async def checkout(turn: Turn, ref: str, discard: bool = False, repo: RepoName = None) -> Classified:
    """Start the work tree from another branch. `discard` drops uncommitted changes."""
    here = await OpenTree.of(turn, repo)
    if here.done_before:
        return Classified(here.done_before)
    if here.work.has_changes and not (discard or here.work.is_all_asked_for):
        raise DeniedError("the work tree has changes. Commit them first, or set `discard`")
    origin = await here.work.origins.find(ref)
    await turn.mark_outside(origin.outside)
    told = f"The work tree is now {ref}, at {origin.commit[:10]}."
    follows = "" if origin == await here.work.origins.start() else origin.branch or origin.commit
    await here.work.start_from(origin, follows, {turn.call: told})
    return Classified(told)


@tool(edits=True)
async def edit_file(turn: Turn, path: str, old: str, new: str, repo: RepoName = None) -> Classified:
    """Replace `old`, which must occur exactly once in the file."""
    here, path = await OpenTree.of(turn, repo), _writable(path)
    if here.done_before:
        return Classified(here.done_before)
    if (entry := await here.entry(path)) is None:
        raise DeniedError(f"there is no {path}. Make it with write_file")
    content = await here.content(path, entry)
    try:
        edited, line = await off_loop(editing.replaced, content, old, new)
    except DeniedError as error:
        mark = masks.mark_added(as_text(content), old, turn.settings.secrets())
        raise DeniedError(
            f"{error}" + (f". It has {mark}, so choose text beside that" if mark else "")
        ) from None
    if edited == content:
        raise DeniedError("this edit would change nothing")
    is_known = masks.version_of(as_text(content)) in turn.files_read.get((here.repo.name, path), ())
    return await here.write(path, content, edited, entry.mode, f"Edited at line {line}.", is_known=is_known)


@tool(edits=True)
async def write_file(
    turn: Turn, path: str, content: str, executable: bool | None = None, repo: RepoName = None
) -> Classified:
    """Write a whole file."""
    here, path = await OpenTree.of(turn, repo), _writable(path)
    if here.done_before:
        return Classified(here.done_before)
    old, mode = b"", PLAIN
    if entry := await here.entry(path):
        old, mode = await here.content(path, entry), entry.mode
        seen, file = turn.files_read.get((here.repo.name, path)), File(path, "text", as_text(old))
        await off_loop(commits.check_rewrite, file, seen, turn.room, turn.settings.secrets())
    else:
        await here.check_free(path)
    if (old or turn.files_read) and masks.is_numbered(content) and not masks.is_numbered(as_text(old)):
        raise DeniedError(f"{path} would gain the line numbers that reading adds. Leave them out")
    mode = mode if executable is None else EXECUTABLE if executable else PLAIN
    new = await off_loop(editing.rewritten, old, content)
    return await here.write(path, old, new, mode, "Written.", is_known=True)


@tool(edits=True)
async def move_file(turn: Turn, path: str, to: str, repo: RepoName = None) -> Classified:
    """Move a file or folder."""
    here, path, to = await OpenTree.of(turn, repo), _writable(path), _writable(to)
    if here.done_before:
        return Classified(here.done_before)
    files = await here.files_at(path)
    await here.check_free(to)
    moved = {to + name.removeprefix(path): entry for name, entry in files.items()}
    return await here.change({**dict.fromkeys(files), **moved}, f"Moved to {to}.")


@tool(edits=True)
async def delete_file(turn: Turn, path: str, repo: RepoName = None) -> Classified:
    """Delete a file or folder."""
    here, path = await OpenTree.of(turn, repo), _writable(path)
    if here.done_before:
        return Classified(here.done_before)
    return await here.change(dict.fromkeys(await here.files_at(path)), f"Deleted {path}.")


def _writable(path: str) -> str:
    commits.check_path(path := filled("path", file_path(path)))
    return path
