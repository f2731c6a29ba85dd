"""Keeps the default branch's history in packs of its own, which sandboxes may read.

The mirror also has the objects of forks and of other branches, so no sandbox may see that. Each time that the
branch moves, one pack is added with what it has gained.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ghconv.event_loop import off_loop
from ghconv.git.program import Git
from ghconv.workspace.disk import remove, will_grow
from ghconv.workspace.locks import alone

_MOST_LAYERS = 30
_PACKING_SECONDS = 20 * 60


@dataclass(frozen=True)
class History:
    """Holds one folder for each pack, which is named for its place and for the commit that it reaches."""

    mirror: Git
    folder: Path
    branch: str
    tip: str

    async def link_into(self, packs: Path) -> None:
        """Links the packs into a folder, so that a command keeps them whatever happens to the branch."""
        async with alone(self.folder / "lock"):
            for layer in await self._layers():
                link_packs(layer, packs)

    async def _layers(self) -> list[Path]:
        layers = sorted(self.folder.glob("layer-*"))
        if layers and _tip_of(layers[-1]) == self.tip:
            return layers
        will_grow(self.folder)
        most = 1 if len(layers) >= _MOST_LAYERS else len(layers)
        # What was pushed away by force goes too, since it may be a secret that was purged.
        while layers and (len(layers) > most or not await self._leads_to_the_tip(_tip_of(layers[-1]))):
            await off_loop(remove, layers.pop().replace(self.folder / f"old-{os.urandom(8).hex()}"))
        if not layers or _tip_of(layers[-1]) != self.tip:
            new, git = self.folder / "new", self.mirror.writing_to(self.folder)
            await off_loop(remove, self.folder / "objects" / "pack", *self.folder.glob("old-*"))
            await write_pack(git, [self.tip, *(f"^{_tip_of(layer)}" for layer in layers[-1:])], new)
            layers.append(new.replace(self.folder / f"layer-{len(layers):03}-{self.tip}"))
        return layers

    async def _leads_to_the_tip(self, commit: str) -> bool:
        base = await self.mirror.run("merge-base", commit, self.tip, ok=(0, 1, 128))
        return base.decode().strip() == commit


async def write_pack(git: Git, revisions: Iterable[str], folder: Path) -> None:
    """Fills a folder anew with one pack, of all that these revisions reach and those with `^` do not."""
    await off_loop(_make_empty, folder)
    # The mirror's deltas are used again, and no time goes to looking for others.
    options = ("--quiet", "--revs", "--non-empty", "--delta-base-offset", "--window=0")
    given = "".join(f"{revision}\n" for revision in revisions).encode()
    await git.run("pack-objects", *options, f"{folder}/pack", given=given, seconds=_PACKING_SECONDS)


def _make_empty(folder: Path) -> None:
    if folder.exists():
        remove(folder)
    folder.mkdir()


def link_packs(source: Path, packs: Path) -> None:
    for file in source.glob("pack-*"):
        if not (packs / file.name).exists():
            file.chmod(0o444)
            os.link(file, packs / file.name)


def _tip_of(layer: Path) -> str:
    return layer.name.rpartition("-")[2]
