"""Lets git reach a repository on the forge."""

import base64
import os
from dataclasses import replace
from urllib.request import getproxies

from ghconv.domain.files import GitRemote
from ghconv.git.program import Git

_SETTINGS = {
    "http.followRedirects": "false",  # The token would go along.
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    "fetch.unpackLimit": "1",  # A pack arrives whole or not at all, so a commit never lacks its files.
    "gc.autoDetach": "false",
}


def with_access(git: Git, remote: GitRemote) -> Git:
    """Gives git the token, and the proxies and certificates that ghconv itself uses."""
    names = {"SSL_CERT_FILE": "GIT_SSL_CAINFO", "SSL_CERT_DIR": "GIT_SSL_CAPATH"}
    variables = {theirs: os.environ[ours] for ours, theirs in names.items() if os.environ.get(ours)}
    variables |= {f"{scheme}_proxy": url for scheme, url in getproxies().items()}
    settings = dict(_SETTINGS)
    if remote.token:
        credential = base64.b64encode(f"x-access-token:{remote.token}".encode()).decode()
        settings[f"http.{remote.url}.extraHeader"] = f"Authorization: Basic {credential}"
    return replace(git, variables=variables | {"GIT_ALLOW_PROTOCOL": "http:https"}, settings=settings)
