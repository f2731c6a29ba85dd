"""Runs `sandbox.setup` on the default branch's files, and keeps what it leaves for all threads to share."""

import asyncio
import re
import shlex
import socket
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ghconv.domain.runs import Run
from ghconv.settings.schema import SandboxSettings
from ghconv.text.marker import digest
from ghconv.workspace.sandbox.bubblewrap import Layout
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.sandbox.proxy import Proxy
from ghconv.workspace.trees import GitEntry
from ghconv.workspace.waits import readable

_PORT = 3128
_MANIFEST = re.compile(
    r"""(?:^|/)(?: [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/[^/]+
        | pyproject\.toml | setup\.(?:py|cfg) | tox\.ini | Pipfile | environment\.ya?ml
        | package\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | deno\.jsonc?
        | composer\.json | Cargo\.toml | go\.(?:mod|sum|work) | Gemfile | mix\.exs | pubspec\.yaml
        | Package\.(?:swift|resolved) | pom\.xml | libs\.versions\.toml
        | [^/]+\.(?:gradle|gradle\.kts|sbt|cabal|gemspec|[cf]sproj)
        | [^/]+\.(?:lockb?|lockfile) | [^/]+[.-]lock\.(?:json|ya?ml) | \.[a-z]+-versions? | \.nvmrc )$""",
    re.VERBOSE,
)
# A socket belongs to the network in which it was made. So one is made inside, and handed out to the proxy.
_LISTEN = (
    "import socket, sys; "
    f"listener = socket.create_server(('127.0.0.1', {_PORT})); "
    "socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [b'.'], [listener.fileno()])"
)


def setup_key(settings: SandboxSettings, files: Mapping[str, GitEntry]) -> str:
    """Returns what changes when `setup` must run again: its settings, a manifest, or a file that it names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", settings.setup)}
    manifests = [
        f"{path} {entry.id}" for path, entry in files.items() if path in named or _MANIFEST.search(path)
    ]
    given = settings.model_dump_json(include={"setup", "env", "mounts"})
    return digest("\n".join([given, *manifests]), 16)


async def run_setup(layout: Layout, settings: SandboxSettings) -> Run:
    """Runs `sandbox.setup` with the proxy as its way out. The output names each host that was refused."""
    python, proxy = Path(sys.base_prefix, f"bin/python3.{sys.version_info.minor}"), Proxy(settings.hosts)
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    variables = settings.env | dict.fromkeys(names, f"http://127.0.0.1:{_PORT}")
    online = settings.model_copy(
        update={"env": variables, "mounts": (*settings.mounts, Path(sys.base_prefix))}
    )
    ours, theirs = socket.socketpair()
    with ours, theirs:
        listen = shlex.join([str(python), "-I", "-S", "-c", _LISTEN, str(theirs.fileno())])
        serving = asyncio.create_task(_serve(proxy, ours))
        try:
            run = await run_in(layout, online, f"{listen} || exit\n{settings.setup}", [theirs.fileno()])
        finally:
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)
    refusals = "".join(
        f"\n{host} is not public, and is not in sandbox.hosts." for host in sorted(proxy.refused)
    )
    return replace(run, command=settings.setup, output=run.output + refusals)


async def _serve(proxy: Proxy, channel: socket.socket) -> None:
    await readable(channel.fileno())
    _, (descriptor,), _, _ = socket.recv_fds(channel, 1, 1)
    with socket.socket(fileno=descriptor) as listener:
        await proxy.serve(listener)
