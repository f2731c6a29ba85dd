"""This tool goes on with any result that was cut."""

import re

from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, tool
from ghconv.agent.turn import Turn
from ghconv.domain.people import PrincipalKind
from ghconv.github.arguments import invalid

_IN_A_STORED_RESULT = re.compile(r"(?P<effect>\w+)\+(?P<start>[0-9]{1,9})")


@tool(visitors_too=True)
async def read_more(turn: Turn, id: str) -> Classified:
    """Go on with a result that was cut."""
    if not (rest := turn.remainders.get(id) or await _rest_of_a_stored_result(turn, id)):
        raise invalid("Nothing is kept under that id now. Call the tool that gave it again.")
    # The tool that gave its start has marked the turn, if any of it is outside text.
    return Classified(tag("more", turn.remainders.cut(rest, turn.room), outside=turn.outside))


async def _rest_of_a_stored_result(turn: Turn, name: str) -> str | None:
    """An MCP write cannot be called again, so its result can be read in any later turn of its thread.

    An approval's id is no secret, so this is only for those who get MCP tools: members, and no rule.
    """
    place, role = _IN_A_STORED_RESULT.fullmatch(name), turn.principal.role
    if not (place and role and role.trusted) or turn.principal.kind is PrincipalKind.RULE:
        return None
    effect = await turn.effects.get(place["effect"])
    # A chat has no session, and is the operator's.
    if not (effect and effect.result and turn.session in (None, effect.thread_id)):
        return None
    await turn.mark_outside(effect.outside)
    return effect.result[int(place["start"]) :]
