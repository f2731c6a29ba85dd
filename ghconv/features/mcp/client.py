"""Speaks to one server through the library `mcp`. That is slow to import, so it is loaded late."""

import asyncio
import contextvars
import json
import logging
import math
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client import ClientSession, MCPMessage, SendNext, Transport
from mcp.client.streamable_http import streamable_http_client

from ghconv.features.mcp.servers import CallResult, Listed, McpError, flaw_of
from ghconv.settings.credentials import shared_ssl_context
from ghconv.settings.mcp import McpServer
from ghconv.settings.sources import settings_path

# The library logs a traceback, with the server's own words, for each line that it cannot read.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)

_LONGEST_START = 120  # Seconds. `uvx` or `npx` may have to download it first.
_MOST_PAGES = 20
_MOST_NONSENSE = 1000
_END_OF_THE_LOG = 2000
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class McpConnection:
    """Starts a server or reaches it. The library wants that done and undone in one task, the `holder`."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self._opened: asyncio.Future[Client | McpError] = asyncio.get_running_loop().create_future()
        # Cancelling the task itself would cut short the library's stopping of the server.
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + _LONGEST_START)
        self._nonsense = 0
        self.holder = asyncio.create_task(self._hold(), context=contextvars.Context())

    @property
    def is_starting(self) -> bool:
        return not self._opened.done()

    def close(self) -> None:
        self._scope.cancel()

    async def tools(self, seconds: float) -> list[Listed]:
        """Lists its tools. It waits this long for the server to start, and as long again for the answer."""
        if not (await asyncio.wait([self._opened], timeout=seconds))[0]:
            raise McpError("it has not started in time", is_slow=True)
        found, cursor = list[Listed](), None
        async with self._within(seconds) as client:
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                found += map(_listed, page.tools)
                if not (cursor := page.next_cursor):
                    break
        self._nonsense = 0
        return found

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallResult:
        """Calls a tool. Raises `McpError` if there is no answer, in which case it may have run or not."""
        async with self._within(self.server.seconds) as client:
            try:
                result = await client.call_tool(tool, arguments)
            except MCPError as error:
                if error.code not in _NOT_RUN:
                    raise
                return CallResult(error.message, is_error=True)
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return CallResult(text or "(nothing)", result.is_error)

    @asynccontextmanager
    async def _within(self, seconds: float) -> AsyncIterator[Client]:
        """Limits a request's time, and turns any error into `McpError`: a server can cause all kinds."""
        if isinstance(client := self._opened.result(), McpError):
            raise client
        try:
            async with asyncio.timeout(seconds):
                yield client
        except Exception as error:
            raise McpError(_cause(error), is_slow=isinstance(error, TimeoutError)) from None

    async def _hold(self) -> None:
        log, cause = bytearray(), "it has not started in time"
        try:
            with self._scope, _keeping_the_end(log) as errors:
                async with (
                    _transport(self.server, errors) as transport,
                    Client(
                        transport,
                        cache=None,
                        middleware=[_mend_the_list],
                        message_handler=self._count_nonsense,
                        validate_tool_results=False,
                    ) as client,
                ):
                    self._scope.deadline = math.inf
                    self._opened.set_result(client)
                    await anyio.sleep_forever()
        except Exception as error:
            cause = _cause(error)
        if self.is_starting:
            cause = "what it writes is not MCP" if self._nonsense else cause
            last_words = log.decode(errors="replace").strip().split("\n")[-1]
            self._opened.set_result(McpError(cause, last_words=last_words))

    async def _count_nonsense(self, message: object) -> None:
        """Closes a server that floods us with what is not MCP, since reading that would slow every turn."""
        if isinstance(message, Exception):
            self._nonsense += 1
        if self._nonsense > _MOST_NONSENSE:
            self.close()


async def _mend_the_list(message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
    """Makes each listed tool valid, since the library refuses a whole list for one that is not."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
        return result
    named = (tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str))
    return result | {"tools": [*map(_mended, named)]}


def _mended(tool: dict[str, Any]) -> dict[str, Any]:
    """Keeps only what ghconv uses of a tool, and the reason in place of a schema that cannot be used."""
    schema, description = tool.get("inputSchema"), tool.get("description")
    flaw = flaw_of(schema)
    usable = schema if isinstance(schema, dict) and not flaw else {}
    return {
        "name": tool["name"],
        "description": description if isinstance(description, str) else "",
        "inputSchema": {"type": "object", "properties": {}} | usable,
        "_meta": {"flaw": flaw},
    }


def _listed(tool: types.Tool) -> Listed:
    return Listed(tool.name, tool.description or "", tool.input_schema, (tool.meta or {}).get("flaw"))


@asynccontextmanager
async def _transport(server: McpServer, errors: TextIO) -> AsyncIterator[Transport]:
    if server.url is None:
        yield stdio_client(_process(server), errors)
        return
    trusted = shared_ssl_context(httpx2.create_ssl_context)
    async with httpx2.AsyncClient(headers=server.headers, verify=trusted, timeout=None) as http:
        yield streamable_http_client(server.url, http_client=http)


def _process(server: McpServer) -> StdioServerParameters:
    """Describes a server's process.

    The library adds only PATH, HOME and the like to `env`, so the server has none of our secrets. It does not
    start in our working directory, where a cloned repository could stand in for its modules.
    """
    program, *arguments = server.command
    folder = settings_path().parent
    return StdioServerParameters(
        command=os.path.expanduser(program),  # noqa: PTH111 (Path's drops a leading ./)
        args=arguments,
        env=server.env,
        cwd=folder if folder.is_dir() else Path("/"),
    )


@contextmanager
def _keeping_the_end(log: bytearray) -> Iterator[TextIO]:
    """Gives a server's standard error a place. It could hold secrets, so it does not go to our log."""
    loop, (reading, writing) = asyncio.get_running_loop(), os.pipe()

    def take() -> None:
        log.extend(os.read(reading, 65536))
        del log[:-_END_OF_THE_LOG]

    loop.add_reader(reading, take)
    try:
        with os.fdopen(writing, "w") as pipe:
            yield pipe
    finally:
        loop.remove_reader(reading)
        os.close(reading)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return str(error).partition("\n")[0][:300].rstrip(".") or type(error).__name__


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    return f"[Cut: a result of the type {block.type}, which is not shown.]"
