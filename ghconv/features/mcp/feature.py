"""Declares the tools of the MCP servers in the settings, and the calls of them that are stored as writes."""

from ghconv.access.permits import Permit
from ghconv.features.feature import Feature, TurnHooks
from ghconv.features.mcp.effects import McpCall
from ghconv.features.mcp.servers import Servers, require_mcp_extra
from ghconv.features.mcp.tools import McpTools, permits_of
from ghconv.settings import Settings


def _configured_tools(settings: Settings) -> list[Permit]:
    if settings.mcp:
        require_mcp_extra()
    return permits_of(settings)


MCP = Feature(
    effects=[McpCall],
    turn_hooks=TurnHooks(
        offer=lambda services, turn: McpTools(services.resource(Servers)).offer(turn),
        configured_tools=_configured_tools,
    ),
)
