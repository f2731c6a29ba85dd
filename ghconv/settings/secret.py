import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from contextlib import suppress
from pathlib import Path

from ghconv.domain.errors import UsageError
from ghconv.settings.files import read_text


class Secret:
    """Holds a value that is never printed. One kept in a file is read at each use, so it can be rotated."""

    def __init__(self, source: str | Path) -> None:
        self.path = source if isinstance(source, Path) else None
        self._value = (read_text(source) if isinstance(source, Path) else source).strip()
        if not self._value:
            raise UsageError(f"{source} is empty. Put the secret in it.")

    def reveal(self) -> str:
        if self.path:
            # For a moment during a rotation, the file can be missing or empty.
            with suppress(UsageError):
                self._value = read_text(self.path).strip() or self._value
        return self._value

    def __repr__(self) -> str:
        return "Secret(…)"


@lru_cache(maxsize=2)  # Checking a key takes tens of milliseconds.
def private_key(pem: str) -> "RSAPrivateKey":
    """Loads an App's key, also as a variable carries it: with a literal `\\n` for each line break."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(re.sub(r"(?:\\r)?\\n", "\n", pem).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError(
            "it is not an RSA private key. Give the whole content of the .pem file from the App's settings "
            "page, or its path as app_private_key_file"
        )
    return key
