"""The kind of effect that calls an MCP server. A server cannot be asked what it did, so it is sent once."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ghconv.agent.tags import cut
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, UnconfirmedError
from ghconv.domain.operations import Mask
from ghconv.engine.kinds import Answered, Sendable, SendContext
from ghconv.features.mcp.servers import McpError, Servers, log_failure
from ghconv.github.fence import check_fence
from ghconv.settings import Settings
from ghconv.settings.mcp import McpServer
from ghconv.text.redaction import redact

if TYPE_CHECKING:
    from ghconv.features.mcp.client import McpConnection

_LONGEST_RESULT = 1_000_000  # It is stored, and the model reads it piece by piece.
_TO_GO_ON = ". Mention me, and I will go on from there."


@dataclass(frozen=True, kw_only=True)
class McpCall(Sendable):
    """A call that writes, or one that reads and must wait for approval. `repo` is the asking thread's."""

    KIND, KEYED = "McpCall", ("repo", "server", "tool", "arguments")
    NOT_PREVIEWED = ("repo", "writes", "trusted")
    NOT_MASKED = ("server", "tool")
    IS_PACED = False
    IS_SAFE_TO_RESEND = False
    REACHES_ELSEWHERE = True
    server: str
    tool: str
    arguments: str
    """The tool's arguments, as JSON."""
    writes: bool
    trusted: bool

    @property
    def only_reads(self) -> bool:
        return not self.writes

    @property
    def result_is_trusted(self) -> bool:
        return self.trusted

    @classmethod
    def masked(cls, arguments: dict[str, Any], mask: Mask) -> dict[str, Any]:
        """Masks the values inside the JSON, whose escapes would hide the text."""
        given = json.loads(arguments["arguments"])
        clean = super().masked(arguments | {"arguments": given}, mask)
        if clean["arguments"] == given:
            return clean | {"arguments": arguments["arguments"]}
        return clean | {"arguments": json.dumps(clean["arguments"], ensure_ascii=False)}

    async def look(self, effect: Effect, context: SendContext) -> None:
        """Finds nothing, but checks that the call can be sent. What fails here is known not to have left.

        An approval can be days old, so the settings and the repository are read again.
        """
        repo = await context.github.repo(self.repo)
        if why := self._server_in(context.live.current).why_closed(self.repo, is_private=repo.private):
            raise DeniedError(why)
        await self._connect(context)

    async def send(self, effect: Effect, context: SendContext) -> Answered:
        """Raises `DeniedError` if nothing was written, and `UnconfirmedError` if that is not known."""
        connection, server = await self._connect(context), f"the server {self.server}"
        await check_fence()
        try:
            response = await connection.call(self.tool, json.loads(self.arguments))
        except McpError as error:
            log_failure("an MCP call failed", self.server, error, context.live.current)
            if self.writes:
                raise UnconfirmedError(f"{server} did not confirm it, and it is not sent again") from None
            raise DeniedError(f"{server} gave no answer") from None
        result = cut(redact(response.text, context.live.current.secrets()), _LONGEST_RESULT)
        outcome = f"{server} answered with an error" if response.is_error else f"{server} answered"
        if effect.waits_because:
            outcome += _TO_GO_ON
        return Answered(EffectState.FAILED if response.is_error else EffectState.DONE, outcome, result)

    async def _connect(self, context: SendContext) -> "McpConnection":
        settings = context.live.current
        try:
            connection, _ = await context.resource(Servers).reach(self.server, self._server_in(settings))
        except McpError as error:
            log_failure("an MCP call was not sent", self.server, error, settings)
            raise DeniedError(f"the server {self.server} could not be called, so nothing was sent") from None
        return connection

    def _server_in(self, settings: Settings) -> McpServer:
        server = settings.mcp.get(self.server)
        use = server.tools.get(self.tool.lower()) if server else None
        if server is None or use is None or (use != "read") != self.writes:
            raise DeniedError("the settings no longer list it as they did")
        return server
