"""Checks that each MCP server can be started or reached, and has the tools that the settings list."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from difflib import get_close_matches

from ghconv.domain.errors import GhconvError
from ghconv.features.mcp.servers import Listed, McpError, Servers, require_mcp_extra
from ghconv.ops.doctor import Diagnosis, NonFatalError, diagnose
from ghconv.settings import Settings
from ghconv.settings.mcp import McpServer, tool_name
from ghconv.text.redaction import redact


async def check_mcp(settings: Settings) -> AsyncIterator[Diagnosis]:
    for name, server in settings.mcp.items():
        yield await diagnose(f"mcp {name}", _server(name, server, settings))


async def _server(name: str, server: McpServer, settings: Settings) -> str:
    require_mcp_extra()
    try:
        async with aclosing(Servers()) as servers:
            _, listed = await servers.reach(name, server, server.seconds)
    except McpError as error:
        remedy = "Check url and headers" if server.url else "Check command and env"
        if error.is_slow:
            remedy += ", or raise seconds"
        said = f". It said: {error.last_words}" if error.last_words else ""
        cause = redact(f"{error}{said}", settings.secrets()).rstrip(".")
        raise GhconvError(f"{cause}. {remedy}. Until it works, the agent goes without its tools.") from None
    return _report(name, server, listed)


def _report(name: str, server: McpServer, listed: Sequence[Listed]) -> str:
    by_name = {each.name.lower(): each for each in listed}
    others = ", ".join(each.name for key, each in by_name.items() if key not in server.tools)
    for tool in server.tools:
        if tool not in by_name:
            nearest = [by_name[each].name for each in get_close_matches(tool, by_name, n=1)]
            hint = f"Did you mean {nearest[0]}? " if nearest else ""
            raise GhconvError(
                f"It has no tool {tool}. {hint}It has: {', '.join(e.name for e in listed) or 'none'}."
            )
        if flaw := by_name[tool].flaw:
            raise GhconvError(f"{tool} cannot be offered, since {flaw}. Take it out of tools.")
    if not server.tools:
        example = f'tools = {{ "{listed[0].name if listed else "search"}" = "read" }}'
        raise NonFatalError(
            f"None of its tools is offered. List some, as in {example}. It has: {others or 'none'}."
        )
    offered = ", ".join(
        f"{tool_name(name, by_name[tool].name)} ({use})" for tool, use in server.tools.items()
    )
    report = f"offers {offered}"
    if server.repos is not None:
        report += f" to {', '.join(server.repos) or 'no repository'}"
    if not server.public:
        report += ", in private repositories only, unless you set public = true"
    if others:
        report += f". Not listed in tools: {others}"
    return report
