"""Hands a tool its work tree, and keeps a call from changing that twice."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

from ghconv.access import commits, masks
from ghconv.agent.tags import tag
from ghconv.agent.tools.tool import Classified, RepoName
from ghconv.agent.turn import Turn
from ghconv.coding.templates import template_ahead
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import FOLDER, as_text
from ghconv.domain.threads import Repo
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
        self.turn.meet(self.repo, entries)
        remark = f"\n[{self.work.remark}.]" if self.work.remark else ""
        return Classified(told + remark + await template_ahead(self.turn, self.repo))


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
