"""Keeps one connection to each server. It is made when a turn first needs it, and again if it breaks."""

import asyncio
import contextvars
import time
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ghconv.domain.errors import McpError, UsageError
from ghconv.mcp.values import Listed
from ghconv.settings.mcp import McpServer

if TYPE_CHECKING:
    from ghconv.mcp.client import Connection

LONGEST_START = 120
"""A server has so many seconds to start, since `uvx` or `npx` may have to download it first."""
_USUAL_WAIT, _WAIT_FOR_A_SLOW_ONE = (
    20,
    2,
)  # Seconds. A server goes on starting after a turn has stopped waiting.
_COUNTS_AS_SLOW = 600


def require_mcp_extra() -> None:
    if not find_spec("mcp"):
        raise UsageError("[mcp] needs the extra `mcp`. In ghconv's checkout: pip install '.[mcp]'")


@dataclass(frozen=True)
class _Link:
    server: McpServer
    connection: "asyncio.Future[Connection | McpError]"
    holder: asyncio.Task[None]
    """The library wants a connection to be opened and closed in one task, which outlasts any turn."""


class Servers:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._holders: set[asyncio.Task[None]] = set()
        self._slow_until: dict[str, float] = {}

    async def reach(
        self, name: str, server: McpServer, wait: float | None = None
    ) -> "tuple[Connection, list[Listed]]":
        """Returns a connection that has just answered, with the server's tools. Raises `McpError`."""
        await asyncio.to_thread(import_module, "ghconv.mcp.client")
        is_slow = self._slow_until.get(name, 0) > time.monotonic()
        wait = wait or min(server.seconds, _WAIT_FOR_A_SLOW_ONE if is_slow else _USUAL_WAIT)
        try:
            was_open = (known := self._links.get(name)) is not None and known.connection.done()
            try:
                found = await self._try(name, server, wait)
            except McpError as error:
                if error.is_slow or not was_open:
                    raise
                found = await self._try(
                    name, server, wait
                )  # It has ended or forgotten us since its last use.
        except McpError as error:
            if error.is_slow:
                self._slow_until[name] = time.monotonic() + _COUNTS_AS_SLOW
            raise
        self._slow_until.pop(name, None)
        return found

    async def aclose(self) -> None:
        for holder in (holders := list(self._holders)):
            holder.cancel()
        await asyncio.gather(*holders, return_exceptions=True)

    async def _try(self, name: str, server: McpServer, wait: float) -> "tuple[Connection, list[Listed]]":
        if (link := self._links.get(name)) and link.server != server:
            self._retire(name, link)
        link = self._links.get(name) or self._start(name, server)
        if not (await asyncio.wait([link.connection], timeout=wait))[0]:
            raise McpError("it has not started in time", is_slow=True)
        try:
            if isinstance(connection := link.connection.result(), McpError):
                raise connection
            return connection, await connection.tools(wait)
        except McpError:
            self._retire(name, link)
            raise

    def _start(self, name: str, server: McpServer) -> _Link:
        from ghconv.mcp.client import connect

        opened: asyncio.Future[Connection | McpError] = asyncio.get_running_loop().create_future()

        async def hold() -> None:
            try:
                async with connect(server, LONGEST_START) as connection:
                    opened.set_result(connection)
                    await asyncio.Event().wait()
            except McpError as error:
                if not opened.done():
                    opened.set_result(error)

        holder = asyncio.create_task(hold(), context=contextvars.Context())
        self._holders.add(holder)
        holder.add_done_callback(self._holders.discard)
        link = self._links[name] = _Link(server, opened, holder)
        return link

    def _retire(self, name: str, link: _Link) -> None:
        """Closes a connection once the calls that other turns are making on it have had their time."""
        if self._links.get(name) is link:
            del self._links[name]
            asyncio.get_running_loop().call_later(link.server.seconds, link.holder.cancel)
