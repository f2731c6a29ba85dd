from contextlib import suppress
from pathlib import Path

from ghconv.domain.errors import UsageError
from ghconv.settings.files import read_text


class Secret:
    """A value that is never printed. One kept in a file is read at each use, so it can be rotated."""

    def __init__(self, source: str | Path) -> None:
        self._path = source if isinstance(source, Path) else None
        self._value = (read_text(source) if isinstance(source, Path) else source).strip()
        if not self._value:
            raise UsageError(f"{source} is empty. Put the secret in it.")

    def reveal(self) -> str:
        if self._path:
            # For a moment during a rotation, the file can be missing or empty.
            with suppress(UsageError):
                self._value = read_text(self._path).strip() or self._value
        return self._value

    def __repr__(self) -> str:
        return "Secret(…)"
