"""Describes what one run of `sandbox.setup` has left on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ghconv.workspace.records import load_record, save_record


@dataclass(frozen=True, kw_only=True)
class Installed:
    """Names a checkout in which `setup` has run. It is only ever copied from."""

    folder: Path
    id: str
    """Tells this run from any other, even with the same manifests."""
    commit: str
    """The commit that it ran on, whose files are in the checkout too."""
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
