"""Runs `sandbox.setup`, which alone has a way out of the sandbox."""

import asyncio
import shlex
import socket
import sys
from dataclasses import replace
from pathlib import Path

from ghconv.domain.runs import Run
from ghconv.settings.schema import SandboxSettings
from ghconv.waits import readable
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.sandbox.proxy import Proxy

_PORT = 3128
# A socket belongs to the network in which it was made. So one is made inside, and handed out to the proxy.
_LISTEN = (
    "import socket, sys; "
    f"listener = socket.create_server(('127.0.0.1', {_PORT})); "
    "socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [b'.'], [listener.fileno()])"
)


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
