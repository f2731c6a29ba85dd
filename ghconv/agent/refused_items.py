"""Finds the images and optional tools for which a server refused a call, so that only those are lost."""

from collections.abc import Sequence
from typing import TypeAlias

import structlog

from ghconv.agent.attaching import as_content
from ghconv.agent.context import Context
from ghconv.agent.failures import CallError
from ghconv.agent.gate import Gate
from ghconv.agent.metering import Meter, trial_call
from ghconv.agent.tool import Tool
from ghconv.domain.attachments import Image

log = structlog.get_logger()

_Item: TypeAlias = Tool | Image


async def leave_out_what_was_refused(error: CallError, context: Context, gate: Gate, meter: Meter) -> bool:
    """Returns whether anything went, so that the call is worth making again."""
    images = context.images if error.may_be_for_an_image else []
    tools = gate.optional_tools if error.may_be_for_a_tool else []
    suspects: list[_Item] = [*tools, *images]
    refused: Sequence[_Item] = []
    # Trials show nothing if the server refuses even one that has no such item.
    if len(suspects) > 1 and not error.is_too_long and not await _is_refused([], meter):
        refused = await _refused_among(suspects, meter)
    if not refused:  # They may be too many or too large together.
        is_for_the_tools = not images or (tools and error.names_a_tool)
        refused = tools if is_for_the_tools else images[-1:]
    for item in refused:
        if isinstance(item, Tool):
            log.warning("the model refused a call, so a tool is left out", tool=item.name, error=str(error))
            gate.leave_out(item, "the model's server refused a call that had it")
        else:
            log.warning("the model refused a call, so an image is left out", error=str(error))
            context.drop_image(item)
    return bool(refused)


async def _refused_among(items: Sequence[_Item], meter: Meter) -> Sequence[_Item]:
    """Halves the items until each that is refused stands alone. Servers share no way of naming it."""
    if not await _is_refused(items, meter):
        return []
    if len(items) == 1:
        return items
    half = len(items) // 2
    return [*await _refused_among(items[:half], meter), *await _refused_among(items[half:], meter)]


async def _is_refused(items: Sequence[_Item], meter: Meter) -> bool:
    tools = [item for item in items if isinstance(item, Tool)]
    images = [as_content(item) for item in items if isinstance(item, Image)]
    try:
        await meter.request(trial_call(tools, images))
    except CallError as error:
        if error.outage and not error.may_be_for_an_image:
            raise
        return True
    return False
