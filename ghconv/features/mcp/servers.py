"""Keeps one connection to each server. It is made when a turn first needs it, and again if it breaks."""

import asyncio
import json
import time
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import structlog

from ghconv.domain.errors import GhconvError, UsageError
from ghconv.settings import Settings
from ghconv.settings.mcp import McpServer
from ghconv.text.redaction import redact

if TYPE_CHECKING:
    from ghconv.features.mcp.client import McpConnection

log = structlog.get_logger()

# These are seconds. A server goes on starting after a turn has stopped waiting for it.
_USUAL_WAIT, _WAIT_FOR_A_SLOW_ONE = 20, 2
_COUNTS_AS_SLOW = 600
_LARGEST_SCHEMA = 20_000
_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum")


class McpError(GhconvError):
    """An MCP server gave no answer that can be used."""

    def __init__(self, message: str, *, is_slow: bool = False, last_words: str = "") -> None:
        super().__init__(message)
        self.is_slow = is_slow
        self.last_words = last_words
        """The last line of a server that did not start. It can hold any secret, so it is not for the log."""


@dataclass(frozen=True)
class Listed:
    """A tool as its server lists it."""

    name: str
    description: str
    schema: dict[str, Any]
    flaw: str | None
    """Why no model could be offered it, if none could."""


def flaw_of(schema: object) -> str | None:
    """Says why a tool with this schema cannot be offered, in words that are safe to post."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "its schema is not that of an object"
    if keyword := next((each for each in _NOT_AT_THE_TOP if each in schema), None):
        return f"its schema has {keyword} at the top, which models' vendors refuse"
    kinds = {"properties": dict, "required": list, "$schema": str}
    if not all(isinstance(schema[key], kind) for key, kind in kinds.items() if key in schema):
        return "its schema is not valid"
    return "its schema is too large" if len(json.dumps(schema)) > _LARGEST_SCHEMA else None


@dataclass(frozen=True)
class CallResult:
    """What a server has answered to a call."""

    text: str
    is_error: bool


def require_mcp_extra() -> None:
    if not find_spec("mcp"):
        raise UsageError("[mcp] needs the extra `mcp`. In ghconv's checkout: pip install '.[mcp]'")


def log_failure(event: str, name: str, error: McpError, settings: Settings) -> None:
    """Logs an error, which can hold a server's own words and so never goes to a prompt or a post."""
    log.warning(f"{event}. See `ghconv doctor`", server=name, error=redact(str(error), settings.secrets()))


class Servers:
    def __init__(self) -> None:
        self._current: dict[str, McpConnection] = {}
        self._open: set[McpConnection] = set()
        self._slow_until: dict[str, float] = {}

    async def reach(
        self, name: str, server: McpServer, wait: float | None = None
    ) -> "tuple[McpConnection, list[Listed]]":
        """Returns a connection that has just answered, with the server's tools. Raises `McpError`."""
        await asyncio.to_thread(import_module, "ghconv.features.mcp.client")
        is_slow = self._slow_until.get(name, 0) > time.monotonic()
        wait = wait or min(server.seconds, _WAIT_FOR_A_SLOW_ONE if is_slow else _USUAL_WAIT)
        was_open = name in self._current and not self._current[name].is_starting
        try:
            return await self._try(name, server, wait)
        except McpError as error:
            if error.is_slow or not was_open:
                raise
        return await self._try(name, server, wait)  # It has ended or forgotten us since its last use.

    async def aclose(self) -> None:
        for connection in self._open:
            connection.close()
        await asyncio.gather(*(connection.holder for connection in self._open))

    async def _try(self, name: str, server: McpServer, wait: float) -> "tuple[McpConnection, list[Listed]]":
        if (known := self._current.get(name)) and known.server != server:
            self._retire(name, known)
        connection = self._current.get(name) or self._start(name, server)
        try:
            tools = await connection.tools(wait)
        except McpError as error:
            if error.is_slow:
                self._slow_until[name] = time.monotonic() + _COUNTS_AS_SLOW
            if not connection.is_starting:
                self._retire(name, connection)
            raise
        self._slow_until.pop(name, None)
        return connection, tools

    def _start(self, name: str, server: McpServer) -> "McpConnection":
        from ghconv.features.mcp.client import McpConnection

        connection = self._current[name] = McpConnection(server)
        self._open.add(connection)
        connection.holder.add_done_callback(lambda _: self._open.discard(connection))
        return connection

    def _retire(self, name: str, connection: "McpConnection") -> None:
        """Closes a connection once the calls that other turns are making on it have had their time."""
        if self._current.get(name) is connection:
            del self._current[name]
            asyncio.get_running_loop().call_later(connection.server.seconds, connection.close)
