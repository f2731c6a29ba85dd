"""Shares the trusted certificates among the clients of one process, since loading them takes 40 ms."""

import os
from collections.abc import Callable
from functools import lru_cache
from ssl import SSLContext


def shared_ssl_context(load: Callable[[], SSLContext]) -> SSLContext:
    """Returns what `load` makes of SSL_CERT_FILE and SSL_CERT_DIR. Libraries differ when neither is set."""
    return _loaded(load, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(maxsize=8)
def _loaded(load: Callable[[], SSLContext], *_variables: str | None) -> SSLContext:
    return load()
