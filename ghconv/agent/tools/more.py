"""This tool goes on with any result that was cut."""

from ghconv.agent.tags import tag
from ghconv.agent.tools.tool import Classified, tool
from ghconv.agent.turn import Turn
from ghconv.github.arguments import invalid


@tool(visitors_too=True)
async def read_more(turn: Turn, id: str) -> Classified:
    """Go on with a result that was cut."""
    if (rest := turn.remainders.get(id)) is None:
        raise invalid("Nothing is kept under that id now. Call the tool that gave it again.")
    # The tool that gave its start has marked the turn, if any of it is outside text.
    return Classified(tag("more", turn.remainders.cut(rest, turn.room), outside=turn.outside))
