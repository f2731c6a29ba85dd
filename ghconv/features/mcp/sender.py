"""Makes a call that is an effect. A server cannot be asked what it has done, so a write is sent only once."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ghconv.agent.tags import cut
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, McpError
from ghconv.domain.operations import McpCall
from ghconv.engine.outbox import Answered
from ghconv.features.mcp.servers import Servers, log_failure
from ghconv.github import GitHub
from ghconv.github.fence import check_fence
from ghconv.settings import LiveSettings
from ghconv.settings.mcp import McpServer
from ghconv.text.redaction import redact

if TYPE_CHECKING:
    from ghconv.features.mcp.client import Connection

_LONGEST_RESULT = 1_000_000  # It is stored, and the model reads it piece by piece.
_TO_GO_ON = ". Mention me, and I will go on from there."


@dataclass(frozen=True)
class McpSender:
    github: GitHub
    live: LiveSettings
    servers: Servers

    async def look(self, effect: Effect, asked: McpCall) -> None:
        """Finds nothing, but checks that the call can be sent. What fails here is known not to have left.

        An approval can be days old, so the settings and the repository are read again.
        """
        repo = await self.github.repo(asked.repo)
        if why := self._server_of(asked).why_closed(asked.repo, is_private=repo.private):
            raise DeniedError(why)
        await self._connect(asked)

    async def write(self, effect: Effect, asked: McpCall) -> Answered:
        """Raises `DeniedError` if nothing can have been written, and `McpError` if that is not known."""
        connection, server = await self._connect(asked), f"the server {asked.server}"
        await check_fence()
        try:
            response = await connection.call(asked.tool, json.loads(asked.arguments))
        except McpError as error:
            log_failure("an MCP call failed", asked.server, error, self.live.current)
            if asked.writes:
                raise McpError(f"{server} did not confirm it, and it is not sent again") from None
            raise DeniedError(f"{server} gave no answer") from None
        result = cut(redact(response.text, self.live.current.secrets()), _LONGEST_RESULT)
        state = EffectState.FAILED if response.is_error else EffectState.DONE
        outcome = f"{server} answered" + " with an error" * response.is_error
        return Answered(state, outcome + _TO_GO_ON * bool(effect.waits_because), result)

    async def _connect(self, asked: McpCall) -> "Connection":
        try:
            connection, _ = await self.servers.reach(asked.server, self._server_of(asked))
        except McpError as error:
            log_failure("an MCP call was not sent", asked.server, error, self.live.current)
            raise DeniedError(f"the server {asked.server} could not be called, so nothing was sent") from None
        return connection

    def _server_of(self, asked: McpCall) -> McpServer:
        server = self.live.current.mcp.get(asked.server)
        use = server and server.tools.get(asked.tool.lower())
        if server is None or use is None or (use != "read") != asked.writes:
            raise DeniedError("the settings no longer list it as they did")
        return server
