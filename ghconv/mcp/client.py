"""Speaks to one server through the library `mcp`. It is slow to import, so that waits for a server."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from ghconv.domain.errors import McpError
from ghconv.mcp.values import Listed, Response
from ghconv.settings.certificates import shared_ssl_context
from ghconv.settings.mcp import McpServer
from ghconv.settings.sources import settings_path

# The library logs a traceback, with the server's own words, for each line that it cannot read.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)

_MOST_PAGES = 20
_MOST_NONSENSE = 1000
_END_OF_THE_LOG = 2000
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


@dataclass(frozen=True)
class Connection:
    client: Client

    async def tools(self, seconds: float) -> list[Listed]:
        found, cursor = list[Listed](), None
        async with _within(seconds):
            for _ in range(_MOST_PAGES):
                page = await self.client.list_tools(cursor=cursor)
                found += (Listed(each.name, each.description or "", each.input_schema) for each in page.tools)
                if not (cursor := page.next_cursor):
                    break
        return found

    async def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> Response:
        """Raises `McpError` if there is no answer, in which case the tool may have run or not."""
        async with _within(seconds):
            try:
                result = await self.client.call_tool(tool, arguments)
            except MCPError as error:
                if error.code not in _NOT_RUN:
                    raise
                return Response(error.message, is_error=True)
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return Response(text or "(nothing)", result.is_error)


@asynccontextmanager
async def connect(server: McpServer, seconds: float) -> AsyncIterator[Connection]:
    """Starts the server or reaches it, within `seconds`. It must be left in the task that entered it."""
    log, nonsense = bytearray(), 0

    async def count_nonsense(message: object) -> None:
        nonlocal nonsense
        if (nonsense := nonsense + isinstance(message, Exception)) == _MOST_NONSENSE:
            timer.reschedule(0)

    try:
        async with asyncio.timeout(seconds) as timer, AsyncExitStack() as stack:
            if server.url:
                trusted = shared_ssl_context(httpx2.create_ssl_context)
                http = httpx2.AsyncClient(headers=server.headers, verify=trusted, timeout=None)
                transport = streamable_http_client(
                    server.url, http_client=await stack.enter_async_context(http)
                )
            else:
                transport = stdio_client(_process(server), stack.enter_context(_keeping_the_end(log)))
            client = Client(
                transport, message_handler=count_nonsense, cache=None, validate_tool_results=False
            )
            await stack.enter_async_context(client)
            timer.reschedule(None)
            yield Connection(client)
    except Exception as error:
        cause = "what it writes is not MCP" if nonsense else _cause(error)
        last_words = log.decode(errors="replace").strip().split("\n")[-1]
        raise McpError(cause + f". It said: {last_words}" * bool(last_words)) from None


def _process(server: McpServer) -> StdioServerParameters:
    """The library adds only PATH, HOME and the like to `env`, so the server has none of our secrets.

    It does not start in our working directory, where a cloned repository could stand in for its modules.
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


@asynccontextmanager
async def _within(seconds: float) -> AsyncIterator[None]:
    """What a server sends can make the library raise anything, and none of that is a fault of ours."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except Exception as error:
        raise McpError(_cause(error), is_slow=isinstance(error, TimeoutError)) from None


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
