"""Collects the tools for GitHub. To add one, mark a function in one of these modules with `@tool`."""

from ghconv.agent.tools import checks, code, files, issues, labels, more, search
from ghconv.agent.tools.tool import Tool
from ghconv.agent.turn import Turn

GITHUB_TOOLS = [
    member
    for module in (issues, labels, code, files, checks, search, more)
    for member in vars(module).values()
    if isinstance(member, Tool)
]


async def github_tools(turn: Turn) -> list[Tool]:
    return GITHUB_TOOLS
