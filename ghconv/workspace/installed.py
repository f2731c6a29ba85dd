"""Describes what one run of `sandbox.setup` or of `run_online` has left on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ghconv.workspace.disk import remove
from ghconv.workspace.records import load_record, save_record


@dataclass(frozen=True, kw_only=True)
class OnlineInstall:
    """Holds what the store knows of an install by `run_online`. Its files are on one machine, at most."""

    id: str
    command: str
    doubt: str | None
    """Why a fresh clone might get other dependencies, even with the same manifests."""

    def folder_in(self, work_tree: Path) -> Path:
        """Returns its place inside its work tree's folder, with which it is erased and trimmed."""
        return work_tree / f"online-{self.id}"

    def remove_others_in(self, work_tree: Path) -> None:
        remove(*(each for each in work_tree.glob("online-*") if each != self.folder_in(work_tree)))


@dataclass(frozen=True, kw_only=True)
class Installed:
    """Names a checkout in which `setup` or `run_online` has run. It is only ever copied from."""

    folder: Path
    id: str
    """Tells this run from any other, even with the same manifests."""
    commit: str
    """The commit that it ran on, or the tree that `run_online` left. Those files are in the checkout too."""
    size: int
    """The bytes that it has added."""
    added: tuple[str, ...]
    """The outermost files and folders that it has added to the project. They count as ignored."""

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if facts := load_record(folder / "installed.json"):
            return cls(folder=folder, added=tuple(facts.pop("added")), **facts)
        return None

    def save(self) -> None:
        facts = {"id": self.id, "commit": self.commit, "size": self.size, "added": self.added}
        save_record(self.folder / "installed.json", facts)
