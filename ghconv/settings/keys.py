import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey


@lru_cache(maxsize=2)  # Checking a key takes tens of milliseconds.
def private_key(pem: str) -> "RSAPrivateKey":
    """An App's key, also as a variable carries it: with a literal `\\n` for each line break."""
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
