"""Loads what ghconv needs to reach a server: secrets, an App's private key and the trusted certificates."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ghconv.domain.errors import UsageError
from ghconv.settings.sources import (
    from_toml,
    is_wanted,
    read_dotenv,
    read_text,
    secrets_in,
    settings_path,
    tidy,
)

if TYPE_CHECKING:
    from ssl import SSLContext

    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey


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


def read_secret(key: str, named: Path | None = None) -> Secret | None:
    """Reads one secret from where `load_settings` would take it, with no look at the other settings."""
    path = settings_path(named)
    sources = [secrets_in(tidy(os.environ), "the environment", Path.cwd())]
    if (dotenv := path.with_name(".env")).is_file():
        sources.append(secrets_in(tidy(read_dotenv(dotenv)), str(dotenv), path.parent))
    if is_wanted(named):
        sources.append(from_toml(path))
    value = next((source.values[key] for source in sources if key in source.values), "")
    if not str(value).strip():
        return None
    return Secret(value if isinstance(value, Path) else str(value))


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


def shared_ssl_context(load: Callable[[], "SSLContext"]) -> "SSLContext":
    """Returns the certificates that `load` finds. All clients share them, since loading takes 40 ms.

    Each library brings its own `load`, since they differ when SSL_CERT_FILE and SSL_CERT_DIR are not set.
    """
    return _ssl_context(load, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(maxsize=8)
def _ssl_context(load: Callable[[], "SSLContext"], *_cache_keys: str | None) -> "SSLContext":
    return load()
