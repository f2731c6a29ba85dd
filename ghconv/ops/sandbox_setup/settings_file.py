"""Puts changes to one repository's table into the settings file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ghconv.domain.errors import UsageError
from ghconv.ops.sandbox_setup.table import Change
from ghconv.ops.sandbox_setup.toml_edits import with_changes
from ghconv.settings import Settings
from ghconv.settings.draft import write_private
from ghconv.settings.load import settings_from, variable_sources
from ghconv.settings.sources import from_toml, from_toml_text


@dataclass(frozen=True)
class SettingsFile:
    """Reads the file anew each time, since a person may edit it while the tests run."""

    path: Path
    repo: str

    def check_writable(self) -> None:
        real = self.path.resolve()
        folder = next(folder for folder in real.parents if folder.exists())
        is_locked = real.exists() and not (real.is_file() and os.access(real, os.W_OK))
        if is_locked or not os.access(folder, os.W_OK):
            raise UsageError(
                f"Cannot write {self.path}. Name another with --config, or print the table with --dry-run."
            )

    def settings_with(self, changes: Sequence[Change]) -> Settings:
        """Returns the settings that every command will have once these changes are written."""
        text = self._text_with(changes).removeprefix("\ufeff")
        return settings_from([from_toml_text(text, self.path), *variable_sources(self.path)])

    def write(self, changes: Sequence[Change]) -> None:
        """Replaces the file whole or not at all. It keeps its owner and mode, and a link to it stays."""
        self.settings_with(changes)
        real = self.path.resolve()
        write_private(real, self._text_with(changes), like=real.stat() if real.exists() else None)

    def _text_with(self, changes: Sequence[Change]) -> str:
        text = ""
        if self.path.is_file():
            from_toml(self.path)  # It explains what is wrong with a broken file.
            text = self.path.read_bytes().decode()
        changed = with_changes(text, ("repo", self.repo, "sandbox"), changes)
        if changed is None:
            raise UsageError(
                f"Cannot add to the table of {self.repo} as {self.path} writes it. "
                f'Move its sandbox keys under the heading [repo."{self.repo}".sandbox], and run this again.'
            )
        return changed
