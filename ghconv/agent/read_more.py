"""Holds the agent's one tool of its own, which goes on with any result that was cut."""

import re

from ghconv.access.provenance import Provenance
from ghconv.agent.tags import cut, tag
from ghconv.agent.tool import Classified, tool
from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect
from ghconv.domain.people import PrincipalKind
from ghconv.github.arguments import invalid

_IN_A_STORED_RESULT = re.compile(r"(?P<effect>\w+)\+(?P<start>[0-9]{1,9})")


@tool(visitors_too=True)
async def read_more(turn: Turn, id: str) -> Classified:
    """Go on with a result that was cut."""
    remainder = turn.remainders.get(id)  # Its provenance was recorded with its start.
    rest = Classified(remainder) if remainder else await _rest_of_a_stored_result(turn, id)
    if not (rest and rest.text):
        raise invalid("Nothing is kept under that id now. Call the tool that gave it again.")
    outside = (turn.provenance | rest.provenance).outside
    shown = tag("more", turn.remainders.cut(rest.text, turn.room), outside=outside)
    return Classified(shown, rest.provenance)


def result_tag(effect: Effect, room: int) -> str:
    """Shows the start of a write's result, to follow its outcome. Most writes have none."""
    if not effect.result:
        return ""
    text = cut(effect.result, room, f'Go on with read_more(id="{effect.id}+{room}").')
    return "\n\n" + tag("result", text, tool=effect.tool, outside=effect.outside)


async def _rest_of_a_stored_result(turn: Turn, name: str) -> Classified | None:
    """Reads a write's result, in any later turn of its thread, since a write cannot be made again.

    An approval's id is no secret, so this is only for those whose writes have results: members who ask.
    """
    place, role = _IN_A_STORED_RESULT.fullmatch(name), turn.principal.role
    has_asked = turn.principal.kind in (PrincipalKind.PERSON, PrincipalKind.OPERATOR)
    if not (place and has_asked and role and role.trusted):
        return None
    effect = await turn.effects.get(place["effect"])
    # A chat has no session, and is the operator's.
    if not (effect and effect.result and turn.session.thread_id in (None, effect.thread_id)):
        return None
    return Classified(effect.result[int(place["start"]) :], Provenance(effect.outside))
