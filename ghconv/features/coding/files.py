"""These tools change the work tree. Nothing reaches GitHub until it is committed."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

from ghconv.access import commits, masks
from ghconv.access.provenance import Provenance
from ghconv.agent.guidance import meet_files
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import EXECUTABLE, FOLDER, LFS_POINTER, PLAIN, SUBMODULE, as_text
from ghconv.domain.names import is_utf8, shown_name, why_not_a_new_name
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.coding.committable import check_changes
from ghconv.features.lookups.files import FilesRead
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.trees import GitEntry, Trees
from ghconv.github.arguments import file_path, filled
from ghconv.settings import Settings
from ghconv.workspace import edits
from ghconv.workspace.worktree import WorkTree

FAILED = "It failed."
"""A stored result begins with this if its call has changed the work tree, and yet has failed."""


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
        work = await workspace_of(turn).work_tree(target)
        await turn.record(Provenance(work.origin.outside))  # An error or a write can quote its files too.
        return cls(turn, target, work)

    @property
    def done_before(self) -> str | None:
        """Returns the result of this very call, if it was made before the process was killed."""
        return self.work.saved.calls.get(self.turn.call)

    @property
    def settings(self) -> Settings:
        """Returns the settings of the work tree's repository, which need not be the thread's."""
        return self.turn.access.live.for_repo(self.repo.name)

    async def trees(self) -> Trees:
        return await self.work.trees()

    async def writable(self, given: str) -> str:
        """Returns the real path for one that the model has given, or raises if it is never written."""
        path = await (await self.trees()).meant(await self.work.tree(), filled("path", file_path(given)))
        if why := commits.why_closed(path, self.settings.closed_paths):
            raise DeniedError(why)
        nearest, entry = await self._nearest(path)
        if entry.mode == SUBMODULE:
            raise DeniedError(f"{shown_name(nearest)} is a submodule, whose files are in another repository")
        return path

    async def entry(self, path: str) -> GitEntry | None:
        return (await (await self.trees()).entries(await self.work.tree(), path)).get(path)

    async def files_at(self, path: str) -> dict[str, GitEntry]:
        if found := await (await self.trees()).entries(await self.work.tree(), path, below=True):
            return found
        raise DeniedError(f"there is no {path}")

    async def check_free(self, path: str) -> None:
        """Raises unless a new file can be put there, since git would silently drop what is in its way."""
        nearest, entry = await self._nearest(path)
        if nearest == path:
            raise DeniedError(f"{path} exists already")
        if entry.mode != FOLDER:
            raise DeniedError(f"{nearest} is not a folder")
        if why := why_not_a_new_name(path):
            raise DeniedError(why)

    async def content(self, path: str, entry: GitEntry) -> bytes:
        if not entry.is_file:
            raise DeniedError(f"{path} is a {'folder' if entry.mode == FOLDER else 'link'}, and not a file")
        if b"\0" in (content := (await (await self.trees()).contents([entry]))[entry]):
            raise DeniedError(f"{path} is not a text file")
        if content.startswith(LFS_POINTER.encode()):
            raise DeniedError(f"{path} is stored in Git LFS, so its content is not here")
        return content

    async def write(
        self, path: str, old: bytes, new: bytes, mode: str, said: str, *, is_known: bool
    ) -> Classified:
        """Writes a file. With `is_known` the model has seen all of it, and so may later write it whole."""
        read = await self._files_read() if await off_loop(masks.has_a_mark, as_text(new)) else []
        secrets = self.turn.settings.secrets()
        await off_loop(commits.check_text, path, as_text(old), as_text(new), secrets, read)
        version = masks.version_of(as_text(new)) if is_known else None
        told = tag("file", said, repo=self.repo.name, path=shown_name(path), version=version)
        result = await self.change({path: await (await self.trees()).add(new, mode)}, told)
        self.turn.state(FilesRead).add(self.repo.name, path, version)
        return result

    async def change(self, entries: Mapping[str, GitEntry | None], told: str) -> Classified:
        """Puts each entry at its path, or with `None` deletes what is there."""
        trees, before = await self.trees(), await self.work.tree()
        tree, added = await trees.with_entries(before, entries), [path for path in entries if entries[path]]
        if added and (ignored := set(added) - (await trees.entries(tree, *added, below=True)).keys()):
            raise DeniedError(f"git does not take {shown_name(min(ignored))} as the name of a file")
        await check_changes(trees, tree, await trees.changes(before, tree), self.settings)
        await self.work.keep(tree, {self.turn.call: told}, self.turn.key)
        meet_files(self.turn, self.repo, filter(is_utf8, entries))
        remark = f"\n[{self.work.remark}.]" if self.work.remark else ""
        return Classified(told + remark, is_as_asked=not remark)

    async def _nearest(self, path: str) -> tuple[str, GitEntry]:
        return await (await self.trees()).nearest(await self.work.tree(), path)

    async def _files_read(self) -> list[str]:
        """Returns the text of each file here that the model has read."""
        entries = [
            await self.entry(path)
            for repo, path in self.turn.state(FilesRead).versions
            if path and repo == self.repo.name
        ]
        contents = await (await self.trees()).contents(entry for entry in entries if entry and entry.is_file)
        return [as_text(content) for content in contents.values()]


def in_work_tree(function: Callable[..., Awaitable[Classified]]) -> Callable[..., Awaitable[Classified]]:
    """Turns a function that takes an `OpenTree` into one that takes the turn and the argument `repo`.

    A call that has changed the work tree before a crash gets its stored result, and is not made twice.
    """

    @wraps(function)
    async def run(turn: Turn, repo: str | None, **arguments: Any) -> Classified:
        here = await OpenTree.of(turn, repo)
        if told := here.done_before:
            turn.state(FilesRead).add_from(told)
            return Classified(told, has_failed=told.startswith(FAILED))
        return await function(here, **arguments)

    own = inspect.signature(function).parameters.values()
    repo = inspect.Parameter("repo", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=RepoName)
    run.__signature__ = inspect.Signature([*own, repo])  # type: ignore[attr-defined]
    return run


@tool(edits=True)
@in_work_tree
async def edit_file(here: OpenTree, path: str, old: str, new: str) -> Classified:
    """Replace `old`, which must occur exactly once in the file."""
    turn, path = here.turn, await here.writable(path)
    if (entry := await here.entry(path)) is None:
        raise DeniedError(f"there is no {path}. Make it with write_file")
    content = await here.content(path, entry)
    try:
        edited, line = await off_loop(edits.replaced, content, old, new)
    except DeniedError as error:
        mark = masks.mark_added(as_text(content), old, turn.settings.secrets())
        advice = f". It has {mark}, so choose text beside that" if mark else ""
        raise DeniedError(f"{error}{advice}") from None
    if edited == content:
        raise DeniedError("this edit would change nothing")
    seen = turn.state(FilesRead).versions.get((here.repo.name, path), ())
    is_known = masks.version_of(as_text(content)) in seen
    return await here.write(path, content, edited, entry.mode, f"Edited at line {line}.", is_known=is_known)


@tool(edits=True)
@in_work_tree
async def write_file(here: OpenTree, path: str, content: str, executable: bool | None = None) -> Classified:
    """Write a whole file."""
    turn, path = here.turn, await here.writable(path)
    old, mode = b"", PLAIN
    if entry := await here.entry(path):
        old, mode = await here.content(path, entry), entry.mode
        seen = turn.state(FilesRead).versions.get((here.repo.name, path))
        await off_loop(commits.check_rewrite, path, as_text(old), seen, turn.room, turn.settings.secrets())
    else:
        await here.check_free(path)
    may_be_a_copy = old or turn.state(FilesRead).versions
    if may_be_a_copy and masks.is_numbered(content) and not masks.is_numbered(as_text(old)):
        raise DeniedError(f"{path} would gain the line numbers that reading adds. Leave them out")
    if executable is not None:
        mode = EXECUTABLE if executable else PLAIN
    new = await off_loop(edits.rewritten, old, content)
    return await here.write(path, old, new, mode, "Written.", is_known=True)


@tool(edits=True)
@in_work_tree
async def move_file(here: OpenTree, path: str, to: str) -> Classified:
    """Move a file or folder."""
    path, to = await here.writable(path), await here.writable(to)
    files = await here.files_at(path)
    await here.check_free(to)
    moved = {to + name.removeprefix(path): entry for name, entry in files.items()}
    return await here.change({**dict.fromkeys(files), **moved}, f"Moved to {to}.")


@tool(edits=True)
@in_work_tree
async def delete_file(here: OpenTree, path: str) -> Classified:
    """Delete a file or folder."""
    path = await here.writable(path)
    return await here.change(dict.fromkeys(await here.files_at(path)), f"Deleted {path}.")
