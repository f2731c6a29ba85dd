"""Collects the tools for GitHub. To add one, mark a function in one of these modules with `@tool`."""

from ghconv.agent.tool import Tool
from ghconv.agent.turn import Turn
from ghconv.features.issues import labels, tools
from ghconv.features.lookups import checks, files, more, pulls, search

GITHUB_TOOLS = [
    member
    for module in (tools, labels, pulls, files, checks, search, more)
    for member in vars(module).values()
    if isinstance(member, Tool)
]


async def github_tools(turn: Turn) -> list[Tool]:
    return GITHUB_TOOLS
