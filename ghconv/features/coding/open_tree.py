"""Hands a tool its work tree, and keeps a call from changing that twice."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

from ghconv.access import commits, masks
from ghconv.access.provenance import Provenance
from ghconv.agent.guidance import meet_files
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, RepoName
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import FOLDER, LFS_POINTER, SUBMODULE, as_text
from ghconv.domain.names import is_utf8, shown_name, why_not_committable
from ghconv.domain.threads import Repo
from ghconv.features.coding.templates import template_ahead
from ghconv.features.lookups.files import FilesRead
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.arguments import file_path, filled
from ghconv.offloading import off_loop
from ghconv.workspace.trees import Entry, Trees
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
        work = await workspace_of(turn).work_tree(target)
        await turn.record(Provenance(work.origin.outside))  # An error or a write can quote its files too.
        return cls(turn, target, work)

    @property
    def done_before(self) -> str | None:
        """What came of this very call, if it was made before the process was killed."""
        return self.work.saved.calls.get(self.turn.call)

    async def trees(self) -> Trees:
        return await self.work.trees()

    async def writable(self, given: str) -> str:
        """Returns the real path for one that the model has given, or raises if it is never written."""
        path = await (await self.trees()).meant(await self.work.tree(), filled("path", file_path(given)))
        commits.check_path(path)
        if why := why_not_committable(path, is_new=False):
            raise DeniedError(why)
        nearest, entry = await (await self.trees()).nearest(await self.work.tree(), path)
        if entry.mode == SUBMODULE:
            raise DeniedError(f"{shown_name(nearest)} is a submodule, whose files are in another repository")
        return path

    async def entry(self, path: str) -> Entry | None:
        return (await (await self.trees()).entries(await self.work.tree(), path)).get(path)

    async def files_at(self, path: str) -> dict[str, Entry]:
        if found := await (await self.trees()).entries(await self.work.tree(), path, below=True):
            return found
        raise DeniedError(f"there is no {path}")

    async def check_free(self, path: str) -> None:
        """Raises unless a new file can be put there, since git would silently drop what is in its way."""
        nearest, entry = await (await self.trees()).nearest(await self.work.tree(), path)
        if nearest == path:
            raise DeniedError(f"{path} exists already")
        if entry.mode != FOLDER:
            raise DeniedError(f"{nearest} is not a folder")
        if why := why_not_committable(path, is_new=True):
            raise DeniedError(why)

    async def content(self, path: str, entry: Entry) -> bytes:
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
        """`is_known` says that the model has seen or written all of the file, and so may write it whole."""
        read = await self._files_read() if await off_loop(masks.has_a_mark, as_text(new)) else []
        secrets = self.turn.settings.secrets()
        await off_loop(commits.check_text, path, as_text(old), as_text(new), secrets, read)
        version = masks.version_of(as_text(new)) if is_known else None
        told = tag("file", said, repo=self.repo.name, path=path, version=version)
        result = await self.change({path: await (await self.trees()).add(new, mode)}, told)
        self.turn.state(FilesRead).add(self.repo.name, path, version)
        return result

    async def change(self, entries: Mapping[str, Entry | None], told: str) -> Classified:
        await self.work.change(entries, {self.turn.call: told}, self.turn.key)
        meet_files(self.turn, self.repo, filter(is_utf8, entries))
        remark = f"\n[{self.work.remark}.]" if self.work.remark else ""
        return Classified(told + remark + await template_ahead(self.turn, self.repo))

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
    """Turns a function that takes an `OpenTree` into one that takes the turn and the argument `repo`."""

    @wraps(function)
    async def run(turn: Turn, repo: str | None, **arguments: Any) -> Classified:
        here = await OpenTree.of(turn, repo)
        return Classified(here.done_before) if here.done_before else await function(here, **arguments)

    own = inspect.signature(function).parameters.values()
    repo = inspect.Parameter("repo", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=RepoName)
    run.__signature__ = inspect.Signature([*own, repo])  # type: ignore[attr-defined]
    return run
