"""Makes a call that is an effect. A server cannot be asked what it has done, so a write is sent only once."""

import json
from dataclasses import dataclass

import structlog

from ghconv.agent.tags import cut
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, GitHubError, McpError
from ghconv.domain.operations import McpCall
from ghconv.engine.outbox import Answered
from ghconv.github import GitHub
from ghconv.github.fence import check_fence
from ghconv.mcp.servers import Servers
from ghconv.redaction import redact
from ghconv.settings import LiveSettings
from ghconv.settings.mcp import McpServer

log = structlog.get_logger()

_LONGEST_RESULT = 20_000


@dataclass(frozen=True)
class McpSender:
    github: GitHub
    live: LiveSettings
    servers: Servers

    async def look(self, effect: Effect, asked: McpCall) -> None:
        """There is nowhere to look."""

    async def write(self, effect: Effect, asked: McpCall) -> Answered:
        """Raises `DeniedError` if nothing can have been written, and `McpError` if that is not known."""
        is_sent, secrets = False, self.live.current.secrets()
        try:
            server = await self._server_for(asked)
            connection, _ = await self.servers.reach(asked.server, server)
            await check_fence()
            is_sent = True
            response = await connection.call(asked.tool, json.loads(asked.arguments))
        except (
            McpError,
            GitHubError,
        ) as error:  # Its text can be the server's own, and an outcome is posted.
            log.warning("an MCP call failed", server=asked.server, error=redact(str(error), secrets))
            if is_sent and asked.writes:
                raise McpError(
                    f"the server {asked.server} did not confirm it, and it is not sent again"
                ) from None
            what_happened = "gave no answer" if is_sent else "could not be called, so nothing was sent"
            raise DeniedError(f"the server {asked.server} {what_happened}") from None
        result = cut(redact(response.text, secrets), _LONGEST_RESULT)
        state = EffectState.FAILED if response.is_error else EffectState.DONE
        outcome = f"the server {asked.server} answered" + " with an error" * response.is_error
        return Answered(
            state, outcome + ". Mention me, and I will go on from there." * bool(effect.waits_because), result
        )

    async def _server_for(self, asked: McpCall) -> McpServer:
        """An approval can be days old, so the settings and the repository are read again."""
        server = self.live.current.mcp.get(asked.server)
        use = server and server.tools.get(asked.tool.lower())
        if server is None or use is None or (use != "read") != asked.writes:
            raise DeniedError("the settings no longer list it as they did")
        if why := server.why_closed(asked.repo, is_private=(await self.github.repo(asked.repo)).private):
            raise DeniedError(why)
        return server
