"""Puts changes to one repository's table into the settings file."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from ghconv.domain.errors import UsageError
from ghconv.ops.sandbox_setup.table import Change
from ghconv.ops.sandbox_setup.toml_edits import with_value
from ghconv.settings import Settings
from ghconv.settings.load import settings_from, variable_sources
from ghconv.settings.sources import from_toml_text, read_text


@dataclass(frozen=True)
class SettingsFile:
    """Reads the file anew each time, since a person may edit it while the tests run."""

    path: Path
    repo: str

    def check_writable(self) -> None:
        real = self.path.resolve()
        folder = next(folder for folder in real.parents if folder.exists())
        if (real.exists() and not (real.is_file() and os.access(real, os.W_OK))) or not os.access(
            folder, os.W_OK
        ):
            raise UsageError(
                f"Cannot write {self.path}. Name another with --config, or print the table with --dry-run."
            )

    def settings_with(self, changes: Sequence[Change]) -> Settings:
        """Returns the settings that every command will have once these changes are written."""
        text = self._changed(self._text(), changes).removeprefix("\ufeff")
        return settings_from([from_toml_text(text, self.path), *variable_sources(self.path)])

    def write(self, changes: Sequence[Change]) -> None:
        """Replaces the file whole or not at all. It keeps its owner and mode, and a link to it stays."""
        self.settings_with(changes)
        real, text = self.path.resolve(), self._changed(self._text(), changes)
        try:
            real.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=real.parent, delete=False) as file:
                try:
                    file.write(text.encode())
                    file.flush()
                    with suppress(FileNotFoundError):
                        old = real.stat()
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                        os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                    os.fsync(file)
                    Path(file.name).replace(real)
                finally:
                    Path(file.name).unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}. Run this as its owner.") from None

    def _text(self) -> str:
        if not self.path.is_file():
            return ""
        from_toml_text(read_text(self.path), self.path)  # It explains what is wrong with a broken file.
        return self.path.read_bytes().decode()

    def _changed(self, text: str, changes: Sequence[Change]) -> str:
        table = ("repo", self.repo, "sandbox")
        for change in changes:
            text = with_value(text, table, tuple(change.key.split(".")), change.value, appends=change.appends)
        return text
