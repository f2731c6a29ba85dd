"""Runs `sandbox.setup` and the commands of `run_online`, which alone have a way out of the sandbox."""

import asyncio
import re
import socket
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace

from ghconv.domain.runs import Run
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.folders import Layout
from ghconv.workspace.sandbox.network import listen_inside
from ghconv.workspace.sandbox.process import run_in
from ghconv.workspace.sandbox.proxy import Proxy

_PORT = 3128
_PROXY_VARIABLES = (
    *("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"),
    *("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)
_JAVA_PROXY = (
    *(f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={_PORT}" for scheme in ("http", "https")),
    "-Dhttp.nonProxyHosts=",  # Otherwise Java would look for this machine's loopback inside the sandbox.
    "-Daether.connector.http.useSystemProperties=true",  # Without it, Maven 3.9 ignores those above.
)
_REFUSED = " is not public, and is not in sandbox.hosts."


async def run_with_proxy(layout: Layout, settings: SandboxSettings, command: str) -> Run:
    """Runs a command with the proxy as its way out. The output names each host that was refused."""
    proxy, forwarded = Proxy(settings.hosts), loopback_ports(settings.hosts)
    # The services are left out, since they may need what is yet to be installed.
    online = settings.model_copy(update={"env": with_proxy(settings.env), "services": ""})
    serving: list[asyncio.Task[None]] = []

    async def open_the_way_out(first: int) -> None:
        listeners = await listen_inside(first, [_PORT, *forwarded])
        serving.append(asyncio.create_task(_serve(proxy, listeners, forwarded)))

    try:
        run = await run_in(layout, online, command, open_the_way_out)
    finally:
        for task in serving:
            task.cancel()
        await asyncio.gather(*serving, return_exceptions=True)
    refusals = "".join(f"\n{host}{_REFUSED}" for host in sorted(proxy.refused))
    return replace(run, output=run.output + refusals)


def with_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """Adds the variables that name the proxy. Java, Maven and yarn ignore the usual ones."""
    java = " ".join([variables.get("JAVA_TOOL_OPTIONS", ""), *_JAVA_PROXY]).strip()
    proxies = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{_PORT}")
    return {**variables, **proxies, "JAVA_TOOL_OPTIONS": java}


def loopback_ports(hosts: Iterable[str]) -> dict[int, str]:
    """Returns each listed port of this machine's loopback, with the name under which it is listed.

    Go asks no proxy for a loopback address, so these ports are also opened inside the sandbox.
    """
    ports = {}
    for host in hosts:
        name, _, port = host.partition(":")
        if name in ("localhost", "127.0.0.1") and port and 1024 <= int(port) < 2**16 and int(port) != _PORT:
            ports[int(port)] = name
    return ports


def refused_hosts(output: str) -> list[str]:
    """Returns the hosts that the output of a setup names as refused."""
    return re.findall(
        rf"^([a-z0-9][a-z0-9._-]*(?::[0-9]{{1,5}})?){re.escape(_REFUSED)}", output, re.MULTILINE
    )


async def _serve(proxy: Proxy, listeners: list[socket.socket], forwarded: Mapping[int, str]) -> None:
    with ExitStack() as stack:
        first, *others = map(stack.enter_context, listeners)
        async with asyncio.TaskGroup() as servers:
            servers.create_task(proxy.serve(first))
            for listener, (port, host) in zip(others, forwarded.items(), strict=True):
                servers.create_task(proxy.forward(listener, host, port))
