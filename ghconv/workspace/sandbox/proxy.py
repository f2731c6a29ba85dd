"""Gives `setup` its one way out: an HTTP proxy that reaches public addresses and the listed hosts."""

import asyncio
import socket
from collections.abc import Callable, Collection, Coroutine
from contextlib import closing, suppress
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

# Package managers keep idle connections open: uv up to 50 for each host.
_MOST_CONNECTIONS = 256
_CONNECT_SECONDS = 30
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python calls these global. The first is how Azure's machines reach their host.
_NOT_PUBLIC = tuple(map(ip_network, ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24")))


def is_public(address: str) -> bool:
    """Says whether an address is on the internet. An IPv6 one that stands for an IPv4 one counts as that."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip in _NAT64:
            return is_public(str(ip_address(int(ip) & 0xFFFFFFFF)))
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        return ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)


def may_reach(host: str, port: int, address: str, listed: Collection[str]) -> bool:
    """Says whether a host that has resolved to `address` is public, or is listed with or without its port."""
    name = f"[{host}]" if ":" in host else host
    return name in listed or f"{name}:{port}" in listed or is_public(address)


class Proxy:
    def __init__(self, listed: Collection[str]) -> None:
        self._listed = listed
        self.refused: set[str] = set()
        """The hosts that were asked for and may not be reached, each with its port if that is unusual."""

    async def serve(self, listener: socket.socket) -> None:
        """Serves until it is cancelled, and then ends every connection."""
        await _accept(listener, self._serve_one)

    async def forward(self, listener: socket.socket, host: str, port: int) -> None:
        """Leads every connection to one port of a host, for a client that asks no proxy."""

        async def forward_one(client: socket.socket) -> None:
            reader, writer = await asyncio.open_connection(sock=client)
            with closing(writer), suppress(OSError):
                far_reader, far_writer = await self._connect(host, port)
                with closing(far_writer):
                    await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))

        await _accept(listener, forward_one)

    async def _serve_one(self, client: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        with closing(writer):
            try:
                await self._relay(reader, writer)
            except (OSError, ValueError, EOFError, asyncio.LimitOverrunError) as error:
                status = "403 Forbidden" if isinstance(error, PermissionError) else "502 Bad Gateway"
                writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, target, version = request.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        async with asyncio.timeout(_CONNECT_SECONDS):
            far_reader, far_writer = await self._connect(url.hostname or "", url.port or 80)
        with closing(far_writer):
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                pipe_back = _pipe
            else:
                path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                kept = (line for line in headers if not line.lower().startswith(("proxy-", "connection:")))
                head = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
                far_writer.write("\r\n".join(head).encode("latin-1"))
                pipe_back = _pipe_last_answer
            await asyncio.gather(_pipe(reader, far_writer), pipe_back(far_reader, writer))

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Connects to the very address that was judged, since a name can resolve to another the next time."""
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = (str(place[0]) for *_, place in found)
        allowed = [address for address in addresses if may_reach(host, port, address, self._listed)]
        if not allowed:
            self.refused.add(host if port in (80, 443) else f"{host}:{port}")
            raise PermissionError
        for address in allowed[:-1]:
            with suppress(OSError):
                return await asyncio.open_connection(address, port)
        return await asyncio.open_connection(allowed[-1], port)


async def _accept(
    listener: socket.socket, serve_one: Callable[[socket.socket], Coroutine[None, None, None]]
) -> None:
    listener.setblocking(False)
    slots = asyncio.Semaphore(_MOST_CONNECTIONS)
    async with asyncio.TaskGroup() as connections:
        while await slots.acquire():
            client, _ = await asyncio.get_running_loop().sock_accept(listener)
            connections.create_task(serve_one(client)).add_done_callback(lambda _: slots.release())


async def _pipe_last_answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Says that the connection ends, which not every server does. Maven would use it again, and fail."""
    with suppress(OSError):
        if status := await reader.readline():
            writer.write(status + b"Connection: close\r\n")
    await _pipe(reader, writer)


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(2**16):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()
    except (OSError, RuntimeError):
        writer.close()
